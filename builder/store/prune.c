#include "builder/store/prune.h"
#include "builder/store/in_use.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/tree_use.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

/* A build that wants one of the entries waits for this many renames at most. */
enum { ENTRIES_AT_ONCE = 128 };
enum { POLL_MICROSECONDS = 100 * 1000, LEFTOVER_SECONDS = 24 * 3600 };

enum prune_rank { RANK_NEEDED, RANK_STAYS, RANK_COSTLY, RANK_PLAIN, RANK_UNWANTED };

struct pruner {
	struct arena *arena;
	const char *dir;
	struct store_uses *probe;
	bool alone;	     /* nobody else has the store open */
	struct needs *needs; /* NULL if what builds need may go too */
	struct store_entries removed;
	struct error first_error;
};

/* Of two entries last used together, the derived one goes first: it costs no download. */
static int last_to_go_first(const void *a, const void *b)
{
	const struct store_entry *first = a, *second = b;
	int64_t second_length = store_nanoseconds(1, 0);
	if (first->rank != second->rank)
		return first->rank - second->rank;
	int derived = str_starts(first->area, "derived/") - str_starts(second->area, "derived/");
	if (derived && first->last_used / second_length == second->last_used / second_length)
		return derived;
	return (first->last_used < second->last_used) - (first->last_used > second->last_used);
}

/* Only folders are announced, and only after they are made, so age must tell too. A container may be an earlier
 * version's, which announces nothing. */
static bool is_leftover(struct arena *arena, struct store_uses *probe, const char *path)
{
	struct stat status;
	AUTO(fd) int claim = -1;
	return lstat(path, &status) == 0 && time(NULL) - status.st_mtime > LEFTOVER_SECONDS &&
	       !in_use_by_others(probe, "tmp") && !in_use_by_others(probe, path_join(arena, "tmp", path_base(path))) &&
	       tree_claim_unused(&claim, path);
}

void prune_leftovers(const char *dir)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct store_uses *probe = in_use_open(&scratch, dir);
	const char *area = path_join(&scratch, dir, "tmp");
	struct strlist names = dir_list(&scratch, area);
	vec_each (name, &names)
		if (store_is_staging_name(*name) && is_leftover(&scratch, probe, path_join(&scratch, area, *name)))
			tree_discard(path_join(&scratch, area, *name));
}

static bool is_in_use(const struct pruner *pruner, const struct store_entry *entry)
{
	if (pruner->alone)
		return false;
	if (str_is(entry->area, "tmp"))
		return !is_leftover(pruner->arena, pruner->probe, entry->path);
	return in_use_by_others(pruner->probe, entry->name) || in_use_by_others(pruner->probe, entry->area);
}

/* So that being killed leaves no half entry under its name, and no build waits for the deletion. It makes no folder,
 * since the disk may be full. Returns what to delete, or NULL. */
static const char *move_aside(struct pruner *pruner, const struct store_entry *entry)
{
	struct arena *arena = pruner->arena;
	const char *aside = arena_printf(arena, "%s/tmp/.envbuild-pruned-%jx-%jx", pruner->dir,
					 (uintmax_t)hash_bytes(span_of(entry->path)), (uintmax_t)entry->changed);
	if (str_is(entry->area, "tmp"))
		return entry->path;
	if (str_is(entry->area, "blobs") || str_is(entry->area, "folded"))
		unlink(arena_printf(arena, "%s/checked/%s", pruner->dir, path_base(entry->path)));
	if (rename(entry->path, aside) == 0 || errno == ENOENT)
		return aside;
	if (pruner->alone)
		return entry->path;
	if (!pruner->first_error.kind)
		error_format_errno(&pruner->first_error, ERR_DISK, "cannot remove '%s'", entry->path);
	return NULL;
}

static void remove_some(struct pruner *pruner, const struct store_entry *entries, size_t count)
{
	bool locked[ENTRIES_AT_ONCE];
	const char *doomed[ENTRIES_AT_ONCE] = { 0 };
	for (size_t i = 0; i < count; i++)
		locked[i] = pruner->alone || (in_use_try_lock(pruner->probe, entries[i].area) &&
					      in_use_try_lock(pruner->probe, entries[i].name));
	/* A whole build may have come and gone since the records were read. */
	if (pruner->needs)
		needs_refresh(pruner->needs, pruner->arena, pruner->dir);
	for (size_t i = 0; i < count; i++)
		if (locked[i] && !(pruner->needs && needs_entry(pruner->needs, &entries[i])))
			doomed[i] = move_aside(pruner, &entries[i]);
	in_use_unlock(pruner->probe);
	for (size_t i = 0; i < count; i++) {
		struct error err = ERROR_INIT;
		if (doomed[i] && tree_remove(doomed[i], &err) == 0)
			vec_push(pruner->arena, &pruner->removed, entries[i]);
		else if (doomed[i] && !pruner->first_error.kind)
			pruner->first_error = err;
	}
}

