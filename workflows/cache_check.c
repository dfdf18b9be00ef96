#include "workflows/cache_check.h"
#include "builder/assemble/layer_cache.h"
#include "builder/store/fold.h"
#include "builder/tree/unit_cache.h"
#include "common/digest.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/path.h"

struct cache_checker {
	const struct store *store;
	struct store_entries entries;
	struct cache_check *result;
	struct error first_error;
};

static enum store_state check_entry(const struct store *store, const struct store_entry *entry, struct error *err)
{
	const char *area = entry->area, *name = path_base(entry->path);
	if (!digest_valid(name))
		return STORE_INTACT;
	if (str_is(area, "derived/units"))
		return unit_check_kept(store, name, err);
	if (str_is(area, "derived/layers"))
		return layer_check_kept(store, name, err);
	if (str_is(area, "folded"))
		return store_check_fold(store, name, err);
	enum store_state state = STORE_INTACT;
	if (str_is(area, "blobs") || str_is(area, "derived/images"))
		state = store_check_blob(entry->path, err);
	else if (str_is(area, "facts"))
		state = store_check_fact(entry->path, err);
	return state == STORE_DAMAGED && store_drop(store, entry->path, err) < 0 ? STORE_ERROR : state;
}

static int count_entry(void *context, size_t index, struct error *err)
{
	struct cache_checker *checker = context;
	enum store_state state = check_entry(checker->store, &checker->entries.items[index], err);
	if (state == STORE_DAMAGED)
		checker->result->damaged++;
	if (state == STORE_ERROR && checker->result->unchecked++ == 0)
		checker->first_error = *err;
	return 0;
}

/* A folder that cannot be listed would look empty. */
static int check_readable(struct arena *arena, const char *dir, int depth, struct error *err)
{
	if (!dir_exists(dir))
		return 0;
	if (access(dir, R_OK | X_OK) < 0)
		return error_sys(err, ERR_DISK, "cannot read '%s'", dir);
	struct strlist names = dir_list(arena, depth ? dir : NULL);
	vec_each (name, &names) {
		if (check_readable(arena, path_join(arena, dir, *name), depth - 1, err) < 0)
			return -1;
	}
	return 0;
}

int cache_check(struct cache_check *out, const struct store *store, int jobs, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	*out = (struct cache_check){ 0 };
	struct cache_checker checker = { store, store_list(&arena, store), out };
	if (parallel_for(checker.entries.len, jobs, count_entry, &checker, err) < 0)
		return -1;
	if (out->unchecked)
		return error_set(err, ERR_DISK, "%zu of the cache's entries could not be checked, and were kept: %s",
				 (size_t)out->unchecked, checker.first_error.message);
	if (check_readable(&arena, store->dir, 0, err) < 0 ||
	    check_readable(&arena, path_join(&arena, store->dir, "blobs"), 0, err) < 0 ||
	    check_readable(&arena, path_join(&arena, store->dir, "folded"), 0, err) < 0 ||
	    check_readable(&arena, path_join(&arena, store->dir, "derived"), 1, err) < 0)
		return -1;
	return check_readable(&arena, path_join(&arena, store->dir, "facts"), 1, err);
}
