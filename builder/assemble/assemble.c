#include "builder/assemble/assemble.h"
#include "builder/assemble/bytecode.h"
#include "builder/assemble/gather.h"
#include "builder/assemble/inventory.h"
#include "builder/assemble/layer_cache.h"
#include "builder/assemble/records.h"
#include "builder/assemble/rootfs.h"
#include "builder/assemble/rootfs_links.h"
#include "builder/assemble/sizes.h"
#include "builder/assemble/steps.h"
#include "builder/install/install.h"
#include "builder/install/venv/venv.h"
#include "common/file.h"
#include "common/log.h"
#include "common/page_cache.h"
#include "common/parallel.h"
#include "common/path.h"
#include "images/bundle.h"
#include <fcntl.h>
#include <malloc.h>
#include <sys/param.h>

/* Each has up to eight threads of its own, with their buffers. */
enum { MOST_LAYERS_AT_ONCE = 4 };
/* The verifier and the records. */
enum { LAYERS_ABOVE_STEPS = 2 };

struct build_links {
	struct assembly assembly;
	const char *rootfs;
	struct rootfs_links files;
	VEC(struct kept_layer) kept; /* from the lowest */
	struct map layers;	     /* a blob's path in the output -> struct shared_file */
	struct image_sizes sizes;
};

struct layer_task {
	const struct assembly *assembly;
	const struct planned_layer *planned;
	struct kept_layer *result;
	struct arena arena;
};

static int run_layer_task(void *context, size_t index, struct error *err)
{
	struct layer_task *task = (struct layer_task *)context + index;
	return layer_obtain(task->result, &task->arena, task->assembly, task->planned, err);
}

static int largest_first(const void *a, const void *b)
{
	uint64_t left = ((const struct layer_task *)a)->planned->size,
		 right = ((const struct layer_task *)b)->planned->size;
	return (left < right) - (left > right);
}

static int obtain_layers(struct build_links *links, struct layer_plan plan, struct error *err)
{
	const struct assembly *assembly = &links->assembly;
	struct kept_layer *layers = arena_array(assembly->arena, struct kept_layer, plan.len);
	VEC(struct layer_task) tasks = { 0 };
	for (size_t i = 0; i < plan.len; i++)
		vec_push(assembly->arena, &tasks, (struct layer_task){ assembly, &plan.items[i], &layers[i] });
	vec_sort(&tasks, largest_first);
	int result = parallel_for(tasks.len, MIN(MOST_LAYERS_AT_ONCE, assembly->builder->jobs), run_layer_task,
				  tasks.items, err);
	vec_each (task, &tasks)
		arena_adopt(assembly->arena, &task->arena);
	for (size_t i = 0; i < plan.len; i++) {
		vec_push(assembly->arena, &links->kept, layers[i]);
		image_sizes_add_layer(&links->sizes, assembly->arena, &plan.items[i], layers[i].described.size);
	}
	return result;
}

static int write_image(struct assembled *out, struct layer_plan plan, struct error *err)
{
	const struct assembly *assembly = &out->links->assembly;
	struct arena *arena = assembly->arena;
	const char *dir = path_join(arena, assembly->output, "image");
	struct layout_layers described = { 0 };
	if (obtain_layers(out->links, plan, err) < 0)
		return -1;
	vec_each (layer, &out->links->kept)
		vec_push(arena, &described, layer->described);
	if (layout_write(&out->digest, arena, dir, &assembly->config, &described, err) < 0)
		return -1;
	vec_each (layer, &out->links->kept) {
		const char *path = layout_blob_path(arena, dir, layer->described.digest);
		if (map_has(&out->links->layers, path))
			continue;
		map_put(arena, &out->links->layers, path, layer->file);
		int state = shared_file_place(layer->file, layer->path, AT_FDCWD, path, err);
		if (assembly_require_intact(assembly, state, layer->path, err) < 0)
			return -1;
	}
	return 0;
}

static const char *image_index(struct arena *arena, const char *dir)
{
	return file_read_optional(arena, path_join(arena, dir, "image/index.json"));
}

static bool keep_rootfs(const struct assembly *assembly, const char *earlier, const char *rootfs)
{
	struct arena *arena = assembly->arena;
	const char *old = path_join(arena, earlier, "rootfs");
	return str_is(image_index(arena, earlier), image_index(arena, assembly->output)) &&
	       rootfs_matches(old, assembly->tree, assembly->builder->jobs) && symlink(old, rootfs) == 0;
}

struct outputs {
	struct assembled *result;
	const struct assembly *assembly;
	struct layer_plan plan;
	const char *rootfs;
};

static int write_output(void *context, size_t index, struct error *err)
{
	const struct outputs *outputs = context;
	const struct assembly *assembly = outputs->assembly;
	return index == 0 ? write_image(outputs->result, outputs->plan, err)
			  : rootfs_write(outputs->rootfs, assembly, err);
}

/* Side by side, unless the image must first tell whether an earlier rootfs can stay. */
static int write_outputs(struct outputs *outputs, const char *earlier, struct error *err)
{
	const struct assembly *assembly = outputs->assembly;
	if (!earlier)
		return parallel_for(2, assembly->builder->jobs, write_output, outputs, err);
	if (write_output(outputs, 0, err) < 0)
		return -1;
	if (!keep_rootfs(assembly, earlier, outputs->rootfs))
		return write_output(outputs, 1, err);
	outputs->result->unchanged = true;
	outputs->result->links->rootfs = path_join(assembly->arena, earlier, "rootfs");
	return 0;
}

static void add_records(struct assembled *out)
{
	struct assembly *assembly = &out->links->assembly;
	out->config = assembly->config;
	out->expectation = records_add(assembly, assembly->recorded);
}

