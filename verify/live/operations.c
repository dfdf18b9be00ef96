/* Runs the `operation` of each installed package's recipe, once on each kind of GPU. */
#include "common/python/recipes.h"
#include "verify/checks/compilers/users.h"
#include "verify/live/checks.h"
#include "verify/live/failure.h"
#include "verify/model/roots.h"

static const char *const load_faults[] = { "invalid device function", "undefined symbol",
					   "cannot open shared object file", NULL };
static const char *const cpu_builds[] = { "Not compiled with CUDA support", "CPU-only version", NULL };
static const char *const compile_faults[] = { "Error building extension", "Ninja build failed", NULL };
static const char *const refusals[] = {
	"NotImplementedError",
	"only support",
	"Only support",
	"not support",
	"nsupported",
	"not compiled with CUDA enabled",
	NULL,
};

struct operations {
	struct live *live;
	struct strlist passed, skipped, failed;
	json_t *steps;
};

static const char *operation_of(const struct distribution *package)
{
	return package->site ? recipe_value(package->name, package->version, "operation") : NULL;
}

static void record(struct operations *operations, const struct distribution *package, const struct live_gpu *gpu,
		   enum step_status status, const char *reason)
{
	struct arena *arena = operations->live->arena;
	json_t *entry = json_pack("{s:i, s:s}", "gpu", gpu->index, "status", step_status_name(status));
	json_set_str(entry, "package", package->name);
	json_set_str(entry, "reason", reason);
	json_array_append_new(operations->steps, entry);
	if (status == STEP_SKIPPED)
		strlist_add_once(arena, &operations->skipped, arena_printf(arena, "%s: %s", package->name, reason));
	else
		strlist_add_once(arena, status == STEP_PASSED ? &operations->passed : &operations->failed,
				 package->name);
}

static bool cannot_be_imported(const struct live *live, const struct distribution *package)
{
	vec_each (finding, &live->verification->report->findings)
		if (finding->severity == SEVERITY_ERROR && str_is(finding->package, package->name) &&
		    (str_is(finding->check, check_imports.name) ||
		     strlist_has(&finding->confirmed_by, check_imports.name)))
			return true;
	return false;
}

static void plan(struct operations *operations, struct jobs *jobs, const struct distribution *package,
		 const struct live_gpu *gpu)
{
	struct live *live = operations->live;
	const char *obstacle = cannot_be_imported(live, package) ? "it cannot be imported"
			       : !recipe_supports_gpu(package->name, package->version, gpu->gpu.sm)
				       ? arena_printf(live->arena, "it does not support sm_%d", gpu->gpu.sm)
				       : NULL;
	if (obstacle) {
		record(operations, package, gpu, STEP_SKIPPED, obstacle);
		return;
	}
	struct job *job = jobs_add_python(live, jobs, "run_operation");
	job->subject = package;
	job->process.time_limit = live_time_limit(live, LIVE_PACKAGE_SECONDS);
	job_add_argument(live, job, "%s", operation_of(package));
	job_add_argument(live, job, "%d", gpu->gpu.sm);
	job_confine_to_gpu(live, job, gpu);
}

/* Whether the failure is certainly the environment's or the host's, and not that of our call. Sets the code. */
static bool is_fault(const struct live *live, struct finding *finding, const struct step *step)
{
	if (failure_recognise(live, finding, step->detail))
		return true;
	if (str_contains_any(step->detail, compile_faults))
		finding->code = CODE_JIT_TOOLCHAIN;
	else if (str_contains_any(step->detail, cpu_builds))
		finding->code = CODE_NO_GPU_SUPPORT;
	else
		return step->cut_short || failure_is_kernel_fault(step->detail) ||
		       str_contains_any(step->detail, load_faults);
	return true;
}

