#include "cli/shared/command.h"
#include "cli/shared/outputs.h"
#include "common/byte_size.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/text.h"
#include "verify/overrides.h"
#include "workflows/fix/manifest/manifest.h"
#include "workflows/fix/scratch.h"
#include "workflows/fix/summary.h"
#include "workflows/fix/target/target.h"
#include <stdio.h>

enum { DEFAULT_TRIES = 40, DEFAULT_SECONDS = 30 * 60 };
#define DEFAULT_DOWNLOAD 20000000000

static const struct option_spec options[] = {
	{ "apply", 0, NULL, "make the change, instead of only printing it" },
	{ "max-tries", 0, "N", "try at most this many changes (default: 40)" },
	{ "max-time", 0, "DURATION", "start no try after this long (default: 30m)" },
	{ "max-download", 0, "SIZE", "download at most this much for the tries (default: 20GB)" },
	{ "import", 0, "MODULE", "one more module that must import (repeatable)" },
	{ "lock", 0, "FILE", "a manifest's lock (default: beside the manifest)" },
	{ "gpu", 0, "NAME", "a GPU to check a folder for (repeatable)" },
	{ "driver", 0, "VERSION", "the oldest host driver to check a folder for" },
	{ "env", 0, "K=V", "check a folder with this variable set (repeatable)" },
	{ "offline", 0, NULL, "use only the cache, never the network" },
	VERIFY_OPTIONS,
	{ 0 },
};

static int read_budget(struct fix_budget *out, const struct arguments *arguments, struct error *err)
{
	const char *time = option_value(arguments, "max-time"), *size = option_value(arguments, "max-download");
	*out = (struct fix_budget){ DEFAULT_TRIES, DEFAULT_SECONDS, DEFAULT_DOWNLOAD };
	if (time && !clock_parse_duration(time, &out->max_seconds))
		return error_set(err, ERR_INPUT, "'--max-time' needs a duration such as 90s, 10m or 2h, not '%s'",
				 time);
	if (size && !byte_size_parse(size, &out->max_download))
		return error_set(err, ERR_INPUT, "'--max-download' needs a size such as 500MB or 50GB, not '%s'", size);
	return option_count(&out->max_tries, arguments, "max-tries", err);
}

/* What the flags and the command after "--" add. */
static int read_expectation(struct expectation *expectation, const struct invocation *invocation, struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	if (arguments->command.len && option_given(arguments, "static"))
		return error_set(err, ERR_INPUT, "'--static' runs nothing, so it takes no command");
	if (arguments->command.len)
		strlist_add(invocation->arena, &expectation->commands,
			    text_join_words(invocation->arena, &arguments->command));
	return expectation_read_options(expectation, invocation->arena, arguments, err);
}

static int open_manifest(struct fixable **out, const struct invocation *invocation, const char *path,
			 const struct check_options *check, struct error *err)
{
	static const char *const folder_options[] = { "gpu", "driver", "env" };
	struct arena *arena = invocation->arena;
	const char *locked = lock_manifest_beside(arena, path), *lock = option_value(&invocation->arguments, "lock");
	if (locked) {
		error_set(err, ERR_INPUT, "'%s' is a lock, not a manifest", path);
		return error_hint(err, "name '%s'", locked);
	}
	for (size_t i = 0; i < ARRAY_SIZE(folder_options); i++)
		if (option_given(&invocation->arguments, folder_options[i]))
			return error_set(err, ERR_INPUT, "'--%s' is for a folder; a manifest has a key for it",
					 folder_options[i]);
	struct expectation more = { 0 };
	if (read_expectation(&more, invocation, err) < 0 ||
	    fixable_open_manifest(out, arena, &invocation->settings, path,
				  &(struct manifest_fix_options){ lock, *check, more.imports, more.commands }, err) < 0)
		return -1;
	struct strlist inputs = inputs_of_manifest(arena, (*out)->builder->manifest);
	return refuse_file_over_input(lock, &inputs, err);
}

static int open_target(struct fixable **out, const struct invocation *invocation, const char *name,
		       const struct check_options *check, struct error *err)
{
	struct arena *arena = invocation->arena;
	struct target *target = arena_new(arena, struct target);
	if (option_given(&invocation->arguments, "lock"))
		return error_set(err, ERR_INPUT, "'--lock' is for a manifest, and '%s' is none", name);
	if (target_open(target, arena, &invocation->settings, name, err) < 0 ||
	    read_expectation(&target->expectation, invocation, err) < 0 ||
	    option_pairs(&target->location.env, arena, &invocation->arguments, "env", err) < 0)
		return -1;
	return fixable_open_target(out, arena, &invocation->settings, target, name, check, err);
}

/* A text file, unless it is a script; a folder, a Python or an image is a target. */
static bool is_manifest(const char *name)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span bytes, text;
	struct error ignored;
	if (!dir_exists(name) && (str_ends(name, ".yaml") || str_ends(name, ".yml")))
		return true;
	return file_is_regular(name) && file_map(&bytes, &scratch, name, &ignored) == 0 && !span_starts(bytes, "#!") &&
	       text_decode(&text, &scratch, span_slice(bytes, 0, BUFSIZ), &ignored) == 0;
}

static int finish(const struct invocation *invocation, struct trials *trials, const struct cure *cure,
		  struct error *err)
{
	AUTO(buf) struct buf text = BUF_INIT;
	AUTO(json) json_t *json = json_object();
	const struct trial *best = cure->best;
	bool as_json = invocation->settings.json,
	     applying = best != cure->first && option_given(&invocation->arguments, "apply");
	cure_describe(&text, json, cure, trials);
	if (!as_json)
		fwrite(buf_str(&text), 1, text.len, stdout);
	fflush(stdout);
	int status =
		applying ? trials->fixable->methods->apply(trials->fixable, &best->changes, &best->outcome, err) : 0;
	json_object_set_new(json, "applied", json_boolean(applying && status >= 0));
	if (as_json)
		json_print(json);
	else if (!status)
		print_line("%s", cure_verdict(invocation->arena, cure, applying));
	if (status || cure_leaves_errors(cure))
		return status ?: EXIT_VERIFICATION_FAILED;
	enum gpu_requirement required_gpus;
	if (gpu_requirement_parse(&required_gpus, option_value(&invocation->arguments, "require-gpu"), err) < 0)
		return -1;
	return verify_outcome(&best->outcome.report, required_gpus, err);
}

static int run(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const char *name = invocation->arguments.operands.items[0];
	struct trials trials = { arena };
	struct check_options *check = arena_new(arena, struct check_options);
	struct cure cure;
	if (command_check_options(check, invocation, err) < 0 ||
	    read_budget(&trials.budget, &invocation->arguments, err) < 0 ||
	    (is_manifest(name) ? open_manifest : open_target)(&trials.fixable, invocation, name, check, err) < 0 ||
	    fix_make_scratch(&trials.scratch, arena, trials.fixable, err) < 0 || cure_find(&cure, &trials, err) < 0)
		return -1;
	return finish(invocation, &trials, &cure, err);
}

const struct command command_fix = {
	.name = "fix",
	.usage = "MANIFEST|TARGET [-- COMMAND]",
	.summary = "find a change that removes the errors, by trying it",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.takes_command = true,
	.cache_growth = CACHE_FILLED_BY_TRIES,
	.run = run,
};
