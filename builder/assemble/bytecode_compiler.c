#include "builder/assemble/bytecode_compiler.h"
#include "builder/assemble/rootfs.h"
#include "builder/tree/unit_cache.h"
#include "common/embed.h"
#include "common/file.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/path.h"
#include "common/processors.h"
#include "images/runner/runner.h"
#include <endian.h>
#include <libdeflate.h>
#include <sys/param.h>
#include <sys/stat.h>

#define RESULTS_INSIDE "/mnt/bytecode"
#define RESULTS_NAME "results"

enum { BATCH_SIZE = 128, BATCH_SECONDS = 1800 };

EMBED(compiler_script, "builder/assemble/compile_bytecode.py")

struct bytecode_compilation {
	struct bytecode_compiler *compiler;
	const struct bytecode_sources *sources;
	const char *results; /* holds a folder for each batch */
};

int bytecode_compiler_check(struct bytecode_compiler *compiler, struct error *err)
{
	const struct platform *platform = compiler->assembly->lock->platform;
	if (platform != platform_host())
		error_format(err, ERR_HOST, "this machine cannot run the Python of a %s image", platform->name);
	else if (runner_available(err) == 0 && runner_check_folder(compiler->assembly->output, err) == 0)
		return 0;
	compiler->cannot_run = true;
	return -1;
}

/* The sources arrive on stdin, so it needs only the interpreter, and most of the image's files can be left out. */
static int write_rootfs(struct bytecode_compiler *compiler, struct error *err)
{
	const struct assembly *assembly = compiler->assembly;
	struct arena *arena = &compiler->arena;
	struct strlist left_empty = STRLIST(arena, assembly->site_packages, "/usr/include", "/usr/share/doc",
					    "/usr/share/locale", "/usr/share/man", "/usr/local/cuda");
	if (bytecode_compiler_check(compiler, err) < 0 ||
	    dir_make_temporary(&compiler->rootfs, arena, assembly->output, err) < 0)
		return -1;
	log_info("compiling bytecode");
	return rootfs_write_without(compiler->rootfs, assembly, &left_empty, err);
}

static int ensure_rootfs(struct bytecode_compiler *compiler, struct error *err)
{
	pthread_mutex_lock(&compiler->mutex);
	if (!compiler->rootfs && !compiler->failed)
		compiler->failed = write_rootfs(compiler, &compiler->failure) < 0;
	pthread_mutex_unlock(&compiler->mutex);
	if (compiler->failed)
		*err = compiler->failure;
	return compiler->failed ? -1 : 0;
}

static void add_field(struct buf *input, struct span field)
{
	uint64_t length = htole64(field.len);
	buf_add(input, &length, sizeof(length));
	buf_add_span(input, field);
}

static bool take_field(struct span *rest, struct span *field)
{
	uint64_t length;
	if (rest->len < sizeof(length))
		return false;
	memcpy(&length, rest->data, sizeof(length));
	*field = span_slice(*rest, sizeof(length), SIZE_MAX);
	if (le64toh(length) > field->len)
		return false;
	*rest = span_slice(*field, le64toh(length), SIZE_MAX);
	field->len = le64toh(length);
	return true;
}

/* What was compiled from an edited file must not be kept under the package's name, so the very bytes are checked. */
static int add_source(struct buf *input, const struct assembly *assembly, const struct bytecode_source *source,
		      struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const struct node *node = source->content;
	struct span content;
	if (file_read(&content, &scratch, unit_file_path(node->unit, node->entry).text, err) < 0)
		return -1;
	if (content.len != node->facts.size || libdeflate_crc32(0, content.data, content.len) != node->entry->crc32) {
		node_file(node)->stamp = 0;
		return assembly_require_intact(assembly, STORE_DAMAGED, node->facts.path, err);
	}
	add_field(input, span_of(source->named->facts.path));
	add_field(input, content);
	return 0;
}