/* Returns RULE_NONE where the operation does not apply, so that its failure says nothing about the package. */
static enum rule rule_for(const struct live *live, struct finding *finding, const struct job *job,
			  const struct step *step)
{
	const char *failure = json_get_str(job->facts, "failure");
	if (str_is(failure, "wrong-result"))
		return RULE_FAILED_ON_GPU;
	if (job->result.timed_out) {
		finding->fix = "Allow it more time with --time-limit.";
		return RULE_MAY_BE_LOAD;
	}
	if (!is_fault(live, finding, step))
		return str_is(failure, "wrong-call") || str_contains_any(step->detail, refusals)
			       ? RULE_NONE
			       : RULE_TEST_MAY_NOT_FIT;
	if (finding->code == CODE_JIT_TOOLCHAIN && !live->verification->expectation->jit)
		return RULE_NOT_ASKED_FOR;
	return root_kind_of(live->verification, job->subject) == ROOT_NONE ? RULE_OPTIONAL_PART : RULE_FAILED_ON_GPU;
}

static void judge(struct operations *operations, const struct job *job)
{
	struct live *live = operations->live;
	const struct distribution *package = job->subject;
	const struct step *step = job_failure(job);
	if (!step) {
		step = job->steps.items;
		record(operations, package, job->gpu, step->status, str_unless_empty(step->detail));
		return;
	}
	struct finding finding = {
		.code = CODE_KERNEL_FAILED,
		.package = package->name,
		.fix = "Run `ENVBUILD_DEBUG=1 envbuild-verify` in the environment to see its full output.",
	};
	finding.rule = rule_for(live, &finding, job, step);
	if (finding.rule == RULE_NONE) {
		record(operations, package, job->gpu, STEP_SKIPPED,
		       arena_printf(live->arena, "the operation does not fit this release or GPU (%.*s)",
				    (int)strcspn(step->detail, "\n"), step->detail));
		return;
	}
	failure_add_steps(live, job, package->name, finding);
	record(operations, package, job->gpu, STEP_FAILED, NULL);
}

/* A failure that is only a warning must not read as passed either. */
static void describe(struct operations *operations)
{
	struct live *live = operations->live;
	vec_each (name, &operations->failed)
		strlist_add(live->arena, &operations->skipped, arena_printf(live->arena, "%s: it failed", *name));
	const char *passed = strlist_join(live->arena, &operations->passed, ", ");
	if (operations->skipped.len > 0)
		check_skip(live->verification,
			   arena_printf(live->arena, "%s%s%s", strlist_join(live->arena, &operations->skipped, "; "),
					*passed ? "; passed: " : "", passed));
	json_object_set(live_describe_check(live, passed), "steps", operations->steps);
}

static struct distributions packages_with_operations(const struct live *live)
{
	struct distributions packages = { 0 };
	vec_each (package, &live->verification->environment->distributions)
		if (operation_of(package))
			vec_push(live->arena, &packages, package);
	return packages;
}

static struct operations plan_all(struct live *live, struct jobs *jobs, const struct distributions *packages)
{
	struct operations operations = { live, .steps = json_keep(live->arena, json_array()) };
	vec_each (package, packages)
		vec_each (gpu, &live->gpus)
			if (live_is_first_of_its_arch(live, gpu))
				plan(&operations, jobs, *package, gpu);
	return operations;
}

/* Not where `jit` runs a package's own builder: an operation may use what that compiles, and would hide its faults. */
static void plan_early(struct verification *verification, struct jobs *jobs)
{
	struct live *live = verification->live;
	struct compiler_users users = compiler_users_find(verification);
	vec_each (user, &users)
		if (user->test)
			return;
	struct distributions packages = packages_with_operations(live);
	if (verification->environment->python && live_has_usable_python(live))
		plan_all(live, jobs, &packages);
}

static int run(struct verification *verification, struct error *err)
{
	struct live *live = verification->live;
	struct distributions packages = packages_with_operations(live);
	if (packages.len == 0 || !verification->environment->python)
		return check_not_applicable(verification, "no package has an operation in its recipe");
	if (live->no_gpu)
		return check_skip(verification, live->no_gpu);
	if (!live_has_usable_python(live))
		return check_skip(verification, LIVE_PYTHON_TOO_OLD);

	struct jobs jobs = { 0 };
	struct operations operations = plan_all(live, &jobs, &packages);
	if (jobs_run(live, &jobs, err) < 0)
		return -1;
	vec_each (job, &jobs)
		judge(&operations, *job);
	describe(&operations);
	return 0;
}

/* It does not count for --require-gpu: an operation that does not fit a release is not a fault of the host. */
const struct check check_operations = { .name = "operations", .live = true, .plan_early = plan_early, .run = run };
