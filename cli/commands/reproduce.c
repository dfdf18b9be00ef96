#include "workflows/capture/reproduce.h"
#include "cli/shared/command.h"
#include "cli/shared/outputs.h"
#include "common/log.h"
#include "common/path.h"

static const struct option_spec options[] = {
	{ "output", 'o', "DIR", "where to build (default: out/ and the bundle's name)" },
	{ "allow-commands", 0, NULL, "run the bundle's commands and steps, in the container and offline" },
	{ "allow-sources", 0, NULL, "use the bundle's own indexes, URLs and base image" },
	{ "static", 0, NULL, "run only the static checks, which execute nothing" },
	{ "time-limit", 0, "SECONDS", "time limit for the command, and for each step of a live check" },
	{ "offline", 0, NULL, "use only the cache, never the network" },
	{ 0 },
};

static void print_as_json(const struct reproduction *reproduction, const char *output)
{
	AUTO(json) json_t *json = report_to_json(&reproduction->report);
	json_object_update_new(
		json, json_pack("{s:b, s:o, s:o, s:o, s:o, s:o, s:o}", "reproduced",
				reproduction_succeeded(reproduction), "same", findings_to_json(&reproduction->same),
				"missing", findings_to_json(&reproduction->missing), "new",
				findings_to_json(&reproduction->new_findings), "command",
				recorded_command_to_json(&reproduction->command), "not_reproduced",
				json_from_strlist(&reproduction->not_reproduced), "output", json_text(output)));
	json_print(json);
}

static void print_findings(struct arena *arena, const char *label, const struct findings *findings)
{
	vec_each (finding, findings)
		print_text("  %-8s %s\n", label, finding_describe(arena, finding));
}

static void print_as_text(struct arena *arena, const struct reproduction *reproduction, const struct bundle *bundle,
			  const char *output)
{
	const struct recorded_command *command = &reproduction->command;
	size_t captured = reproduction->same.len + reproduction->missing.len;
	if (command->argv.len)
		print_text("%s\nThe command exited with status %d; at capture, with %d.\n", command->output,
			   command->status, bundle->command.status);
	if (captured)
		print_text("%s: %zu of the %zu captured findings appear here.\n",
			   reproduction_succeeded(reproduction) ? "Reproduced" : "Not reproduced",
			   reproduction->same.len, captured);
	else
		print_text("The bundle has no errors or warnings to reproduce.\n");
	print_findings(arena, "same", &reproduction->same);
	print_findings(arena, "missing", &reproduction->missing);
	print_findings(arena, "new", &reproduction->new_findings);
	if (reproduction->not_reproduced.len)
		print_text("Could not be reproduced:\n");
	vec_each (item, &reproduction->not_reproduced)
		print_line("  %s", *item);
	print_text("The environment is in %s.\n", output);
}

static int run_reproduce(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	const char *path = arguments->operands.items[0], *file = path_base(path);
	struct reproduce_options reproduce = {
		.output = option_value(arguments, "output"),
		.allow_sources = option_given(arguments, "allow-sources"),
		.allow_commands = option_given(arguments, "allow-commands"),
	};
	if (!reproduce.output)
		reproduce.output = arena_printf(arena, "out/%.*s", (int)(*file ? 1 + strcspn(file + 1, ".") : 0), file);
	if (reproduce.allow_commands && option_given(arguments, "static"))
		return error_set(err, ERR_INPUT,
				 "'--static' executes nothing, so it cannot be used with '--allow-commands'");

	struct bundle bundle;
	struct reproduction reproduction;
	if (command_check_options(&reproduce.check, invocation, err) < 0 ||
	    refuse_folder_over_input(reproduce.output, &arguments->operands, err) < 0 ||
	    bundle_open(&bundle, arena, path, err) < 0 ||
	    reproduce_bundle(&reproduction, arena, &invocation->settings, &bundle, &reproduce, err) < 0)
		return -1;
	if (invocation->settings.json)
		print_as_json(&reproduction, reproduce.output);
	else
		print_as_text(arena, &reproduction, &bundle, reproduce.output);
	return verify_outcome(&reproduction.report, GPU_OPTIONAL, err);
}

const struct command command_reproduce = {
	.name = "reproduce",
	.usage = "FILE",
	.summary = "rebuild a captured bug report and compare its findings",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.cache_growth = CACHE_FILLED,
	.run = run_reproduce,
};
