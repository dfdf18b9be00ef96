/* SIZES_FILE has a line for the state of the store when the bound was last applied, a line that says whether
 * builds alone exceeded it, and then the sizes of the entries that are slow to measure. */
#include "builder/store/bound.h"
#include "builder/store/in_use.h"
#include "builder/store/prune.h"
#include "common/byte_size.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include <sys/param.h>
#include <sys/statvfs.h>

#define SIZES_FILE "envbuild-sizes"
#define EXCEEDED "exceeded"
/* Room for a torch build and an inference server's, and less than most quotas on clusters' homes. */
#define LARGEST_DEFAULT (UINT64_C(30) * 1000 * 1000 * 1000)

enum {
	/* The default is at most a fifth of the filesystem, and half of what would be free without the store. */
	FILESYSTEM_SHARE = 5,
	FREE_SHARE = 2,
	/* However many builds there are, the default leaves a quarter of itself for the rest. Otherwise `rm -r out`
	 * would lose a wheel that took hours. */
	SPARE_SHARE = 4,
	/* A tenth more goes than must, so that not every build has to prune. */
	SLACK_SHARE = 10,
};

static int read_setting(struct cache_bound *out, struct error *err)
{
	const char *text = str_unless_empty(getenv(BOUND_VARIABLE));
	*out = (struct cache_bound){ LARGEST_DEFAULT, !text, span_is_nocase(span_of(text), "off") };
	if (text && !out->is_off && !byte_size_parse(text, &out->bytes))
		return error_set(err, ERR_INPUT, BOUND_VARIABLE " needs a size such as 50GB, or 'off', not '%s'", text);
	return 0;
}

int bound_check_setting(struct error *err)
{
	struct cache_bound bound;
	return read_setting(&bound, err);
}

static uint64_t total_of(const struct store_entries *entries)
{
	uint64_t total = 0;
	vec_each (entry, entries)
		total += entry->size;
	return total;
}

int bound_read(struct cache_bound *out, const char *dir, const struct store_entries *entries, struct error *err)
{
	struct statvfs disk;
	if (read_setting(out, err) < 0)
		return -1;
	if (out->is_default && statvfs(dir, &disk) == 0 && disk.f_blocks) {
		uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize + total_of(entries);
		uint64_t share = (uint64_t)disk.f_blocks * disk.f_frsize / FILESYSTEM_SHARE;
		out->bytes = MIN(out->bytes, MIN(share, room / FREE_SHARE));
	}
	return 0;
}

static const char *state_of(struct arena *arena, const char *dir, const struct cache_bound *setting)
{
	return arena_printf(arena, "%ju %s", (uintmax_t)setting->bytes, store_fingerprint(arena, dir));
}

static void save_sizes(struct arena *arena, const struct store *store, const char *state, bool exceeded,
		       const struct store_entries *entries)
{
	struct error err = ERROR_INIT;
	const char *head = arena_printf(arena, "%s\n%s\n", state, exceeded ? EXCEEDED : "");
	if (store_write(store, path_join(arena, store->dir, SIZES_FILE), span_of(head),
			span_of(store_sizes_text(arena, entries)), &err) < 0)
		log_debug("%s", err.message);
}

/* Returns the bytes freed. `exceeded` is as it was before, and then as it is. */
static uint64_t shrink(struct arena *arena, const struct store *store, struct store_entries *entries, bool *exceeded)
{
	struct cache_bound bound;
	struct error unset;
	bool was_exceeded = *exceeded;
	*exceeded = false;
	if (bound_read(&bound, store->dir, entries, &unset) < 0)
		return 0;
	bool fits = total_of(entries) <= bound.bytes;
	if (fits && !needs_have_piled_up(store->dir))
		return 0;
	struct needs needs = needs_read(arena, store->dir, entries, in_use_open(arena, store->dir));
	if (fits)
		return 0;
	uint64_t needed = prune_needed_bytes(entries, &needs), target = bound.bytes - bound.bytes / SLACK_SHARE;
	*exceeded = needed > bound.bytes;
	/* A try of `fix` must not swallow what is said only once. */
	bool muted = log_set_muted(false);
	if (*exceeded && !was_exceeded)
		log_warning("existing builds need %s of the cache, more than its bound of %s; all of that is kept. "
			    "`envbuild cache` lists them, and " BOUND_VARIABLE " sets the bound",
			    format_size(arena, needed), format_size(arena, bound.bytes));
	if (bound.is_default)
		target = MAX(target, needed + bound.bytes / SPARE_SHARE);
	uint64_t freed = prune_unneeded(arena, store, entries, &needs, target);
	if (freed)
		log_info("dropped %s that no build needs from the cache, whose bound is %s", format_size(arena, freed),
			 format_size(arena, bound.bytes));
	log_set_muted(muted);
	return freed;
}

void bound_apply(const char *dir, bool offline, enum bound_when when)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error unusable;
	struct cache_bound setting;
	dir = dir ?: store_default_dir(&arena);
	if (!dir || read_setting(&setting, &unusable) < 0 || setting.is_off ||
	    access(path_join(&arena, dir, STORE_IN_USE_FILE), W_OK) < 0)
		return;
	struct span sizes = span_of(file_read_optional(&arena, path_join(&arena, dir, SIZES_FILE)));
	struct span last_state = { 0 }, outcome = { 0 };
	span_next_line(&sizes, &last_state);
	span_next_line(&sizes, &outcome);
	const char *state = state_of(&arena, dir, &setting);
	if (when == BOUND_IF_GROWN && span_is(last_state, state))
		return;

	/* One at a time. What the other one misses leaves the state changed, for the next command. */
	struct store store;
	if (store_open(&store, &arena, dir, offline, &unusable) < 0 ||
	    !in_use_try_lock(in_use_open(&arena, store.dir), SIZES_FILE))
		return;
	prune_leftovers(store.dir);
	log_debug("measuring the cache");
	struct store_entries entries = store_list_quickly(&arena, store.dir, sizes);
	bool exceeded = span_is(outcome, EXCEEDED);
	/* The state to keep is one from before a listing, which pruning has just changed. */
	if (shrink(&arena, &store, &entries, &exceeded)) {
		state = state_of(&arena, dir, &setting);
		entries = store_list_quickly(&arena, store.dir, span_of(store_sizes_text(&arena, &entries)));
		shrink(&arena, &store, &entries, &exceeded);
	}
	save_sizes(&arena, &store, state, exceeded, &entries);
}