/* Removes the unwanted ones, and those beyond `max_size` in the order of their ranks. */
static void remove_ranked(struct pruner *pruner, struct store_entries *entries, uint64_t max_size)
{
	vec_sort(entries, last_to_go_first);
	store_entries_count(entries);
	mkdir(path_join(pruner->arena, pruner->dir, "tmp"), 0777);
	size_t first = 0;
	for (uint64_t total = 0; first < entries->len; first++) {
		const struct store_entry *entry = &entries->items[first];
		total += entry->size;
		if (entry->rank == RANK_UNWANTED || (entry->rank > RANK_STAYS && total > max_size))
			break;
	}
	/* From the end, so that a run that is cut short has taken the right ones. */
	for (size_t end = entries->len, count; end > first; end -= count) {
		count = MIN(ENTRIES_AT_ONCE, end - first);
		remove_some(pruner, entries->items + end - count, count);
	}
}

uint64_t prune_needed_bytes(struct store_entries *entries, const struct needs *needs)
{
	vec_each (entry, entries) {
		bool needed = needs_entry(needs, entry);
		if (!needed)
			store_entry_measure(entry);
		entry->rank = needed || (entry->linked && !str_is(entry->area, "tmp")) ? RANK_NEEDED : RANK_PLAIN;
	}
	vec_sort(entries, last_to_go_first);
	store_entries_count(entries);
	uint64_t bytes = 0;
	vec_each (entry, entries)
		bytes += entry->rank == RANK_NEEDED ? entry->size : 0;
	return bytes;
}

/* Built wheels and the results of steps took up to hours, and would not come out the same again. */
static struct map costly_names(struct arena *arena, const struct store_entries *entries)
{
	struct map names = { 0 };
	vec_each (entry, entries) {
		if (str_starts(entry->name, "facts/built-wheels") || str_starts(entry->name, "facts/step-results/")) {
			map_put(arena, &names, entry->name, NULL);
			needs_follow_fact(&names, arena, entry->path);
		}
	}
	return names;
}

uint64_t prune_unneeded(struct arena *arena, const struct store *store, struct store_entries *entries,
			struct needs *needs, uint64_t max_size)
{
	struct pruner pruner = { arena, store->dir, in_use_open(arena, store->dir), .needs = needs };
	struct map costly = costly_names(arena, entries);
	prune_needed_bytes(entries, needs);
	vec_each (entry, entries) {
		if (entry->rank == RANK_NEEDED)
			continue;
		if (is_in_use(&pruner, entry) || (store->offline && !str_starts(entry->area, "derived/")))
			entry->rank = RANK_STAYS;
		else if (map_has(&costly, entry->name))
			entry->rank = RANK_COSTLY;
	}
	remove_ranked(&pruner, entries, max_size);
	if (pruner.first_error.kind)
		log_debug("%s", pruner.first_error.message);
	uint64_t freed = 0;
	vec_each (entry, &pruner.removed)
		freed += entry->size;
	return freed;
}

/* Takes the store's lock: exclusively if it is free, else shared, which keeps others from emptying "tmp". */
static int join_users(struct pruner *pruner, struct error *err)
{
	int fd = open(path_join(pruner->arena, pruner->dir, "lock"), O_RDWR | O_CLOEXEC);
	if (fd >= 0)
		arena_defer_close(pruner->arena, fd);
	for (bool said = false; fd >= 0; said = true) {
		pruner->alone = flock(fd, LOCK_EX | LOCK_NB) == 0;
		if (!pruner->alone && errno != EWOULDBLOCK)
			break;
		if (pruner->alone || (in_use_is_announced(pruner->probe) && flock(fd, LOCK_SH) == 0))
			return 0;
		if (!said)
			log_info("waiting for the builds that use '%s'", pruner->dir);
		usleep(POLL_MICROSECONDS);
	}
	return error_sys(err, ERR_DISK, "cannot lock the cache '%s'", pruner->dir);
}

int store_prune(struct store_entries *removed, struct arena *arena, const char *dir, const struct prune_policy *policy,
		struct error *err)
{
	struct pruner pruner = { arena, dir, in_use_open(arena, dir) };
	if (join_users(&pruner, err) < 0)
		return -1;
	struct store_entries entries = store_list(arena, &(struct store){ .dir = dir });
	struct needs needs = needs_read(arena, dir, &entries, pruner.probe);
	prune_needed_bytes(&entries, &needs);
	if (!policy->unused_since && !policy->derived && policy->max_size == UINT64_MAX)
		pruner.needs = &needs;
	size_t spared = 0;
	vec_each (entry, &entries) {
		bool unwanted = str_is(entry->area, "tmp") || entry->last_used < policy->unused_since ||
				(policy->derived && str_starts(entry->area, "derived/")) ||
				(policy->unused && entry->rank != RANK_NEEDED);
		bool in_use = is_in_use(&pruner, entry);
		entry->rank = in_use ? RANK_STAYS : unwanted ? RANK_UNWANTED : RANK_PLAIN;
		spared += in_use;
	}
	if (spared)
		log_info("leaving %zu %s that running commands may use", spared, spared == 1 ? "entry" : "entries");
	remove_ranked(&pruner, &entries, policy->max_size);
	needs_lose_track(&needs, dir);
	*removed = pruner.removed;
	if (!pruner.first_error.kind)
		return 0;
	*err = pruner.first_error;
	return -1;
}
