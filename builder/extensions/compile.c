#include "builder/extensions/compile.h"
#include "builder/assemble/assemble.h"
#include "builder/extensions/build_log.h"
#include "builder/extensions/failure.h"
#include "builder/extensions/plan.h"
#include "builder/extensions/recipe.h"
#include "builder/extensions/variables.h"
#include "builder/sources/git/source_tree.h"
#include "builder/sources/sources.h"
#include "common/digest.h"
#include "common/embed.h"
#include "common/file.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/path.h"
#include "common/product.h"
#include "common/resources.h"
#include "images/runner/runner.h"
#include <sys/param.h>

EMBED(driver_script, "builder/extensions/build_wheel.py")
EMBED(compiler_wrapper, "builder/extensions/compiler_wrapper.py")

struct compilation {
	struct arena *arena;
	const struct builder *builder;
	const struct lock *lock, *environment;
	const struct locked_package *source;
	const char *dir; /* what the container sees as BUILD_DIR */
	struct assembled *assembled;
};

static const char *host_path(const struct compilation *compilation, const char *name)
{
	return path_join(compilation->arena, compilation->dir, name);
}

/* A copy, and no link into the store or the user's folder: the build may write to it. */
static int stage_source(const struct compilation *compilation, struct error *err)
{
	const char *archive = host_path(compilation, "archive");
	struct blob blob;
	struct strlist members;
	if (source_fetch(&blob, compilation->arena, compilation->builder, compilation->environment, compilation->source,
			 err) < 0)
		return -1;
	if (!dir_exists(blob.path))
		return file_copy(blob.path, archive, 0644, err);
	if (lock_list_local(&members, compilation->arena, blob.path, err) < 0)
		return -1;
	return source_tree_pack(archive, blob.path, &members, err);
}

static int stage_crate(void *context, size_t index, struct error *err)
{
	const struct compilation *compilation = context;
	const struct locked_package *crate = &compilation->lock->packages.items[index];
	if (crate->kind != KIND_CRATE || !plan_uses_tool(compilation->source, crate))
		return 0;
	AUTO(arena) struct arena arena = ARENA_INIT;
	const char *folder = path_join(&arena, compilation->dir, "crates");
	struct blob blob;
	if (source_fetch(&blob, &arena, compilation->builder, compilation->lock, crate, err) < 0 ||
	    dir_make(folder, err) < 0)
		return -1;
	return file_copy(blob.path, arena_printf(&arena, "%s/%s.crate", folder, blob.sha256), 0644, err);
}

static int stage_tools(struct compilation *compilation, struct error *err)
{
	struct strlist folders = STRLIST(compilation->arena, "bin", "home", "tmp", "wheel");
	vec_each (folder, &folders)
		if (dir_make(host_path(compilation, *folder), err) < 0)
			return -1;
	if (file_write(host_path(compilation, "bin/c++"), compiler_wrapper(), 0755, err) < 0 ||
	    file_write(host_path(compilation, "build_wheel.py"), driver_script(), 0644, err) < 0)
		return -1;
	return parallel_for(compilation->lock->packages.len, source_connections(compilation->builder), stage_crate,
			    compilation, err);
}

/* Build scripts call nvcc by its full path, so the wrapper has to take its place. */
static void wrap_nvcc(struct container *container, const struct compilation *compilation)
{
	struct arena *arena = compilation->arena;
	const char *real = path_on_host(arena, container->rootfs, BUILD_NVCC);
	if (!real || !compilation->environment->cuda)
		return;
	vec_push(arena, &container->mounts, (struct bind_mount){ real, BUILD_REAL_NVCC });
	vec_push(arena, &container->mounts, (struct bind_mount){ host_path(compilation, "bin/c++"), BUILD_NVCC });
}

static int count_jobs(const struct compilation *compilation)
{
	struct arena *arena = compilation->arena;
	const struct manifest *manifest = compilation->builder->manifest;
	uint64_t available = memory_available("/"), each = recipe_job_memory(compilation->source);
	int wanted = compilation->builder->jobs, jobs = (int)MAX(MIN(available / each, (uint64_t)wanted), 1);
	if (jobs < wanted && !pairs_get(&manifest->build_env, "MAX_JOBS") &&
	    !pairs_get(&manifest->image.env, "MAX_JOBS"))
		log_info("note: %s gets %d of %d jobs: each may take %s, and %s is free", compilation->source->name,
			 jobs, wanted, format_size(arena, each), format_size(arena, available));
	return jobs;
}

