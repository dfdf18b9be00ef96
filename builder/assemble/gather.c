#include "builder/assemble/gather.h"
#include "builder/assemble/layer_cache.h"
#include "builder/install/install.h"
#include "builder/install/slim/slim.h"
#include "builder/sources/sources.h"
#include "builder/tree/unit_cache.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/processors.h"
#include <malloc.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
	/* Bounds the memory of decompressors on machines with many cores. */
	MOST_PACKAGES_AT_ONCE = 16,
	/* So far above LARGE_PACKAGE_SIZE that the package will have a layer to itself even among many large ones. */
	EARLY_LAYER_SIZE = 4 * LARGE_PACKAGE_SIZE,
	/* How much longer xz takes than deflate, for a download of the same size. */
	XZ_COST = 10,
};

struct unpack_task {
	const struct builder *builder;
	const struct lock *lock;
	const struct locked_package *package;
	const struct assembly *assembly;
	bool early_layer;
	/* Large packages download side by side, but few are then worked on at once. Each so finishes sooner, and leaves
	 * its memory to the next. */
	sem_t *turns;
	bool has_turn;
	atomic_size_t *still_packed; /* how many of the tasks have no unit yet */
	const struct gpus *slim_for;
	struct arena arena;
	struct arena download; /* holds the package's file from its unpacking to its early layer */
	struct unit unit;
};

static int fetch_and_unpack(struct unit *unit, void *context, struct error *err)
{
	struct unpack_task *task = context;
	const struct locked_package *package = task->package;
	struct blob blob;
	if (source_fetch(&blob, &task->download, task->builder, task->lock, package, err) < 0)
		return -1;
	if (blob.size >= LARGE_PACKAGE_SIZE && !task->has_turn)
		task->has_turn = TEMP_FAILURE_RETRY(sem_wait(task->turns)) == 0;
	/* A wheel has threads of its own, which take their processors member by member. */
	AUTO(processor)
	struct processor processor = package->kind == KIND_WHEEL ? (struct processor){ 0 } : processor_take();
	unit->slim_for = task->slim_for;
	log_debug("unpacking %s", package->file);
	if (unpacker_for(package->kind)->unpack(unit, task->lock, package, blob.path, err) < 0)
		return error_wrap(err, "unpacking '%s'", package->file ? package->file : package->name);
	log_debug("unpacked %s", package->file);
	return 0;
}

static struct unit_recipe recipe_for(struct unpack_task *task)
{
	struct arena *arena = &task->arena;
	const struct locked_package *package = task->package;
	const struct unpacker *unpacker = unpacker_for(package->kind);
	struct unit_recipe recipe = {
		.identity = STRLIST(arena, package->sha256, arena_printf(arena, "%d %d", package->kind, package->role)),
		.name = package->version ? arena_printf(arena, "%s %s", package->name, package->version)
					 : package->name,
		.fill = fetch_and_unpack,
		.context = task,
	};
	if (unpacker->variant)
		strlist_add(arena, &recipe.identity, unpacker->variant(arena, task->lock, package));
	const struct manifest *manifest = task->builder->manifest;
	const char *slim = manifest->slim ? slim_variant(arena, package, &manifest->gpus) : NULL;
	if (slim) {
		strlist_add(arena, &recipe.identity, slim);
		task->slim_for = &manifest->gpus;
	}
	return recipe;
}

static int obtain_package(struct unpack_task *task, struct error *err)
{
	struct unit_recipe recipe = recipe_for(task);
	enum unit_result filled = unit_obtain(&task->unit, &task->arena, task->builder, &recipe, err);
	if (filled == UNIT_ERROR && err->kind == ERR_INTEGRITY &&
	    store_drop_if_damaged(task->builder->store, task->package->sha256)) {
		*err = ERROR_INIT;
		filled = unit_obtain(&task->unit, &task->arena, task->builder, &recipe, err);
	}
	if (filled == UNIT_ERROR)
		return -1;
	task->unit.package = task->package;
	/* Everything would wait for the last package's early layer. Later it is written beside the others. */
	bool is_last = atomic_fetch_sub(task->still_packed, 1) == 1;
	bool early = filled == UNIT_FILLED && task->early_layer && task->unit.size >= EARLY_LAYER_SIZE && !is_last;
	return early ? layer_write_early(&task->unit, task->assembly, err) : 0;
}

