#include "verify/verify.h"
#include "common/clock.h"
#include "common/log.h"
#include "verify/live/bytecode.h"
#include "verify/live/early.h"
#include "verify/model/model.h"
#include "verify/report/judge.h"

/* Every check, in the order in which they run. Each is a `const struct check check_NAME`. */
#define CHECKS(ROW) \
	ROW(installed_files) /* first, since a damaged file is the cause of what the others would find in it */ \
	/* What the loader would do. */ \
	ROW(libraries) \
	ROW(symbols) \
	ROW(python_abi) \
	ROW(stub_libraries) \
	ROW(import_order) \
	/* Whether the parts belong together, and suit the GPUs. */ \
	ROW(file_conflicts) \
	ROW(library_families) \
	ROW(versions) \
	ROW(requirements) \
	ROW(gpu_support) \
	ROW(gpu_coverage) \
	ROW(driver) \
	ROW(compilers) \
	ROW(device_link) \
	ROW(fabric) \
	/* Live. */ \
	ROW(host) \
	ROW(nccl) /* while the verifiers of all nodes are still in step */ \
	ROW(imports) \
	ROW(kernels) \
	ROW(cuda_libraries) \
	ROW(nvcc) \
	ROW(jit) \
	ROW(device_code) \
	ROW(framework) \
	ROW(operations) \
	ROW(loaded_libraries) \
	ROW(commands)

#define DECLARE(name) extern const struct check check_##name;
#define ADDRESS(name) &check_##name,

CHECKS(DECLARE)
static const struct check *const checks[] = { CHECKS(ADDRESS) };

static int run_check(struct verification *verification, const struct check *check, struct error *err)
{
	struct report *report = verification->report;
	double start = clock_seconds();
	report_set_check(report, check->name, CHECK_PASSED, NULL);
	report->running_check = check->name;
	report->running_basis = check->live ? BASIS_OBSERVED : BASIS_PROVEN;
	int status = check->run(verification, err);
	report->running_check = NULL;
	report->running_basis = BASIS_NONE;
	if (status < 0)
		return error_wrap(err, "in the check '%s'", check->name);

	const struct check_result *result = report_find_check(report, check->name);
	report_set_check(report, check->name, result->status, result->reason)->seconds = clock_seconds() - start;
	log_debug("checked %s", check->name);
	return 0;
}

/* Not one that was left out, as where only the live checks were asked for. */
static bool is_repeated(const struct report *report, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (str_is(checks[i]->name, name))
			return !checks[i]->live && !checks[i]->once && report_find_check(report, name);
	return false;
}

/* Observations override the model, so the static checks run again. A finding that a live check has confirmed stays. */
static int repeat_static_checks(struct verification *verification, struct error *err)
{
	struct report *report = verification->report;
	struct findings before = report->findings;
	report->findings = (struct findings){ 0 };
	vec_each (finding, &before)
		if (!is_repeated(report, finding->check))
			vec_push(report->arena, &report->findings, *finding);
	verification->model = NULL;
	verification->device_objects = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (is_repeated(report, checks[i]->name) && run_check(verification, checks[i], err) < 0)
			return -1;
	report_conclude(report, verification->expectation);
	vec_each (finding, &before) {
		if (is_repeated(report, finding->check) && finding->basis == BASIS_OBSERVED) {
			struct finding *kept = judge_merge(report, *finding, "");
			kept->basis = BASIS_OBSERVED;
			kept->confirmed_by = finding->confirmed_by;
		}
	}
	return 0;
}

static int observe_and_run(struct verification *verification, const struct check *check, struct error *err)
{
	double start = clock_seconds();
	if (check->observe && (check->observe(verification, err) < 0 ||
			       (verification->observation && repeat_static_checks(verification, err) < 0)))
		return error_wrap(err, "in the check '%s'", check->name);
	double seconds = clock_seconds() - start;
	if (run_check(verification, check, err) < 0)
		return -1;
	const struct check_result *result = report_find_check(verification->report, check->name);
	report_set_check(verification->report, check->name, result->status, result->reason)->seconds += seconds;
	return 0;
}

static void list_roots(struct verification *verification)
{
	struct report *report = verification->report;
	report->roots = (struct strlist){ 0 };
	vec_each (root, &model_get(verification)->roots)
		strlist_add_once(report->arena, &report->roots, root->name);
	strlist_sort(&report->roots);
}

/* The last check's jobs go first, since the nearest checks will soon start their own. */
static void start_early_jobs(struct verification *verification, size_t running)
{
	struct jobs jobs = { 0 };
	int at_once = early_room(verification->live);
	if (at_once == 0)
		return;
	bytecode_plan(verification->live, &jobs, at_once);
	for (size_t i = ARRAY_SIZE(checks) - 1; i > running; i--)
		if (checks[i]->plan_early)
			checks[i]->plan_early(verification, &jobs);
	early_start(verification->live, &jobs, at_once);
}

