#include "builder/store/whereabouts.h"
#include "builder/store/upkeep.h"
#include "common/file.h"
#include "common/map.h"
#include "common/path.h"
#include <sys/stat.h>
#include <sys/utsname.h>

/* The build's folder, `out`, and the project. */
enum { RENAMED_LEVELS = 3 };

const char *build_place_host(struct arena *arena)
{
	struct utsname system;
	return uname(&system) == 0 ? arena_str(arena, system.nodename) : "";
}

/* The topmost folder on the device of `dir`; "" if that is missing. */
static const char *mount_of(struct arena *arena, const char *dir)
{
	struct stat here, above;
	if (stat(dir, &here) < 0)
		return "";
	while (!str_is(dir, "/") && stat(path_dir(arena, dir), &above) == 0 && above.st_dev == here.st_dev)
		dir = path_dir(arena, dir);
	return dir;
}

static const char *inode_of(struct arena *arena, const char *path)
{
	struct stat status;
	return lstat(path, &status) == 0
		       ? arena_printf(arena, "%ju %ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
		       : NULL;
}

struct build_place build_place_of(struct arena *arena, const char *dir, const char *path, const char *files,
				  const char *image, const struct strlist *used)
{
	struct build_place place = { image, build_place_host(arena), path, mount_of(arena, path_dir(arena, path)) };
	const char *blob_dir = path_join(arena, files, "image/blobs/sha256");
	struct strlist blobs = dir_list(arena, blob_dir);
	struct map inodes = { 0 };
	vec_each (blob, &blobs)
		map_put(arena, &inodes, inode_of(arena, path_join(arena, blob_dir, *blob)) ?: "", NULL);
	vec_each (name, used) {
		const char *inode =
			str_starts(*name, STORE_LAYERS "/")
				? inode_of(arena, arena_printf(arena, "%s/%s/" STORE_LAYER_FILE, dir, *name))
				: NULL;
		if (inode && map_has(&inodes, inode))
			strlist_add(arena, &place.layers, *name);
	}
	return place;
}

/* The report also names the image, for those who delete image/ and keep the rootfs. */
static enum whereabouts look_at(const char *path, const char *image)
{
	static const char *const files[] = { "image/index.json", "report.json" };
	AUTO(arena) struct arena scratch = ARENA_INIT;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const char *file = path_join(&scratch, path, files[i]);
		if (access(file, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
			continue;
		const char *text = file_is_regular(file) ? file_read_optional(&scratch, file) : NULL;
		if (!text || strstr(text, image))
			return text ? BUILD_PRESENT : BUILD_UNREACHABLE;
	}
	return BUILD_GONE;
}

static bool was_renamed(struct arena *arena, const struct build_place *place)
{
	const char *renamed = place->path;
	for (int level = 0; level < RENAMED_LEVELS && strlen(renamed) > strlen(place->mount); level++) {
		const char *parent = path_dir(arena, renamed), *below = place->path + strlen(renamed);
		struct strlist names = dir_list(arena, parent);
		vec_each (name, &names)
			if (look_at(arena_printf(arena, "%s/%s%s", parent, *name, below), place->image) ==
			    BUILD_PRESENT)
				return true;
		renamed = parent;
	}
	return false;
}

enum whereabouts build_place_look(const struct build_place *place, bool links_broken)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	enum whereabouts found = look_at(place->path, place->image);
	if (found == BUILD_PRESENT)
		return found;
	if (was_renamed(&scratch, place))
		return BUILD_MOVED;
	if (links_broken)
		return BUILD_GONE;
	bool same_view = str_is(place->host, build_place_host(&scratch)) &&
			 str_is(place->mount, mount_of(&scratch, place->mount));
	return same_view ? found : BUILD_UNREACHABLE;
}