static int compile_batch(void *context, size_t batch, struct error *err)
{
	const struct bytecode_compilation *job = context;
	const struct assembly *assembly = job->compiler->assembly;
	AUTO(processor) struct processor processor = processor_take();
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(buf) struct buf input = BUF_INIT;
	for (size_t i = batch * BATCH_SIZE; i < MIN(job->sources->len, (batch + 1) * BATCH_SIZE); i++) {
		if (add_source(&input, assembly, &job->sources->items[i], err) < 0)
			return -1;
	}

	struct container container = {
		.rootfs = job->compiler->rootfs,
		.argv = STRLIST(&arena, assembly->lock->python_executable, "-S", "-B", "-c", compiler_script().data,
				path_join(&arena, RESULTS_INSIDE, RESULTS_NAME)),
	};
	pairs_set(&arena, &container.env, "PYTHONHASHSEED", "0");
	pairs_set(&arena, &container.env, "PYTHONUTF8", "1");
	/* A base's own Python may find libpython only so. */
	const char *library_path = pairs_get(&assembly->config.env, "LD_LIBRARY_PATH");
	if (library_path)
		pairs_set(&arena, &container.env, "LD_LIBRARY_PATH", library_path);
	const char *results = arena_printf(&arena, "%s/%zu", job->results, batch);
	vec_push(&arena, &container.mounts, (struct bind_mount){ results, RESULTS_INSIDE, true });

	struct process how = { .input = buf_span(&input), .time_limit = BATCH_SECONDS, .merge_output = true };
	struct process_result result;
	if (dir_make(results, err) < 0)
		return -1;
	bool ran = runner_capture(&result, &arena, &container, &how, err) == 0;
	/* The script makes this file first of all. A symlink left by the container would be followed on this host. */
	struct stat status;
	bool started = lstat(path_join(&arena, results, RESULTS_NAME), &status) == 0 && S_ISREG(status.st_mode);
	if (!started)
		job->compiler->cannot_run = true;
	if (!ran)
		return -1;
	if (result.status != 0 || !started)
		return error_set(err, ERR_HOST, "the image's Python %s: " SPAN_FORMAT, process_outcome(&arena, &result),
				 SPAN_ARGS(span_trim(result.out)));
	return 0;
}

/* Whoever may not read a source may not read its bytecode. */
static mode_t cached_mode(const struct bytecode_source *source)
{
	return source->content->facts.mode & DEFFILEMODE;
}

static int collect_batch(struct unit *unit, const struct bytecode_compilation *job, size_t batch, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span rest, compiled;
	if (file_map(&rest, &scratch, arena_printf(&scratch, "%s/%zu/" RESULTS_NAME, job->results, batch), err) < 0)
		return -1;
	for (size_t i = batch * BATCH_SIZE; i < MIN(job->sources->len, (batch + 1) * BATCH_SIZE); i++) {
		const struct bytecode_source *source = &job->sources->items[i];
		if (!take_field(&rest, &compiled))
			return error_set(err, ERR_HOST, "the image's Python gave no result for '%s'",
					 source->named->facts.path);
		if (!compiled.len)
			log_debug("'%s' does not compile, and gets no bytecode", source->named->facts.path);
		else if (unit_add_file(unit, source->cached_path, cached_mode(source), compiled, err) < 0)
			return -1;
	}
	return 0;
}

static int fill(struct unit *unit, void *context, struct error *err)
{
	struct bytecode_compilation *job = context;
	size_t batches = howmany(job->sources->len, BATCH_SIZE);
	if (ensure_rootfs(job->compiler, err) < 0 ||
	    dir_make_temporary(&job->results, unit->arena, job->compiler->assembly->output, err) < 0 ||
	    parallel_for(batches, unit->threads, compile_batch, job, err) < 0)
		return -1;
	for (size_t batch = 0; batch < batches; batch++) {
		if (collect_batch(unit, job, batch, err) < 0)
			return -1;
	}
	return 0;
}

int bytecode_compiler_obtain(struct unit *out, struct arena *arena, struct bytecode_compiler *compiler,
			     const char *name, const struct bytecode_sources *sources, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const struct assembly *assembly = compiler->assembly;
	const struct node *python = tree_find(assembly->tree, assembly->lock->python_executable, true);
	struct bytecode_compilation job = { compiler, sources };
	struct unit_recipe recipe = { .name = name, .fill = fill, .context = &job };
	recipe.identity = STRLIST(&scratch, compiler_script().data, assembly->lock->python,
				  python->unit ? python->unit->key : "");
	vec_each (source, sources)
		strlist_add(&scratch, &recipe.identity,
			    arena_printf(&scratch, "%s %u %o %s", source->content->unit->key,
					 source->content->entry->number, cached_mode(source),
					 source->named->facts.path));
	enum unit_result result = unit_obtain(out, arena, assembly->builder, &recipe, err);
	if (result == UNIT_FILLED)
		log_debug("compiled the %s", name);
	return result == UNIT_ERROR ? -1 : 0;
}

void bytecode_compiler_cleanup(struct bytecode_compiler *compiler)
{
	if (compiler->rootfs)
		rootfs_discard(compiler->rootfs, compiler->assembly->tree);
	arena_cleanup(&compiler->arena);
}
