#include "builder/store/upkeep.h"
#include "common/digest.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { BLOCK_BYTES = 512 };

static uint64_t disk_usage(const char *path)
{
	struct stat status;
	if (lstat(path, &status) < 0)
		return 0;
	uint64_t size = (uint64_t)status.st_blocks * BLOCK_BYTES;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct strlist names = dir_list(&scratch, S_ISDIR(status.st_mode) ? path : NULL);
	vec_each (name, &names)
		size += disk_usage(path_join(&scratch, path, *name));
	return size;
}

static int64_t modified(const char *path)
{
	struct stat status;
	return lstat(path, &status) == 0 ? status.st_mtime : 0;
}

static const char *check_record(struct arena *arena, const char *dir, const char *blob_path)
{
	return arena_printf(arena, "%s/checked/%s", dir, path_base(blob_path));
}

/* Only names that we make count, in case the cache was pointed at a folder with other files. */
static bool is_ours(const char *area, const char *name)
{
	if (str_is(area, "tmp"))
		return store_is_staging_name(name);
	return strchr(area, '/') ? !str_is(name, ".lock") : digest_valid(name);
}

static void list_area(struct store_entries *entries, struct arena *arena, const char *dir, const char *area)
{
	const char *folder = path_join(arena, dir, area);
	struct strlist names = dir_list(arena, folder);
	vec_each (name, &names) {
		if (!is_ours(area, *name))
			continue;
		const char *path = path_join(arena, folder, *name);
		const char *stamp =
			str_is(area, "blobs") ? check_record(arena, dir, path) : path_join(arena, path, "index");
		vec_push(arena, entries,
			 (struct store_entry){ str_starts(area, "facts/") ? "facts" : area, path, disk_usage(path),
					       modified(stamp) ?: modified(path) });
	}
}

struct store_entries store_list(struct arena *arena, const struct store *store)
{
	static const char *const flat[] = { "blobs", "folded", "partial", "tmp" }, *const nested[] = { "derived",
												       "facts" };
	struct store_entries entries = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(flat); i++)
		list_area(&entries, arena, store->dir, flat[i]);
	for (size_t i = 0; i < ARRAY_SIZE(nested); i++) {
		struct strlist topics = dir_list(arena, path_join(arena, store->dir, nested[i]));
		vec_each (topic, &topics)
			list_area(&entries, arena, store->dir, path_join(arena, nested[i], *topic));
	}
	return entries;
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

static int lock_exclusively(int fd, const char *dir, struct error *err)
{
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (fd >= 0 && errno == EWOULDBLOCK) {
		log_info("waiting for the builds that use '%s'", dir);
		if (flock(fd, LOCK_EX) == 0)
			return 0;
	}
	return error_sys(err, ERR_DISK, "cannot lock the cache '%s'", dir);
}

/* Of two entries last used together, the derived one goes first: it costs no download. */
static int most_recent_first(const void *a, const void *b)
{
	const struct store_entry *first = a, *second = b;
	if (first->last_used != second->last_used)
		return first->last_used < second->last_used ? 1 : -1;
	return str_starts(first->area, "derived/") - str_starts(second->area, "derived/");
}

/* Moved aside first, so that being killed leaves no half entry under its name. */
static int remove_entry(struct arena *arena, const char *dir, const struct store_entry *entry, struct error *err)
{
	const char *aside = path_join(arena, dir, "tmp/.envbuild-pruned");
	if (str_is(entry->area, "blobs"))
		unlink(check_record(arena, dir, entry->path));
	bool moved = !str_is(entry->area, "tmp") && rename(entry->path, aside) == 0;
	return tree_remove(moved ? aside : entry->path, err);
}

int store_prune(struct store_entries *removed, struct arena *arena, const char *dir, const struct prune_policy *policy,
		struct error *err)
{
	AUTO(fd) int lock = open(path_join(arena, dir, "lock"), O_RDWR | O_CLOEXEC);
	if (lock_exclusively(lock, dir, err) < 0 || dir_make(path_join(arena, dir, "tmp"), err) < 0)
		return -1;
	struct store_entries entries = store_list(arena, &(struct store){ .dir = dir });
	vec_sort(&entries, most_recent_first);
	*removed = (struct store_entries){ 0 };
	uint64_t total = 0;
	vec_each (entry, &entries) {
		bool unwanted = str_is(entry->area, "tmp") || entry->last_used < policy->unused_since ||
				(policy->derived && str_starts(entry->area, "derived/"));
		total += unwanted ? 0 : entry->size;
		if (!unwanted && total <= policy->max_size)
			continue;
		if (remove_entry(arena, dir, entry, err) < 0)
			return -1;
		vec_push(arena, removed, *entry);
	}
	return 0;
}
