/* The manifest's `verify.run`, one after another, since they are the user's and may depend on their order. */
#include "verify/diagnosis/absent.h"
#include "verify/diagnosis/remedy.h"
#include "verify/live/checks.h"
#include "verify/live/failure.h"
#include "verify/live/traceback.h"

enum { COMMAND_SECONDS = 600 };

/* The one in "libfoo.so.1: cannot open shared object file", or NULL. */
static const char *missing_library(struct arena *arena, const char *text)
{
	const char *end = strstr(text, ": cannot open shared object file"), *start = end;
	while (start && start > text && !strchr(" \n/'\"", start[-1]))
		start--;
	return start != end ? arena_span(arena, (struct span){ start, end - start }) : NULL;
}

/* Adds what the output tells to the finding. Returns its remedies in words, or NULL. */
static const char *diagnose(struct finding *finding, struct live *live, const char *log)
{
	const struct environment *environment = live->verification->environment;
	bool raised = traceback_read_log(finding, live, log);
	finding->library = missing_library(live->arena, raised ? finding->exception : log_tail(live->arena, log));
	const char *system =
		finding->library ? library_system_package_for(live->arena, finding->library, environment->glibc) : NULL;
	struct strlist packages = STRLIST(live->arena, system);
	if (system)
		return remedy_install_system(finding, environment, &packages);
	return finding->module && !finding->attribute && !finding->provider ? absent_module_remedy(finding, environment)
									    : NULL;
}

static int run_command(struct strlist *need_gpu, struct live *live, const char *command, struct error *err)
{
	struct jobs jobs = { 0 };
	struct job *job = jobs_add(live, &jobs, STRLIST(live->arena, "/bin/sh", "-c", command));
	job->plain_step = "command";
	job->process.time_limit = live_time_limit(live, COMMAND_SECONDS);
	if (jobs_run(live, &jobs, err) < 0)
		return -1;

	const struct step *failure = job_failure(job);
	if (!failure)
		return 0;
	if (live->no_gpu && failure_needs_gpu(job->log)) {
		strlist_add(live->arena, need_gpu, command);
		return check_skip(live->verification, live->no_gpu);
	}
	struct finding finding = {
		.code = CODE_COMMAND_FAILED,
		.rule = RULE_ASKED_FOR,
		.message = arena_printf(live->arena, "`%s` failed: %s", command, failure->detail),
		.fix = job->result.timed_out ? "Allow it more time with --time-limit."
					     : "Run it with `envbuild run` to see all of its output.",
	};
	const char *clause = job->result.timed_out ? NULL : diagnose(&finding, live, job->log);
	if (clause)
		finding.fix = remedy_sentence(live->arena, "%s", clause);
	report_add(live->verification->report, finding);
	return 0;
}

static int run(struct verification *verification, struct error *err)
{
	if (verification->expectation->commands.len == 0)
		return check_not_applicable(verification, "the manifest has no verify.run");
	struct strlist need_gpu = { 0 };
	vec_each (command, &verification->expectation->commands)
		if (run_command(&need_gpu, verification->live, *command, err) < 0)
			return -1;
	if (need_gpu.len)
		json_set_strlist(live_describe_check(verification->live, NULL), "need-a-gpu", &need_gpu);
	return 0;
}

const struct check check_commands = { .name = "commands", .live = true, .alone = true, .run = run };