/* The layers in `plan` are written first, since the steps change the tree. `plan` becomes those above them. The records
 * come last, so that a step sees no key of the manifest that it does not depend on. */
static int add_steps(struct assembled *out, struct layer_plan *plan, const struct assemble_options *options,
		     struct error *err)
{
	struct assembly *assembly = &out->links->assembly;
	struct merged_tree *tree = assembly->tree;
	size_t first_part = tree->parts.len;
	if (!options->steps_only && obtain_layers(out->links, *plan, err) < 0)
		return -1;
	*plan = (struct layer_plan){ 0 };
	tree->generated = (struct part){ 0 };
	tree->sealed = true;
	if (build_steps_apply(plan, &out->steps, assembly,
			      &(struct step_options){ options->rerun_steps, options->step_results }, err) < 0 ||
	    finish_after_steps(assembly, err) < 0 || records_add_step_changes(assembly, first_part, err) < 0 ||
	    (!options->steps_only && bytecode_add_for_steps(assembly, first_part, err) < 0) ||
	    records_add_verifier(assembly, options->verifier, err) < 0)
		return -1;
	layer_plan_add_own(plan, assembly->arena, tree, first_part);
	return 0;
}

static int plan_with_bytecode(struct layer_plan *plan, struct assembly *assembly, struct error *err)
{
	struct bytecode_units units;
	if (bytecode_obtain(&units, assembly, err) < 0)
		return -1;
	size_t above = 0;
	if (assembly->steps_pending)
		above = assembly->builder->manifest->steps.len + LAYERS_ABOVE_STEPS + (units.len ? 1 : 0);
	*plan = layer_plan_make(assembly->arena, assembly->tree, above + (units.len ? BYTECODE_LAYERS : 0));
	return bytecode_place(&units, assembly, plan, above, err);
}

int assemble_image(struct assembled *out, struct arena *arena, const struct builder *builder, const struct lock *lock,
		   const struct assemble_options *options, struct error *err)
{
	*out = (struct assembled){ .links = arena_new(arena, struct build_links) };
	out->links->rootfs = path_join(arena, options->dir, "rootfs");
	struct assembly *assembly = &out->links->assembly;
	*assembly = (struct assembly){
		.arena = arena,
		.builder = builder,
		.lock = lock,
		.output = options->dir,
		.site_packages = venv_site_packages(arena, lock),
		.config = { .platform = lock->platform },
		.tree = tree_new(arena),
		.unsaved_lock = options->unsaved_lock,
		.recorded = options->recorded ? options->recorded : lock,
		.edited = &out->edited,
		.bytecode = builder->manifest->bytecode != BYTECODE_OFF && !options->rootfs_only,
		.steps_pending = !options->rootfs_only && (builder->manifest->steps.len || options->step_results),
	};
	AUTO(page_cache_dropper) struct page_cache_dropper dropper = page_cache_dropper_start();
	bool has_steps = assembly->steps_pending;
	struct layer_plan plan;
	if (gather_and_merge(assembly, !options->rootfs_only && !options->steps_only, err) < 0 ||
	    finish_all(assembly, err) < 0 ||
	    (!has_steps && records_add_verifier(assembly, options->verifier, err) < 0) ||
	    plan_with_bytecode(&plan, assembly, err) < 0 || (has_steps && add_steps(out, &plan, options, err) < 0))
		return -1;
	add_records(out);
	if (options->steps_only)
		return 0;
	log_debug("the tree is merged");
	out->links->files = rootfs_links_of(arena, assembly->tree);

	struct outputs outputs = { out, assembly, plan, out->links->rootfs };
	if (options->rootfs_only)
		return rootfs_write(outputs.rootfs, assembly, err);
	if (write_outputs(&outputs, options->earlier, err) < 0)
		return -1;
	malloc_trim(0); /* what the layers' threads freed is of no use to this one */
	if (!out->unchanged) {
		inventory_remember(builder->store, out->digest, assembly->tree);
		tree_release(TAKE(assembly->tree));
	}
	log_debug("the image is written, and the rootfs is %s", out->unchanged ? "unchanged" : "written");
	return bundle_write_config(options->dir, &assembly->config, err);
}

int assembled_check(const struct assembled *assembled, struct error *err)
{
	const struct build_links *links = assembled->links;
	vec_each (layer, &links->layers) {
		struct shared_file *file = layer->value;
		int state = file->copied ? 0 : shared_file_check(file, AT_FDCWD, layer->key, err);
		if (assembly_require_intact(&links->assembly, state, layer->key, err) < 0)
			return -1;
	}
	/* A rootfs that stayed in place was open to every kind of edit. */
	if (assembled->unchanged && !rootfs_matches(links->rootfs, links->assembly.tree, links->assembly.builder->jobs))
		return assembly_require_intact(&links->assembly, STORE_DAMAGED, links->rootfs, err);
	return rootfs_links_check(&links->files, links->rootfs, &links->assembly, err);
}

json_t *assembled_size(const struct assembled *assembled)
{
	return image_sizes_to_json(&assembled->links->sizes, assembled->links->assembly.builder->manifest->slim);
}

const struct unlinker *assembled_unlinker(const struct assembled *assembled)
{
	const struct build_links *links = assembled->links;
	struct arena *arena = links->assembly.arena;
	struct shared_files *files = arena_new(arena, struct shared_files);
	vec_each (layer, &links->layers)
		vec_push(arena, files, (struct shared_file *)layer->value);
	if (!assembled->unchanged)
		rootfs_links_list(files, arena, &links->files);
	struct unlinker *unlinker = arena_new(arena, struct unlinker);
	*unlinker = shared_files_unlinker(files);
	return unlinker;
}
