#include "cli/commands/rebuild.h"
#include "common/clock.h"
#include "common/log.h"
#include "images/registry/reference.h"
#include <stdio.h>

enum { DEFAULT_HISTORY = 30 };

static const struct option_spec options[] = { REBUILD_OPTIONS, { 0 } };

static int check_pattern(const char *option, const char *pattern, size_t manifests, struct error *err)
{
	if (pattern && manifests > 1 && !strstr(pattern, "{name}"))
		return error_set(err, ERR_INPUT, "with several manifests, '--%s' needs {name} in it", option);
	return 0;
}

int command_rebuild_options(struct rebuild_options *out, const struct invocation *invocation, struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	*out = (struct rebuild_options){ .output = option_value(arguments, "output") ?: "out/{name}",
					 .push = option_value(arguments, "push"),
					 .untried_pin = option_given(arguments, "no-try-pin"),
					 .history = DEFAULT_HISTORY };
	const char *cooldown = option_value(arguments, "cooldown");
	if (cooldown && !clock_parse_duration(cooldown, &out->cooldown))
		return error_set(err, ERR_INPUT, "'--cooldown' needs an age such as 12h or 7d, not '%s'", cooldown);
	struct reference reference;
	if ((out->push && !strstr(out->push, "{name}") &&
	     reference_parse(&reference, invocation->arena, out->push, err) < 0) ||
	    check_pattern("output", out->output, arguments->operands.len, err) < 0 ||
	    check_pattern("push", out->push, arguments->operands.len, err) < 0 ||
	    option_count(&out->history, arguments, "history", err) < 0 ||
	    gpu_requirement_parse(&out->required_gpus, option_value(arguments, "require-gpu"), err) < 0)
		return -1;
	return command_check_options(&out->check, invocation, err);
}

/* Names go through variables and stdin, so that the shell never parses them. */
static void run_failure_command(struct arena *arena, const char *command, const struct rebuild_result *result,
				const char *summary)
{
	struct pairs env = pairs_from_environ(arena);
	pairs_set(arena, &env, "ENVBUILD_MANIFEST", result->manifest);
	pairs_set(arena, &env, "ENVBUILD_NAME", result->name);
	pairs_set(arena, &env, "ENVBUILD_FAILED_BUILD", result->failed_build ?: "");
	struct process process = { .argv = STRLIST(arena, "/bin/sh", "-c", command),
				   .env = &env,
				   .input = span_of(summary),
				   .inherit_output = true };
	struct process_result ended;
	struct error err;
	if (process_run(&ended, arena, &process, &err) < 0)
		log_warning("%s", err.message);
	else if (ended.status != 0)
		log_warning("the --on-failure command %s", process_outcome(arena, &ended));
}

static int run(struct invocation *invocation, struct error *err)
{
	struct rebuild_options rebuild;
	if (command_rebuild_options(&rebuild, invocation, err) < 0)
		return -1;
	const char *on_failure = option_value(&invocation->arguments, "on-failure");
	bool markdown = option_given(&invocation->arguments, "markdown");
	json_t *results = json_keep(invocation->arena, json_array());
	int worst = 0;
	vec_each (manifest, &invocation->arguments.operands) {
		AUTO(arena) struct arena arena = ARENA_INIT;
		struct rebuild_result result;
		rebuild_manifest(&result, &arena, &invocation->settings, *manifest, &rebuild);
		json_array_append_new(results, rebuild_result_to_json(&result));
		const char *summary = (markdown ? rebuild_result_markdown : rebuild_result_text)(&arena, &result);
		if (!invocation->settings.json)
			print_text("%s", summary);
		fflush(stdout);
		if (result.outcome == REBUILD_FAILED && on_failure)
			run_failure_command(&arena, on_failure, &result, summary);
		worst = result.status > worst ? result.status : worst;
	}
	if (invocation->settings.json)
		json_print(json_keep(invocation->arena, json_pack("{s:O}", "results", results)));
	return worst;
}

const struct command command_rebuild = {
	.name = "rebuild",
	.usage = "MANIFEST...",
	.summary = "upgrade to new releases, and keep them only if the build verifies",
	.options = options,
	.min_operands = 1,
	.max_operands = -1,
	.cache_growth = CACHE_FILLED,
	.run = run,
};