static int run_task(void *context, size_t index, struct error *err)
{
	struct unpack_task *task = ((struct unpack_task **)context)[index];
	int result = obtain_package(task, err);
	if (task->has_turn)
		sem_post(task->turns);
	/* After its turn, since removing a download that has reached the disk can wait for seconds. */
	arena_cleanup(&task->download);
	return result;
}

static uint64_t unpacking_cost(const struct locked_package *package)
{
	return package->size * (package->kind == KIND_DEB || package->kind == KIND_REDIST ? XZ_COST : 1);
}

static int slowest_first(const void *a, const void *b)
{
	const struct locked_package *left = (*(struct unpack_task *const *)a)->package,
				    *right = (*(struct unpack_task *const *)b)->package;
	uint64_t left_cost = unpacking_cost(left), right_cost = unpacking_cost(right);
	return left_cost != right_cost ? (left_cost < right_cost ? 1 : -1) : (left > right) - (left < right);
}

struct tasks {
	VEC_FIELDS(struct unpack_task *);
};

static void add_tasks(struct tasks *tasks, struct arena *arena, const struct unpack_task *model, bool image_layers)
{
	vec_each (package, &model->lock->packages) {
		if (package->role == ROLE_BUILD || !unpacker_for(package->kind) ||
		    (package->kind == KIND_IMAGE_LAYER) != image_layers)
			continue;
		struct unpack_task *task = *vec_push(arena, tasks, arena_new(arena, struct unpack_task));
		*task = *model;
		task->package = package;
		/* Where the others' files land depends on the base's symlinks and directory modes. */
		task->early_layer &= package->kind == KIND_WHEEL || package->kind == KIND_REDIST;
	}
}

static int run_tasks(const struct tasks *tasks, const struct assembly *assembly, struct error *err)
{
	struct tasks queue = { 0 };
	vec_each (task, tasks)
		vec_push(assembly->arena, &queue, *task);
	vec_sort(&queue, slowest_first);
	int threads = MIN(MOST_PACKAGES_AT_ONCE, source_connections(assembly->builder));
	int result = parallel_for(queue.len, threads, run_task, queue.items, err);
	vec_each (task, tasks)
		arena_adopt(assembly->arena, &(*task)->arena);
	return result;
}

static int run_and_merge(struct tasks *tasks, struct assembly *assembly, struct error *err)
{
	sem_t turns;
	/* The extra one has work for a core whose package waits for the disk. */
	sem_init(&turns, 0, assembly->builder->jobs + 1);
	atomic_size_t still_packed = tasks->len;
	vec_each (task, tasks) {
		(*task)->turns = &turns;
		(*task)->still_packed = &still_packed;
	}
	if (run_tasks(tasks, assembly, err) < 0)
		return -1;
	log_debug("all packages are unpacked");
	malloc_trim(0); /* what those threads freed is of no use to this one */
	size_t entries = 0;
	vec_each (task, tasks)
		entries += (*task)->unit.entries.len;
	tree_reserve(assembly->tree, entries);
	vec_each (task, tasks) {
		struct part *part;
		if (tree_merge(&part, assembly->tree, &(*task)->unit, err) < 0)
			return error_wrap(err, "adding %s", (*task)->unit.name);
	}
	return 0;
}

int gather_and_merge(struct assembly *assembly, bool early_layers, struct error *err)
{
	processors_limit(assembly->builder->jobs);
	struct tasks tasks = { 0 };
	struct unpack_task model = { assembly->builder, assembly->lock, .assembly = assembly,
				     .early_layer = early_layers };
	add_tasks(&tasks, assembly->arena, &model, true);
	add_tasks(&tasks, assembly->arena, &model, false);
	return run_and_merge(&tasks, assembly, err);
}

int gather_one(struct assembly *assembly, const struct locked_package *package, struct error *err)
{
	struct tasks tasks = { 0 };
	struct unpack_task *task = *vec_push(assembly->arena, &tasks, arena_new(assembly->arena, struct unpack_task));
	*task = (struct unpack_task){ assembly->builder, assembly->lock, package, assembly };
	return run_and_merge(&tasks, assembly, err);
}
