#include "workflows/match/match.h"
#include "builder/manifest/spelling.h"
#include "cli/shared/command.h"
#include "common/dotted.h"
#include "common/log.h"

#define CAVEAT "Matching symbols do not prove that a release works: confirm with a build."

static const struct option_spec options[] = {
	{ "with", 0, "NAME", "the package to test, perhaps with a range such as 'torch>=2.4' (default: torch)" },
	{ "python", 0, "X.Y", "the Python that the wheels are for (default: taken from the file, else 3.11)" },
	{ "cuda", 0, "X.Y", "test the builds for this CUDA (default: those on PyPI)" },
	{ "platform", 0, "NAME", "linux/amd64 or linux/arm64 (default: taken from the file, else this machine's)" },
	{ "offline", 0, NULL, "use only the cache, never the network" },
	{ 0 },
};

static int read_question(struct match_question *out, const struct invocation *invocation, struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *cuda = option_value(arguments, "cuda"), *platform = option_value(arguments, "platform");
	*out = (struct match_question){
		.subject = arguments->operands.items[0],
		.with = option_value(arguments, "with") ?: "torch",
		.python = option_value(arguments, "python"),
		.cuda = cuda ? spelled_cuda(invocation->arena, cuda) : NULL,
		.platform = platform ? platform_find(platform) : NULL,
	};
	if (out->python && (!dotted_valid(out->python) || dotted_part_count(out->python) < 2))
		return error_set(err, ERR_INPUT, "'--python' needs a version such as 3.12, not '%s'", out->python);
	if (cuda && !out->cuda)
		return error_set(err, ERR_INPUT, "'--cuda' needs a version such as 12.8, not '%s'", cuda);
	if (platform && !out->platform)
		return error_set(err, ERR_INPUT, "'--platform' is linux/amd64 or linux/arm64, not '%s'", platform);
	return 0;
}

static void print_json(struct arena *arena, const struct match_answer *answer)
{
	json_t *candidates = json_array();
	vec_each (fit, &answer->candidates) {
		json_t *entry = json_pack("{s:o, s:b, s:o}", "version", json_text(fit->wheel->version.text), "fits",
					  fit->fits, "missing", json_from_strlist(&fit->missing));
		json_set_str(entry, "reason", fit->reason);
		json_set_str(entry, "cuda", cuda_text(fit->cuda));
		json_set_str(entry, "file", fit->wheel->file);
		json_array_append_new(candidates, entry);
	}
	json_print(
		json_keep(arena, json_pack("{s:o, s:s, s:s, s:s, s:o, s:s}", "subject", json_text(answer->subject),
					   "with", answer->project, "python", match_python(arena, answer), "platform",
					   answer->target.platform->name, "candidates", candidates, "note", CAVEAT)));
}

static const char *describe_fit(struct arena *arena, const struct fit *fit)
{
	if (!fit->fits)
		return arena_printf(arena, "%s (%zu missing)", fit->reason, fit->missing.len);
	return fit->supplied ? arena_printf(arena, "has all %zu symbols", fit->supplied)
			     : "nothing is imported from it";
}

static void print_table(struct arena *arena, const struct match_answer *answer)
{
	struct strlist fitting = { 0 };
	bool imports_any = false;
	print_text("%-24s %-5s %s\n", answer->project, "fits", "why");
	vec_each (fit, &answer->candidates) {
		const char *version = fit->wheel->version.text;
		print_line("%-24s %-5s %s",
			   fit->cuda ? arena_printf(arena, "%-7s CUDA %s", version, fit->cuda->text) : version,
			   fit->fits ? "yes" : "no", describe_fit(arena, fit));
		if (fit->fits)
			strlist_add(arena, &fitting, version);
		imports_any |= fit->supplied || !fit->fits;
	}
	const char *python = match_python(arena, answer);
	if (!imports_any)
		print_text("\n%s imports nothing from %s, so its symbols rule out no release.\n", answer->subject,
			   answer->project);
	else if (fitting.len)
		print_text("\nOn Python %s, %s fits %s %s.\n" CAVEAT "\n", python, answer->subject, answer->project,
			   strlist_join(arena, &fitting, ", "));
	else
		print_text("\nOn Python %s, %s fits none of these. Try another --python or --cuda, or rebuild it.\n",
			   python, answer->subject);
}

static int run(struct invocation *invocation, struct error *err)
{
	struct match_question question;
	struct match_answer answer;
	if (read_question(&question, invocation, err) < 0 ||
	    match_find(&answer, invocation->arena, &invocation->settings, &question, err) < 0)
		return -1;
	(invocation->settings.json ? print_json : print_table)(invocation->arena, &answer);
	return 0;
}

const struct command command_match = {
	.name = "match",
	.usage = "SUBJECT",
	.summary = "find the releases of a package that fit a wheel, a requirement or a .so",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.cache_growth = CACHE_FILLED,
	.run = run,
};