static void prepare_live_check(struct verification *verification, size_t index)
{
	if (!verification->live || verification->scope != SCOPE_ALL)
		return;
	if (checks[index]->alone)
		early_stop(verification->live);
	else if (index > 0 && checks[index - 1]->alone)
		start_early_jobs(verification, index);
}

static int run_checks(struct verification *verification, bool live, struct error *err)
{
	vec_each (gpu, &verification->expectation->gpus)
		report_mark_gpu(verification->report, *gpu, true, false);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		if (checks[i]->live != live)
			continue;
		prepare_live_check(verification, i);
		if (verification->scope != SCOPE_ALL && !checks[i]->quick)
			report_set_check(verification->report, checks[i]->name, CHECK_SKIPPED, VERIFY_QUICK_REASON);
		else if (observe_and_run(verification, checks[i], err) < 0)
			return -1;
	}
	if (verification->scope == SCOPE_ALL)
		list_roots(verification);
	report_conclude(verification->report, verification->expectation);
	return 0;
}

int verify_static(struct verification *verification, struct error *err)
{
	return run_checks(verification, false, err);
}

int verify_live(struct verification *verification, struct error *err)
{
	return run_checks(verification, true, err);
}

static void skip_checks(struct report *report, bool live, const char *reason)
{
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (checks[i]->live == live)
			report_set_check(report, checks[i]->name, CHECK_SKIPPED, reason);
}

void verify_skip_static(struct report *report, const char *reason)
{
	skip_checks(report, false, reason);
}

void verify_skip_live(struct report *report, const char *reason)
{
	skip_checks(report, true, reason);
}

int gpu_requirement_parse(enum gpu_requirement *out, const char *text, struct error *err)
{
	if (text && *text && !str_is(text, "targets"))
		return error_set(err, ERR_INPUT, "--require-gpu takes no value or 'targets', not '%s'", text);
	*out = !text ? GPU_OPTIONAL : *text ? GPU_ALL_TARGETS : GPU_ANY;
	return 0;
}

static int require_gpu_checks(const struct report *report, bool quick, struct error *err)
{
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		if (!checks[i]->needs_gpu || (quick && !checks[i]->quick))
			continue;
		const struct check_result *result = report_find_check(report, checks[i]->name);
		if (!result || result->status == CHECK_SKIPPED)
			return error_set(err, ERR_HOST, "a GPU was required, but the check '%s' did not run: %s",
					 checks[i]->name,
					 result && result->reason ? result->reason : "it was left out");
	}
	vec_each (gpu, &report->gpus)
		if (gpu->live)
			return 0;
	return error_set(err, ERR_HOST, "a GPU was required, but nothing ran on one");
}

static int require_all_targets(const struct report *report, struct error *err)
{
	vec_each (gpu, &report->gpus)
		if (gpu->target && !gpu->live)
			return error_set(err, ERR_HOST, "every target GPU was required, but nothing ran on %s",
					 gpu_label(report->arena, gpu->gpu));
	return 0;
}

int verify_outcome(const struct report *report, enum gpu_requirement required_gpus, struct error *err)
{
	/* A broken environment fails on any host, with or without a GPU. */
	if (report_verdict(report) == VERDICT_FAIL)
		return EXIT_VERIFICATION_FAILED;
	if (required_gpus != GPU_OPTIONAL && require_gpu_checks(report, false, err) < 0)
		return -1;
	return required_gpus == GPU_ALL_TARGETS ? require_all_targets(report, err) : 0;
}

/* Our own kernel fails without any of the environment's files. */
static bool is_the_hosts_fault(const struct finding *finding)
{
	return finding->code == CODE_HOST_PROBLEM || (finding->code == CODE_KERNEL_FAILED && !finding->file);
}

int verify_quick_outcome(const struct report *report, enum gpu_requirement required_gpus, struct error *err)
{
	vec_each (finding, &report->findings)
		if (finding->severity == SEVERITY_ERROR && is_the_hosts_fault(finding))
			return error_set(err, ERR_HOST, "%s is unfit: %.*s", finding->node ?: "this host",
					 (int)strcspn(finding->message, "\n"), finding->message);
	if (report_verdict(report) == VERDICT_FAIL)
		return EXIT_VERIFICATION_FAILED;
	if (require_gpu_checks(report, true, err) < 0)
		return -1;
	return required_gpus == GPU_ALL_TARGETS ? require_all_targets(report, err) : 0;
}

int verify_validate_quick(const struct arguments *arguments, struct error *err)
{
	static const char *const needs_more[] = { "static",    "hashes",    "import",	"min-busbw",
						  "transport", "gpudirect", "max-size", "fabric" };
	for (size_t i = 0; i < ARRAY_SIZE(needs_more); i++)
		if (option_given(arguments, "quick") && option_given(arguments, needs_more[i]))
			return error_set(err, ERR_INPUT, "'--%s' is for checks that '--quick' leaves out",
					 needs_more[i]);
	return 0;
}
