/* Each installed framework's everyday operations on every GPU, through verify/live/python/check_*.py. */
#include "verify/live/checks.h"
#include "verify/live/failure.h"
#include "verify/live/frameworks.h"
#include "verify/live/mapped.h"
#include "verify/report/judge.h"

static struct job *add_part(struct live *live, struct jobs *jobs, const struct installed_framework *framework,
			    const char *part)
{
	struct job *job = jobs_add_python(live, jobs, arena_printf(live->arena, "check_%s", framework->module));
	job->subject = framework;
	job_add_argument(live, job, "%s", part);
	return job;
}

/* One job, which forks its ranks. Across nodes NCCL has a check of its own, so these stay on this machine. */
static void plan_distributed(struct live *live, struct jobs *jobs, const struct installed_framework *framework)
{
	struct job *job = add_part(live, jobs, framework, "distributed");
	job->gpu = live->gpus.items;
	job_keep_nccl_local(live, job, live->gpus.len == 1);
	vec_each (gpu, &live->gpus)
		job_add_argument(live, job, "%d", gpu->index);
	if (live->gpus.len == 1 && !job->gpu->exclusive)
		job_add_argument(live, job, "%d", job->gpu->index);
}

static void plan_framework(struct live *live, struct jobs *jobs, const struct installed_framework *framework)
{
	const struct expectation *expectation = live->verification->expectation;
	/* An image that was built with `jit: false` is not meant to compile. The slowest part goes first. */
	bool compiles = strlist_has(&framework->known->checks, "compile") && (expectation->jit || !framework->expected);
	vec_each (gpu, &live->gpus)
		if (compiles && live_is_first_of_its_arch(live, gpu))
			job_confine_to_gpu(live, add_part(live, jobs, framework, "compile"), gpu);
	vec_each (gpu, &live->gpus)
		job_confine_to_gpu(live, add_part(live, jobs, framework, "operations"), gpu);
	if (strlist_has(&framework->known->checks, "distributed") && !live->nccl_failed)
		plan_distributed(live, jobs, framework);
}

static const char *part_of(const struct job *job)
{
	enum { PART_ARGUMENT = 3 }; /* python -m MODULE PART */
	return job->process.argv.items[PART_ARGUMENT];
}

static void judge_part(struct live *live, const struct job *job)
{
	const struct installed_framework *framework = job->subject;
	const struct expectation *expectation = live->verification->expectation;
	struct finding finding = {
		.code = str_is(part_of(job), "distributed") ? CODE_NCCL_FAILED : CODE_KERNEL_FAILED,
		.rule = RULE_FAILED_ON_GPU,
		.package = framework->distribution->name,
		.fix = "Run `ENVBUILD_DEBUG=1 envbuild-verify` in the environment to see its full output.",
	};
	if (str_is(part_of(job), "compile") && !expectation->jit)
		finding.rule = RULE_NOT_ASKED_FOR;
	failure_add_steps(live, job, framework->module, finding);
	mapped_record_framework(live, framework->module, job);

	if (json_get_bool(job->facts, "cpu-only") && framework->expected && expectation->cuda) {
		finding.code = CODE_NO_GPU_SUPPORT;
		finding.rule = RULE_ASKED_FOR;
		finding.message = arena_printf(live->arena, "This %s was built without CUDA.", framework->module);
		finding.fix = "Install its CUDA build.";
		judge_merge(live->verification->report, finding, "");
	}
}

/* Adds the framework's steps to `steps`, and returns "torch (matmul, conv)" or NULL if none passed. */
static const char *describe_framework(struct live *live, const struct installed_framework *framework,
				      const struct jobs *jobs, json_t *steps)
{
	struct strlist passed = { 0 };
	vec_each (job, jobs) {
		if ((*job)->subject != framework)
			continue;
		vec_each (step, &(*job)->steps) {
			if (str_is(step->name, "import") && step->status == STEP_PASSED)
				continue;
			json_t *entry =
				json_pack("{s:s, s:s, s:i, s:s}", "framework", framework->module, "step", step->name,
					  "gpu", (*job)->gpu->index, "status", step_status_name(step->status));
			json_set_str(entry, "reason", step->status == STEP_SKIPPED ? step->detail : NULL);
			json_array_append_new(steps, entry);
			if (step->status == STEP_PASSED)
				strlist_add_once(live->arena, &passed, step->name);
		}
	}
	if (passed.len == 0)
		return NULL;
	return arena_printf(live->arena, "%s (%s)", framework->module, strlist_join(live->arena, &passed, ", "));
}

static void describe(struct live *live, const struct installed_frameworks *frameworks, const struct jobs *jobs)
{
	struct strlist covered = { 0 };
	json_t *steps = json_array();
	vec_each (framework, frameworks) {
		const char *text = describe_framework(live, framework, jobs, steps);
		if (text)
			strlist_add(live->arena, &covered, text);
	}
	bool cpu_only = jobs->len > 0;
	vec_each (job, jobs)
		cpu_only &= json_get_bool((*job)->facts, "cpu-only");
	if (cpu_only)
		check_not_applicable(live->verification, "no framework here was built for CUDA");
	json_object_set_new(live_describe_check(live, strlist_join(live->arena, &covered, "; ")), "steps", steps);
}

static bool has_script(const struct live *live, const struct installed_framework *framework)
{
	return live_has_script(live, arena_printf(live->arena, "check_%s", framework->module));
}

static void plan_early(struct verification *verification, struct jobs *jobs)
{
	struct live *live = verification->live;
	struct installed_frameworks frameworks = frameworks_installed(verification);
	if (live->no_gpu || !verification->environment->python || !live_has_usable_python(live))
		return;
	vec_each (framework, &frameworks)
		if (has_script(live, framework))
			plan_framework(live, jobs, framework);
}

static int run(struct verification *verification, struct error *err)
{
	struct live *live = verification->live;
	struct installed_frameworks frameworks = frameworks_installed(live->verification);
	if (frameworks.len == 0 || !verification->environment->python)
		return check_not_applicable(verification, "no framework is installed");
	if (live->no_gpu)
		return check_skip(verification, live->no_gpu);
	if (!live_has_usable_python(live))
		return check_skip(verification, LIVE_PYTHON_TOO_OLD);

	struct jobs jobs = { 0 };
	vec_each (framework, &frameworks) {
		if (strlist_has(&live->failed_imports, framework->module)) {
			check_skip(verification, arena_printf(live->arena, "%s cannot be imported", framework->module));
			continue;
		}
		if (!has_script(live, framework)) {
			check_skip(verification,
				   arena_printf(live->arena, "envbuild has no check script for %s", framework->module));
			continue;
		}
		plan_framework(live, &jobs, framework);
	}
	if (jobs_run(live, &jobs, err) < 0)
		return -1;
	vec_each (job, &jobs)
		judge_part(live, *job);
	describe(live, &frameworks, &jobs);
	return 0;
}

const struct check check_framework = {
	.name = "framework", .live = true, .needs_gpu = true, .plan_early = plan_early, .run = run
};
