#include "builder/store/upkeep.h"
#include "builder/store/in_use.h"
#include "common/digest.h"
#include "common/file.h"
#include "common/log.h"
#include "common/map.h"
#include "common/path.h"
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { BLOCK_BYTES = 512 };

DEFINE_POINTER_CLEANUP(dir, DIR, closedir)

static bool has_layer(const struct store_entry *entry)
{
	return str_is(entry->area, STORE_LAYERS) || str_is(entry->area, "folded");
}

static void add_usage(struct store_entry *entry, int parent, const char *name)
{
	struct stat status;
	if ((has_layer(entry) && str_is(name, STORE_LAYER_FILE)) ||
	    fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	entry->own_size += (uint64_t)status.st_blocks * BLOCK_BYTES;
	entry->linked |= S_ISREG(status.st_mode) && status.st_nlink > 1;
	AUTO(fd) int fd = S_ISDIR(status.st_mode) ? openat(parent, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC) : -1;
	AUTO(dir) DIR *dir = fd >= 0 ? fdopendir(fd) : NULL;
	if (!dir)
		return;
	take_fd(&fd);
	for (const struct dirent *child; (child = readdir(dir));)
		if (!str_is(child->d_name, ".") && !str_is(child->d_name, ".."))
			add_usage(entry, dirfd(dir), child->d_name);
}

void store_entry_measure(struct store_entry *entry)
{
	if (entry->measured)
		return;
	entry->measured = true;
	entry->own_size = 0;
	add_usage(entry, AT_FDCWD, entry->path);
}

static int64_t modified(const char *path)
{
	struct stat status;
	return lstat(path, &status) == 0 ? store_nanoseconds(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) : 0;
}

#define HEX4 "[0-9a-f][0-9a-f][0-9a-f][0-9a-f]"

/* Only names that we make count, in case the cache was pointed at a folder with other files. */
static bool is_ours(const char *area, const char *name)
{
	if (str_is(area, "tmp"))
		return store_is_staging_name(name);
	if (str_is(area, "derived/logs"))
		return fnmatch("*-" HEX4 HEX4 HEX4 ".log", name, 0) == 0 || store_is_staging_name(name);
	if (str_is(area, "derived/facts"))
		return fnmatch("[0-9]*.[0-9]*.*[0-9]", name, 0) == 0;
	return digest_valid(name) || (strchr(area, '/') && store_is_staging_name(name));
}

struct store_lister {
	struct arena *arena;
	const char *dir;
	struct map sizes;  /* version_of an entry -> its size, as text */
	struct map layers; /* by inode */
	struct store_entries entries;
};

static const char *version_of(struct arena *arena, const struct store_entry *entry)
{
	return arena_printf(arena, "%" PRId64 " %s", entry->changed, entry->name);
}

static struct store_layer *find_layer(struct store_lister *lister, const char *folder)
{
	struct arena *arena = lister->arena;
	struct stat status;
	if (lstat(path_join(arena, folder, STORE_LAYER_FILE), &status) < 0)
		return NULL;
	const char *inode = arena_printf(arena, "%ju", (uintmax_t)status.st_ino);
	struct store_layer *layer = map_get(&lister->layers, inode);
	if (!layer) {
		layer = arena_new(arena, struct store_layer);
		*layer = (struct store_layer){ (uint64_t)status.st_blocks * BLOCK_BYTES, (int64_t)status.st_nlink };
		map_put(arena, &lister->layers, inode, layer);
	}
	layer->other_links--;
	return layer;
}

static void list_entry(struct store_lister *lister, const char *area, const char *name)
{
	struct arena *arena = lister->arena;
	bool is_download = str_is(area, "folded") || str_is(area, "partial");
	struct store_entry entry = { .area = str_starts(area, "facts/") ? "facts" : area,
				     .path = arena_printf(arena, "%s/%s/%s", lister->dir, area, name),
				     .name = path_join(arena, is_download ? "blobs" : area, name) };
	struct statx status;
	if (statx(AT_FDCWD, entry.path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &status) < 0)
		return;
	entry.made = entry.changed = store_nanoseconds(status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec);
	if (status.stx_mask & STATX_BTIME)
		entry.made = MIN(entry.made, store_nanoseconds(status.stx_btime.tv_sec, status.stx_btime.tv_nsec));
	int64_t used = 0;
	if (str_is(area, "blobs"))
		used = modified(arena_printf(arena, "%s/checked/%s", lister->dir, name));
	if (S_ISDIR(status.stx_mode)) {
		used = modified(path_join(arena, entry.path, "index"));
		entry.layer = has_layer(&entry) ? find_layer(lister, entry.path) : NULL;
		if (!span_to_u64(span_of(map_get(&lister->sizes, version_of(arena, &entry))), &entry.own_size))
			store_entry_measure(&entry);
	} else {
		entry.own_size = status.stx_blocks * BLOCK_BYTES;
		entry.linked = status.stx_nlink > 1;
		entry.measured = true;
	}
	entry.last_used = used ?: entry.changed;
	vec_push(arena, &lister->entries, entry);
}

static struct strlist list_areas(struct arena *arena, const char *dir, bool with_facts)
{
	static const char *const nested[] = { "derived", "facts" };
	struct strlist areas = STRLIST(arena, "blobs", "partial");
	for (size_t i = 0; i < (with_facts ? ARRAY_SIZE(nested) : 1); i++) {
		struct strlist topics = dir_list(arena, path_join(arena, dir, nested[i]));
		vec_each (topic, &topics)
			strlist_add(arena, &areas, path_join(arena, nested[i], *topic));
	}
	/* After the layers, for which their bytes then count. */
	strlist_add(arena, &areas, "folded");
	return areas;
}

static struct store_entries list_entries(struct store_lister *lister, bool with_tmp)
{
	struct arena *arena = lister->arena;
	struct strlist areas = list_areas(arena, lister->dir, true);
	if (with_tmp)
		strlist_add(arena, &areas, "tmp");
	vec_each (area, &areas) {
		struct strlist names = dir_list(arena, path_join(arena, lister->dir, *area));
		vec_each (name, &names)
			if (is_ours(*area, *name))
				list_entry(lister, *area, *name);
	}
	vec_each (entry, &lister->entries)
		entry->linked |= entry->layer && entry->layer->other_links > 0;
	store_entries_count(&lister->entries);
	return lister->entries;
}

struct store_entries store_list(struct arena *arena, const struct store *store)
{
	return list_entries(&(struct store_lister){ arena, store->dir }, true);
}

struct store_entries store_list_quickly(struct arena *arena, const char *dir, struct span sizes)
{
	struct store_lister lister = { arena, dir };
	for (struct span line, size, version; span_next_line(&sizes, &line);)
		if (span_cut(line, " ", &size, &version))
			map_put(arena, &lister.sizes, arena_span(arena, version), arena_span(arena, size));
	return list_entries(&lister, false);
}

const char *store_sizes_text(struct arena *arena, const struct store_entries *entries)
{
	AUTO(buf) struct buf text = BUF_INIT;
	vec_each (entry, entries)
		if (str_starts(entry->area, "derived/") && !has_layer(entry))
			buf_printf(&text, "%" PRIu64 " %s\n", entry->own_size, version_of(arena, entry));
	return arena_span(arena, buf_span(&text));
}

void store_use_download(const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	if (!sha256 || !digest_valid(sha256))
		return;
	store_use(store, "blobs", sha256);
	utimensat(AT_FDCWD, arena_printf(&scratch, "%s/checked/%s", store->dir, sha256), NULL, 0);
	utimensat(AT_FDCWD, arena_printf(&scratch, "%s/folded/%s/index", store->dir, sha256), NULL, 0);
}

void store_entries_count(struct store_entries *entries)
{
	vec_each (entry, entries)
		if (entry->layer)
			entry->layer->counted = false;
	vec_each (entry, entries) {
		entry->size = entry->own_size + (entry->layer && !entry->layer->counted ? entry->layer->size : 0);
		if (entry->layer)
			entry->layer->counted = true;
	}
}

const char *store_fingerprint(struct arena *arena, const char *dir)
{
	struct strlist areas = list_areas(arena, dir, false), times = { 0 };
	vec_each (area, &areas)
		strlist_add(arena, &times, arena_printf(arena, "%" PRIx64, modified(path_join(arena, dir, *area))));
	return strlist_join(arena, &times, ",");
}

int store_drop(const struct store *store, const char *path, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *aside;
	log_warning("dropping the damaged cache entry '%s'", path);
	if (store_make_scratch(&aside, &scratch, store, err) < 0)
		return -1;
	if (rename(path, path_join(&scratch, aside, "damaged")) < 0 && errno != ENOENT)
		return error_sys(err, ERR_DISK, "cannot remove '%s'", path);
	return 0;
}
