#include "workflows/capture/capture.h"
#include "cli/shared/command.h"
#include "cli/shared/outputs.h"
#include "common/file.h"
#include "common/log.h"
#include "common/project_name.h"
#include "common/staged.h"
#include "common/wording.h"
#include "verify/overrides.h"

enum { DEFAULT_MAX_MEGABYTES = 1000 };

static const struct option_spec options[] = {
	{ "output", 'o', "FILE", "the bundle to write (default: bug.tar); a name that ends in gz is compressed" },
	{ "pack", 0, "NAME", "put this package in the bundle even if an index has it (repeatable)" },
	{ "max-size", 0, "MB", "the most to put in the bundle (default: 1000)" },
	EXPECTATION_OPTIONS,
	{ "env", 0, "K=V", "check with this variable set (repeatable)" },
	{ "static", 0, NULL, "run only the static checks" },
	{ "time-limit", 0, "SECONDS", "time limit for the command, and for each step of a live check" },
	{ "offline", 0, NULL, "use only the cache, never the network" },
	{ 0 },
};

static int read_options(struct capture_options *out, const struct invocation *invocation, struct error *err)
{
	int megabytes = DEFAULT_MAX_MEGABYTES;
	*out = (struct capture_options){ .command = invocation->arguments.command };
	out->packages = option_values(invocation->arena, &invocation->arguments, "pack");
	vec_each (name, &out->packages)
		*name = project_name_normalise(invocation->arena, span_of(*name));
	if (command_check_options(&out->check, invocation, err) < 0 ||
	    option_count(&megabytes, &invocation->arguments, "max-size", err) < 0)
		return -1;
	if (megabytes >= BUNDLE_MAX_MEGABYTES)
		return error_set(err, ERR_INPUT, "'--max-size' must be below %d, the limit of a bundle",
				 BUNDLE_MAX_MEGABYTES);
	out->max_size = (uint64_t)megabytes * MEGABYTE;
	return 0;
}

static const char *summary_path(struct arena *arena, const char *bundle_path)
{
	static const char *const endings[] = { ".tar.gz", ".tgz", ".tar" };
	size_t len = strlen(bundle_path);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (str_ends(bundle_path, endings[i]))
			len -= strlen(endings[i]);
	const char *path = arena_printf(arena, "%.*s.md", (int)len, bundle_path);
	/* The user did not choose this name, so it may only replace an earlier summary. */
	for (int copy = 2; file_exists(path) && !str_starts(file_read_optional(arena, path), BUNDLE_SUMMARY_START);
	     copy++)
		path = arena_printf(arena, "%.*s-%d.md", (int)len, bundle_path, copy);
	return path;
}

static void print_contents(struct arena *arena, const struct bundle *bundle, const char *path, const char *summary)
{
	print_text("%s holds a manifest%s for %s, and a report (%s).\n", path, bundle->lock ? " and a lock" : "",
		   wording_count(arena, bundle->manifest.packages.len + bundle->manifest.conda.len, "package"),
		   verdict_name(report_verdict(&bundle->report)));
	if (bundle->command.argv.len)
		print_text("  packed    the command (exit status %d) and its output\n", bundle->command.status);
	vec_each (file, &bundle->packed)
		print_line("  packed    %s: %s", file->key, file->value);
	vec_each (item, &bundle->left_out)
		print_line("  left out  %s", *item);
	print_text("Read both before you share them: paste %s into the issue, and attach the bundle.\n", summary);
}

static int check_output(const struct invocation *invocation, const char *path, struct error *err)
{
	if (!*path || str_is(path, "-") || file_is_stream(path) || dir_exists(path))
		return error_set(
			err, ERR_INPUT,
			"a bundle must be a regular file, with its summary beside it, so it cannot be written to '%s'",
			path);
	struct strlist inputs = inputs_of_target(invocation->arena, invocation->arguments.operands.items[0]);
	vec_each (word, &invocation->arguments.command)
		if (file_is_regular(*word))
			strlist_add(invocation->arena, &inputs, *word);
	return refuse_file_over_input(path, &inputs, err);
}

static int run_capture(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	const char *path = option_given(arguments, "output") ? option_value(arguments, "output") : "bug.tar";
	struct capture_options capture;
	struct target target;
	struct bundle bundle;
	if (read_options(&capture, invocation, err) < 0 || check_output(invocation, path, err) < 0 ||
	    target_open(&target, arena, &invocation->settings, arguments->operands.items[0], err) < 0 ||
	    expectation_read_options(&target.expectation, arena, arguments, err) < 0 ||
	    option_pairs(&target.location.env, arena, arguments, "env", err) < 0 ||
	    capture_target(&bundle, arena, &invocation->settings, &target, &capture, err) < 0)
		return -1;

	AUTO(buf) struct buf text = BUF_INIT;
	bundle_write_summary(&text, &bundle);
	const char *summary = summary_path(arena, path);
	if (bundle_save(&bundle, path, err) < 0 || file_replace(summary, buf_span(&text), err) < 0)
		return -1;
	if (!invocation->settings.json) {
		print_contents(arena, &bundle, path, summary);
		return 0;
	}
	AUTO(json) json_t *result = report_to_json(&bundle.report);
	json_object_update_new(result, bundle_facts_to_json(&bundle));
	json_set_str(result, "bundle", path);
	json_set_str(result, "summary", summary);
	json_print(result);
	return 0;
}

const struct command command_capture = {
	.name = "capture",
	.usage = "TARGET -o FILE [-- COMMAND]",
	.summary = "turn an environment into a reproducible bug report",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.takes_command = true,
	.cache_growth = CACHE_FILLED,
	.run = run_capture,
};