static int assemble_environment(struct container *out, struct compilation *compilation, const char *dir,
				struct error *err)
{
	struct arena *arena = compilation->arena;
	struct manifest *manifest = arena_new(arena, struct manifest);
	*manifest = plan_manifest(arena, compilation->builder->manifest, compilation->environment->cuda);
	struct builder *builder = arena_new(arena, struct builder);
	*builder = *compilation->builder;
	builder->manifest = manifest;
	struct assemble_options options = { .dir = dir, .rootfs_only = true };
	struct assembled *assembled = compilation->assembled = arena_new(arena, struct assembled);
	if (assemble_image(assembled, arena, builder, compilation->environment, &options, err) < 0)
		return -1;
	*out = (struct container){
		.rootfs = path_join(arena, dir, "rootfs"),
		.argv = STRLIST(arena, IMAGE_VENV "/bin/python", BUILD_DIR "/build_wheel.py", BUILD_DIR "/archive",
				pairs_get(&compilation->source->details, SOURCE_SUBDIRECTORY) ?: ".",
				BUILD_DIR "/wheel"),
		.env = build_variables(arena, compilation->builder->manifest, compilation->environment,
				       compilation->source, &assembled->config.env, count_jobs(compilation)),
		.workdir = BUILD_DIR,
	};
	vec_push(arena, &out->mounts, (struct bind_mount){ compilation->dir, BUILD_DIR, .writable = true });
	wrap_nvcc(out, compilation);
	return 0;
}

/* What the build left is untrusted: a symlink there could name any file of this host. */
static int keep_result(struct built_wheel *wheel, const struct compilation *compilation, struct error *err)
{
	struct arena *arena = compilation->arena;
	const char *folder = host_path(compilation, "wheel");
	struct strlist names = dir_list(arena, folder), wheels = { 0 };
	vec_each (name, &names) {
		const char *path = path_join(arena, folder, *name);
		if (str_ends(*name, ".whl") && file_is_regular(path) && !file_link_target(arena, path))
			strlist_add(arena, &wheels, path);
	}
	if (wheels.len != 1 || file_link_target(arena, folder))
		return error_set(err, ERR_INPUT, "its build back end did not leave exactly one wheel");
	wheel->file = path_base(wheels.items[0]);
	wheel->blob = (struct blob){ .path = wheels.items[0] };
	return built_wheel_keep(wheel, arena, compilation->builder->store, err);
}

static void warn_of_changed_recipe(const struct compilation *compilation)
{
	const struct locked_package *source = compilation->source;
	const char *now = recipe_variables(compilation->arena, source, &compilation->builder->manifest->gpus,
					   compilation->lock->cuda);
	if (!str_is(now, pairs_get(&source->details, SOURCE_BUILD_ENV)))
		log_warning("the lock is older than the recipe of %s; `envbuild lock --upgrade-package %s` applies it",
			    source->name, source->name);
}

static int run_backend(struct compilation *compilation, const char *work_dir, const char *key, struct error *err)
{
	struct arena *arena = compilation->arena;
	const struct locked_package *source = compilation->source;
	AUTO(build_log) struct build_log log = BUILD_LOG_INIT;
	if (build_log_open(&log, arena, compilation->builder->store, source->name, key, err) < 0)
		return -1;
	log_info("building %s from source; its log is %s", source->name, log.path);
	warn_of_changed_recipe(compilation);
	struct container container;
	struct process how = { .merge_output = true, .on_output = build_log_add, .listener = &log };
	struct process_result result;
	if (stage_tools(compilation, err) < 0 || stage_source(compilation, err) < 0 ||
	    assemble_environment(&container, compilation, work_dir, err) < 0 ||
	    runner_capture(&result, arena, &container, &how, err) < 0 ||
	    assembled_check(compilation->assembled, err) < 0)
		return -1;
	return result.status == 0 ? 0 : failure_report(compilation->lock, source, &result, log.path, err);
}

static int run_build(struct built_wheel *wheel, struct compilation *compilation, struct error *err)
{
	struct arena *arena = compilation->arena;
	const char *work_dir;
	if (runner_available(err) < 0 || store_make_scratch(&work_dir, arena, compilation->builder->store, err) < 0)
		return -1;
	compilation->dir = path_join(arena, work_dir, "build");
	struct digest key =
		digest_of(span_of(arena_printf(arena, "%s %s", wheel->locked_inputs, wheel->manifest_inputs)));
	return run_backend(compilation, work_dir, key.hex, err) < 0 ? -1 : keep_result(wheel, compilation, err);
}

int compile_wheel(struct built_wheel *wheel, struct arena *arena, const struct builder *builder,
		  const struct lock *lock, const struct lock *environment, const struct locked_package *source,
		  struct error *err)
{
	if (environment->platform != platform_host()) {
		error_format(err, ERR_HOST, "that needs a %s machine", environment->platform->name);
		return error_hint(
			err, "build a wheel there and list it under `packages`, or bring one with `envbuild fetch`");
	}
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct compilation compilation = { &scratch, builder, lock, environment, source };
	if (run_build(wheel, &compilation, err) < 0)
		return -1;
	wheel->file = arena_str(arena, wheel->file);
	wheel->blob.path = arena_str(arena, wheel->blob.path);
	wheel->blob.sha256 = arena_str(arena, wheel->blob.sha256);
	return 0;
}
