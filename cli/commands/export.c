#include "builder/lock/export.h"
#include "cli/command.h"

#include "common/path.h"
#include "common/staged.h"
#include <stdio.h>

static const struct option_spec options[] = {
	{ "format", 0, "pylock|requirements", "what to write (default: by the output's name)" },
	{ "output", 'o', "FILE", "where to write (default: stdout)" },
	{ "offline", 0, NULL, "use only what the cache holds" },
	{ 0 },
};

/* The manifest beside a lock knows its sources. */
static int open_builder_for_lock(struct builder *out, const struct invocation *invocation, const char *lock_path,
				 struct error *err)
{
	struct arena *arena = invocation->arena;
	const char *beside = lock_manifest_beside(arena, lock_path);
	if (beside)
		return command_open_manifest(out, invocation, beside, err);
	struct manifest *manifest = arena_new(arena, struct manifest);
	*manifest = manifest_with_defaults(arena, lock_path);
	return builder_open(out, arena, &invocation->settings, manifest, err);
}

static int export_lock(const struct invocation *invocation, const char *path, bool as_pylock, struct error *err)
{
	struct arena *arena = invocation->arena;
	const char *output = option_value(&invocation->arguments, "output");
	bool to_stdout = !output || str_is(output, "-");
	struct lock lock;
	struct builder builder;
	if (lock_load(&lock, arena, path, err) < 0 || open_builder_for_lock(&builder, invocation, path, err) < 0)
		return -1;

	/* pip reads a requirements file's paths from its working directory, and a pylock's from beside the file. */
	const char *output_dir = as_pylock && !to_stdout ? path_dir(arena, output) : ".";
	struct lock_export export = { &builder, &lock, builder.manifest->dir, path_absolute(arena, NULL, output_dir) };
	AUTO(buf) struct buf text = BUF_INIT;
	if (!as_pylock)
		lock_export_requirements(&text, arena, &export);
	else if (lock_export_pylock(&text, arena, &export, err) < 0)
		return -1;
	if (!to_stdout)
		return file_replace(output, buf_span(&text), err);
	fputs(buf_str(&text), stdout);
	return 0;
}

static int run_export(struct invocation *invocation, struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *format = option_value(arguments, "format"), *output = option_value(arguments, "output");
	if (!format)
		format = str_ends(output, ".toml") ? "pylock" : "requirements";
	bool as_pylock = str_is(format, "pylock") || str_is(format, "pylock.toml");
	if (!as_pylock && !str_is(format, "requirements") && !str_is(format, "requirements.txt"))
		return error_set(err, ERR_INPUT, "unknown format '%s'; choose pylock or requirements", format);
	return export_lock(invocation, arguments->operands.items[0], as_pylock, err);
}

const struct command command_export = {
	.name = "export",
	.usage = "LOCK",
	.summary = "write a lock's Python packages for pip and uv",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.run = run_export,
};
