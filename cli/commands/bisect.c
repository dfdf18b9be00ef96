#include "workflows/bisect/bisect.h"
#include "builder/manifest/read/read.h"
#include "cli/shared/command.h"
#include "common/file.h"
#include "common/log.h"
#include "common/wording.h"

static const struct option_spec options[] = {
	{ "good", 0, "LOCK|DATE", "a lock that works, or a date on which the manifest worked" },
	{ "bad", 0, "LOCK|DATE", "a lock or date that fails (default: the manifest's lock, else today)" },
	{ "static", 0, NULL, "run only the static checks, which execute nothing" },
	{ "time-limit", 0, "SECONDS", "time limit for the command, and for each step of a live check" },
	{ "set", 0, "KEY=VALUE", "override a manifest key" },
	{ "offline", 0, NULL, "use only the cache, never the network" },
	{ 0 },
};

static int load_endpoint(struct lock *out, const struct invocation *invocation, const struct builder *builder,
			 const char *option, struct error *err)
{
	const char *value = option_value(&invocation->arguments, option);
	if (value && file_exists(value))
		return lock_load(out, invocation->arena, value, err);
	struct lock_policy policy = { .read_only = true, .upgrade = value != NULL };
	if (value && !manifest_parse_as_of(value, &policy.as_of))
		return error_set(err, ERR_INPUT,
				 "'--%s' needs a lock or a date such as 2026-06-01, and '%s' is neither", option,
				 value);
	return build_obtain_lock(out, invocation->arena, builder, &policy, err);
}

static void print_as_json(const struct bisection *bisection)
{
	AUTO(json)
	json_t *json = json_pack("{s:o, s:I, s:i, s:o, s:o}", "culprit", changes_to_json(&bisection->culprit),
				 "changes", (json_int_t)bisection->change_count, "builds", bisection->builds,
				 "findings", findings_to_json(&bisection->findings), "command",
				 recorded_command_to_json(&bisection->command));
	json_print(json);
}

static void print_as_text(struct arena *arena, const struct bisection *bisection)
{
	if (bisection->command.argv.len)
		print_text("%s\nThe command exited with status %d.\n", bisection->command.output,
			   bisection->command.status);
	vec_each (finding, &bisection->findings)
		print_text("%s\n", finding_describe(arena, finding));
	print_text("Of %s, %s broke it (%d builds):\n", wording_count(arena, bisection->change_count, "change"),
		   bisection->culprit.len == 1 ? "this one" : "these, which can only change together,",
		   bisection->builds);
	vec_each (change, &bisection->culprit)
		print_text("  %s\n", change_describe(arena, change));
}

static int run_bisect(struct invocation *invocation, struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	struct bisect_options bisect = { arguments->command };
	if (!option_given(arguments, "good"))
		return error_set(err, ERR_INPUT, "'bisect' needs --good, with a lock or a date");
	if (bisect.command.len && option_given(arguments, "static"))
		return error_set(err, ERR_INPUT, "'--static' executes nothing, so it cannot be used with a command");

	struct builder builder;
	struct lock good, bad;
	struct bisection bisection;
	if (command_check_options(&bisect.check, invocation, err) < 0 ||
	    command_open_manifest(&builder, invocation, arguments->operands.items[0], err) < 0 ||
	    load_endpoint(&good, invocation, &builder, "good", err) < 0 ||
	    load_endpoint(&bad, invocation, &builder, "bad", err) < 0 ||
	    bisect_locks(&bisection, invocation->arena, &invocation->settings, &builder, &good, &bad, &bisect, err) < 0)
		return -1;
	if (invocation->settings.json)
		print_as_json(&bisection);
	else
		print_as_text(invocation->arena, &bisection);
	return 0;
}

const struct command command_bisect = {
	.name = "bisect",
	.usage = "MANIFEST --good LOCK|DATE --bad LOCK|DATE [-- COMMAND]",
	.summary = "find the package change that broke a build",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.takes_command = true,
	.cache_growth = CACHE_FILLED_BY_TRIES,
	.run = run_bisect,
};
