#include "workflows/ship/offline.h"
#include "builder/assemble/assemble.h"
#include "builder/extensions/built_wheels.h"
#include "builder/extensions/extensions.h"
#include "builder/sources/sources.h"
#include "builder/store/needs.h"
#include "common/file.h"
#include "common/parallel.h"

struct offline_copy {
	const struct builder *builder;
	const struct lock *lock;
	struct store destination;
	_Atomic uint64_t bytes;
};

static int copy_package(void *context, size_t index, struct error *err)
{
	struct offline_copy *gathering = context;
	const struct locked_package *package = &gathering->lock->packages.items[index];
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct blob ours, theirs;
	if (!store_find(&theirs, &arena, &gathering->destination, package->sha256)) {
		if (source_fetch(&ours, &arena, gathering->builder, gathering->lock, package, err) < 0)
			return -1;
		/* A source folder is copied along with its manifest, not through the cache. */
		if (dir_exists(ours.path))
			return 0;
		if (store_import(&theirs, &arena, &gathering->destination, ours.path, ours.sha256, err) < 0)
			return -1;
	}
	store_keep_whole(&gathering->destination, &theirs);
	gathering->bytes += theirs.size;
	return 0;
}

/* Runs those whose results the cache lacks. */
static int copy_step_results(struct offline_copy *copy, const struct lock *built, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct assemble_options options = { .steps_only = true };
	struct assembled assembled;
	if (!copy->builder->manifest->steps.len)
		return 0;
	if (store_make_scratch(&options.dir, &arena, copy->builder->store, err) < 0 ||
	    assemble_image(&assembled, &arena, copy->builder, built, &options, err) < 0)
		return -1;
	vec_each (result, &assembled.steps) {
		if (step_result_keep(result, &arena, &copy->destination, err) < 0)
			return -1;
		copy->bytes += result->layer.size;
	}
	return 0;
}

int fetch_for_offline(uint64_t *bytes, const struct builder *builder, const struct lock *lock, const char *lock_path,
		      const char *dir, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct offline_copy gathering = { builder, lock };
	struct lock built;
	if (store_open(&gathering.destination, &arena, dir, true, err) < 0 ||
	    parallel_for(lock->packages.len, source_connections(builder), copy_package, &gathering, err) < 0 ||
	    extensions_build(&built, &arena, builder, lock, err) < 0 || copy_step_results(&gathering, &built, err) < 0)
		return -1;
	struct built_wheels wheels = built_wheels_of(&arena, builder->store, lock);
	vec_each (wheel, &wheels) {
		if (built_wheel_keep(wheel, &arena, &gathering.destination, err) < 0)
			return -1;
		gathering.bytes += wheel->blob.size;
	}
	AUTO(heap) char *ours = realpath(builder->store->dir, NULL);
	AUTO(heap) char *theirs = realpath(dir, NULL);
	needs_record_fetch(&gathering.destination, str_is(ours, theirs) ? lock_path : NULL);
	*bytes = gathering.bytes;
	return 0;
}
