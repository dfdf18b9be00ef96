#include "workflows/output.h"
#include "common/file.h"
#include "common/path.h"
#include "common/staged.h"
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define STAGING_PREFIX ".envbuild-staging-"

int build_check_output(const char *path, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	if (!*path)
		return error_set(err, ERR_INPUT, "the output's name is empty");
	if (file_exists(path) && !dir_exists(path))
		return error_set(err, ERR_INPUT, "the output '%s' is not a folder", path);
	struct strlist ours = STRLIST(&arena, "rootfs", "config.json", "image", "report.json", "sbom.json");
	struct strlist names = dir_list(&arena, path);
	const char *foreign = NULL;
	vec_each (name, &names) {
		if (!foreign && !strlist_has(&ours, *name))
			foreign = *name;
	}
	bool is_build =
		strlist_has(&names, "report.json") && (strlist_has(&names, "image") || strlist_has(&names, "rootfs"));
	if (!names.len || (is_build && !foreign))
		return 0;
	error_set(err, ERR_INPUT, "the output '%s' holds '%s', which is not from an earlier build", path,
		  foreign ? foreign : names.items[0]);
	return error_hint(err, "move it away, or name another folder with -o");
}

static int open_folder(const char *path)
{
	return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* A running build holds a lock on its staging folder. */
static void remove_abandoned(struct arena *arena, const char *parent)
{
	struct strlist names = dir_list(arena, parent);
	vec_each (name, &names) {
		const char *path = path_join(arena, parent, *name);
		AUTO(fd) int fd = str_starts(*name, STAGING_PREFIX) ? open_folder(path) : -1;
		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			tree_discard(path);
	}
}

struct staging {
	char *path;
	int fd, earlier_fd;
};

static void release_staging(void *resource)
{
	struct staging *staging = resource;
	tree_discard(staging->path);
	fd_cleanup(&staging->fd);
	fd_cleanup(&staging->earlier_fd);
}

/* Waits for the lock on the folder at `path`; the build that had it may have put another folder there. -1 if there is
 * none, or if it cannot be locked. */
static int lock_folder(const char *path)
{
	for (;;) {
		AUTO(fd) int fd = open_folder(path);
		struct stat locked, current;
		if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, &locked) < 0)
			return -1;
		if (stat(path, &current) == 0 && current.st_ino == locked.st_ino)
			return take_fd(&fd);
	}
}

int output_stage(struct output *out, struct arena *arena, const char *path, struct error *err)
{
	AUTO(heap) char *real = realpath(path, NULL);
	out->path = real ? arena_str(arena, real) : path_absolute(arena, NULL, path);
	const char *parent = path_dir(arena, out->path);
	if (build_check_output(path, err) < 0 || dir_make(parent, err) < 0)
		return -1;

	/* Keeps another build from taking a new folder for abandoned before it is locked. */
	AUTO(fd) int parent_fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (parent_fd >= 0 && flock(parent_fd, LOCK_EX) == 0)
		remove_abandoned(arena, parent);
	struct staging *staging = arena_new(arena, struct staging);
	staging->path = path_join(arena, parent, STAGING_PREFIX "XXXXXX");
	if (!mkdtemp(staging->path))
		return error_sys(err, ERR_DISK, "cannot create a folder in '%s'", parent);
	staging->fd = open_folder(staging->path);
	flock(staging->fd, LOCK_EX);
	arena_defer(arena, release_staging, staging);
	flock(parent_fd, LOCK_UN);
	staging->earlier_fd = lock_folder(out->path);
	out->held = staging->earlier_fd >= 0;
	out->staging = path_join(arena, staging->path, "build");
	return dir_make(out->staging, err);
}

int output_commit(const struct output *output, struct error *err)
{
	AUTO(fd) int lock = output->held ? -1 : lock_folder(output->path);
	return build_check_output(output->path, err) < 0 ? -1 : dir_replace(output->staging, output->path, err);
}

int output_refresh(const struct output *output, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct strlist names = dir_list(&arena, output->staging);
	vec_each (name, &names) {
		const char *fresh = path_join(&arena, output->staging, *name);
		if (!str_is(*name, "rootfs") && dir_replace(fresh, path_join(&arena, output->path, *name), err) < 0)
			return -1;
	}
	return 0;
}
