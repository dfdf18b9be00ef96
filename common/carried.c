#include "common/carried.h"
#include "common/file.h"
#include "common/path.h"

const char *carried_file(struct arena *arena, const char *name)
{
	const char *program = file_link_target(arena, "/proc/self/exe");
	if (!program)
		return NULL;
	/* The second is its place in the unzipped wheel, which is where uv's symlinks lead. */
	struct strlist folders = STRLIST(arena, "../libexec/envbuild", "../data/libexec/envbuild");
	vec_each (folder, &folders) {
		const char *path = arena_printf(arena, "%s/%s/%s", path_dir(arena, program), *folder, name);
		if (access(path, F_OK) == 0)
			return path;
	}
	return NULL;
}
