#include "workflows/bisect/bisect.h"

#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "workflows/build/build.h"
#include "workflows/capture/capture.h"

struct bisect_search {
	struct arena *arena;
	const struct settings *settings;
	const struct builder *builder;
	const struct bisect_options *options;
	const char *output;
	struct steps steps;
	struct report good_report;
	struct bisection *result;
	struct error *err;
};

/* Whether the good build has an error about the same thing, in whatever detail. */
static bool was_there_before(const struct bisect_search *search, const struct finding *finding)
{
	vec_each (earlier, &search->good_report.findings)
		if (earlier->severity == SEVERITY_ERROR && earlier->code == finding->code &&
		    str_is(earlier->package, finding->package) && earlier->sm == finding->sm)
			return true;
	return false;
}

static bool judge_report(const struct bisect_search *search, const struct report *report)
{
	struct findings errors = { 0 };
	vec_each (finding, &report->findings)
		if (finding->severity == SEVERITY_ERROR && !was_there_before(search, finding))
			vec_push(search->arena, &errors, *finding);
	if (errors.len)
		search->result->findings = errors;
	return errors.len;
}

static int judge_command(bool *bad, const struct bisect_search *search)
{
	struct recorded_command command = { search->options->command };
	struct target target;
	if (target_open(&target, search->arena, search->settings, search->output, search->err) < 0 ||
	    recorded_command_run(&command, search->arena, search->settings, &target, search->options->check.time_limit,
				 search->err) < 0)
		return -1;
	*bad = command.status != 0;
	if (*bad)
		search->result->command = command;
	return 0;
}

/* Builds the lock that lies `count` steps from the good one. */
static int try_steps(bool *bad, struct bisect_search *search, size_t count)
{
	bool by_command = search->options->command.len;
	struct lock lock = steps_apply(search->arena, &search->steps, count);
	struct build_options build = {
		.output = search->output, .no_verify = by_command, .is_try = true, .check = search->options->check
	};
	struct report report;
	if (build_from_lock(&report, search->arena, search->settings, search->builder, &lock, &build, search->err) < 0)
		return error_wrap(search->err, "building after %zu of %zu steps", count, search->steps.groups.len);
	if (!count)
		search->good_report = report;
	if (!by_command)
		*bad = judge_report(search, &report);
	else if (judge_command(bad, search) < 0)
		return -1;
	log_info("build %d, after %zu of %zu steps: %s", ++search->result->builds, count, search->steps.groups.len,
		 *bad ? "bad" : "good");
	return 0;
}

static int check_endpoints(struct bisect_search *search)
{
	bool bad;
	if (try_steps(&bad, search, 0) < 0)
		return -1;
	if (bad) {
		enum { SHOWN_OUTPUT = 600 };
		const struct recorded_command *command = &search->result->command;
		size_t len = strlen(command->output);
		error_format_lines(search->err, ERR_INPUT,
				   "the command also fails with the --good lock, with status %d:\n%s", command->status,
				   command->output + (len > SHOWN_OUTPUT ? len - SHOWN_OUTPUT : 0));
		return -1;
	}
	if (try_steps(&bad, search, search->steps.groups.len) < 0)
		return -1;
	if (bad)
		return 0;
	if (search->options->command.len)
		return error_set(search->err, ERR_INPUT, "the command also succeeds with the --bad lock");
	error_format(search->err, ERR_INPUT,
		     "verification finds no error with the --bad lock that the --good one lacks");
	return error_hint(search->err, "after '--', give a command that shows the failure");
}

static int open_work_dir(struct bisect_search *search)
{
	const char *dir;
	if (store_make_scratch(&dir, search->arena, search->builder->store, search->err) < 0)
		return -1;
	search->output = path_join(search->arena, dir, "build");
	return 0;
}

int bisect_locks(struct bisection *out, struct arena *arena, const struct settings *settings,
		 const struct builder *builder, const struct lock *good, const struct lock *bad,
		 const struct bisect_options *options, struct error *err)
{
	*out = (struct bisection){ 0 };
	struct bisect_search search = { arena, settings, builder, options, .result = out, .err = err };
	if (good->platform != bad->platform)
		return error_set(err, ERR_INPUT, "the locks are for different platforms");
	if ((options->command.len && runner_available(err) < 0) ||
	    steps_plan(&search.steps, arena, builder, good, bad, err) < 0)
		return -1;
	vec_each (group, &search.steps.groups)
		out->change_count += group->len;
	if (!out->change_count)
		return error_set(err, ERR_INPUT, "the two locks hold the same packages");
	log_info("%zu packages differ, in %zu steps", out->change_count, search.steps.groups.len);
	if (open_work_dir(&search) < 0 || check_endpoints(&search) < 0)
		return -1;

	size_t last_good = 0, first_bad = search.steps.groups.len;
	while (first_bad - last_good > 1) {
		size_t middle = last_good + (first_bad - last_good) / 2;
		bool is_bad;
		if (try_steps(&is_bad, &search, middle) < 0)
			return -1;
		*(is_bad ? &first_bad : &last_good) = middle;
	}
	out->culprit = search.steps.groups.items[last_good];
	return 0;
}
