/* Compiles one small kernel for each target GPU with each compiler that would do so at run time. Needs no GPU. */
#include "common/file.h"
#include "common/python/recipes.h"
#include "verify/checks/compilers/toolchain.h"
#include "verify/diagnosis/advice.h"
#include "verify/diagnosis/remedy.h"
#include "verify/live/checks.h"
#include "verify/live/failure.h"
#include "verify/live/frameworks.h"
#include "verify/model/roots.h"
#include "verify/report/judge.h"

enum { OLDEST_TRITON_SM = 70 };

enum tool { TOOL_TRITON, TOOL_LAUNCHER, TOOL_NVRTC, TOOL_EXTENSION, TOOL_ROW };

/* One compiler, and the GPUs that it has yet to compile for. Its process has a step for each, in this order. */
struct jit_compilation {
	enum tool tool;
	const char *title, *package, *file;
	const char *script, *argument;
	const struct object *library; /* for the probe, instead of a script */
	enum rule rule;
	struct gpus gpus;
	struct job *job;
};

struct jit {
	struct live *live;
	struct gpus gpus;
	VEC(struct jit_compilation) compilations;
	struct strlist compiled, failed, skipped;
	json_t *steps;
};

static struct gpus gpus_to_compile_for(const struct live *live)
{
	struct gpus gpus = live->verification->expectation->gpus;
	if (gpus.len == 0) {
		gpus = (struct gpus){ 0 };
		vec_each (gpu, &live->gpus)
			vec_push(live->arena, &gpus, gpu->gpu);
	}
	return gpus_distinct(live->arena, &gpus);
}

/* Returns whether a script can use the module. */
static bool can_import(struct jit *jit, const char *module)
{
	struct live *live = jit->live;
	const char *reason = !live->verification->environment->python ? "the packages have no Python"
			     : !live_has_usable_python(live)	      ? LIVE_PYTHON_TOO_OLD
			     : strlist_has(&live->failed_imports, module)
				     ? arena_printf(live->arena, "%s cannot be imported", module)
				     : NULL;
	if (reason)
		strlist_add_once(live->arena, &jit->skipped, reason);
	return !reason;
}

static void plan_triton(struct jit *jit, const struct distribution *package)
{
	struct live *live = jit->live;
	if (!can_import(jit, "triton"))
		return;
	struct jit_compilation triton = { TOOL_TRITON, "Triton", package->name, .script = "compile_triton",
					  .rule = jit_rule(live->verification) };
	struct jit_compilation launcher = triton;
	vec_each (gpu, &jit->gpus)
		if (gpu->sm >= OLDEST_TRITON_SM)
			vec_push(live->arena, &triton.gpus, *gpu);
	launcher.tool = TOOL_LAUNCHER;
	launcher.argument = "launcher";
	vec_push(live->arena, &launcher.gpus, (struct gpu){ 0 });
	vec_push(live->arena, &jit->compilations, triton);
	vec_push(live->arena, &jit->compilations, launcher);
}

static void plan_nvrtc(struct jit *jit)
{
	struct live *live = jit->live;
	const struct object *library = live_find_library(live, "libnvrtc");
	if (!library)
		return;
	struct jit_compilation nvrtc = { TOOL_NVRTC,
					 "NVRTC",
					 library->owner ? library->owner->name : NULL,
					 library->path,
					 .library = library,
					 .rule = jit_rule(live->verification) };
	nvrtc.gpus = jit->gpus;
	vec_push(live->arena, &jit->compilations, nvrtc);
}

static bool is_known_to_fail(const struct report *report, const char *nvcc, enum rule rule)
{
	vec_each (finding, &report->findings)
		if (finding->code == CODE_JIT_TOOLCHAIN && finding->severity <= rule_severity(rule) &&
		    (str_is(finding->file, nvcc) || strlist_has(&finding->confirmed_by, check_nvcc.name)))
			return true;
	return false;
}

/* This costs another import of torch, so it is left out where it can show nothing new. */
static void plan_extension(struct jit *jit, const struct compiler_user *user)
{
	struct live *live = jit->live;
	const struct environment *environment = live->verification->environment;
	const char *nvcc = nvcc_in_cuda_home(environment);
	enum rule rule = nvcc_rule(live->verification, user);
	if (!torch_cuda_release(environment) || !file_is_regular(nvcc) ||
	    is_known_to_fail(live->verification->report, nvcc, rule))
		return;
	/* A toolkit that only happens to be on the host. */
	if (!user && !live_owns_nvcc(live, nvcc) && !pairs_get(&environment->env, "CUDA_HOME"))
		return;
	struct jit_compilation extension = {
		TOOL_EXTENSION,	  "torch.utils.cpp_extension", "torch", nvcc, "compile_extension", .rule = rule,
		.gpus = jit->gpus
	};
	if (can_import(jit, "torch"))
		vec_push(live->arena, &jit->compilations, extension);
}

static void plan_row(struct jit *jit, const struct compiler_user *user)
{
	struct verification *verification = jit->live->verification;
	const struct distribution *package = user->package;
	struct jit_compilation row = { TOOL_ROW,
				       package->name,
				       package->name,
				       .script = "compiling",
				       .argument = user->test,
				       .rule = user->essential ? RULE_ROOT_CORE : RULE_NOT_ASKED_FOR };
	if (compiler_is_nvcc(user->compiler)) {
		/* The check `compilers` has reported an nvcc that is missing or broken. */
		const char *nvcc = nvcc_on_path(verification->environment);
		if (!nvcc || is_known_to_fail(verification->report, nvcc, row.rule))
			return;
		if (!user->essential && verification->expectation->jit)
			row.rule =
				root_kind_of(verification, package) == ROOT_NONE ? RULE_OPTIONAL_PART : RULE_ASKED_FOR;
	}
	vec_each (gpu, &jit->gpus)
		if (recipe_supports_gpu(package->name, package->version, gpu->sm))
			vec_push(verification->arena, &row.gpus, *gpu);
	if ((row.gpus.len || !jit->gpus.len) && can_import(jit, package->name))
		vec_push(verification->arena, &jit->compilations, row);
}

/* The slowest go first. */
static void plan(struct jit *jit)
{
	struct compiler_users users = compiler_users_find(jit->live->verification);
	const struct distribution *triton = NULL;
	plan_extension(jit, compiler_users_of_nvcc(&users, true));
	vec_each (user, &users) {
		if (user->test)
			plan_row(jit, user);
		if (!triton && str_is(user->compiler, "triton"))
			triton = user->package;
	}
	if (triton)
		plan_triton(jit, triton);
	plan_nvrtc(jit);
}

static struct job *add_job(struct live *live, struct jobs *jobs, const struct jit_compilation *compilation)
{
	struct job *job = compilation->library ? jobs_add_probe(live, jobs, "nvrtc-compile", NULL)
					       : jobs_add_python(live, jobs, compilation->script);
	if (compilation->library)
		job_add_library(live, job, compilation->library);
	if (compilation->tool == TOOL_ROW)
		job->process.time_limit = live_time_limit(live, LIVE_PACKAGE_SECONDS);
	if (compilation->argument)
		job_add_argument(live, job, "%s", compilation->argument);
	vec_each (gpu, &compilation->gpus)
		job_add_argument(live, job, "%d", gpu->sm);
	return job;
}

static bool is_same_compiler(const struct finding *earlier, const struct finding *finding)
{
	if (finding->file)
		return str_is(earlier->file, finding->file);
	return !earlier->file && str_is(earlier->package, finding->package);
}

/* judge_merge would merge any two compiler faults. Here several compilers are tried, and one must not hide another. */
static struct finding *find_cause(struct report *report, const struct finding *finding, int sm)
{
	vec_each (earlier, &report->findings) {
		if (earlier->sm && earlier->sm != sm)
			continue;
		if ((earlier->code == CODE_JIT_TOOLCHAIN || earlier->code == CODE_JIT_UNSUPPORTED_GPU) &&
		    is_same_compiler(earlier, finding))
			return earlier;
		/* The static check has attributed it to a toolkit that does not support the GPU. */
		if (earlier->code == CODE_NO_KERNEL_IMAGE && strlist_has(&earlier->confirmed_by, "compilers"))
			return earlier;
		bool same_package = finding->package && str_is(earlier->package, finding->package);
		if (earlier->severity <= rule_severity(finding->rule) && code_class(earlier->code) != CLASS_OTHER &&
		    (finding_names_file(earlier, finding->file) ||
		     (earlier->code == CODE_DAMAGED_PACKAGE && same_package)))
			return earlier;
	}
	return NULL;
}

/* No other ptxas helps where Triton's own LLVM does not know the GPU. torch pins its Triton. */
static void advise_newer_triton(struct finding *finding, const struct environment *environment)
{
	const char *package = environment_distribution(environment, "torch") ? "torch" : finding->package;
	finding->remedies.len = 0;
	finding->fix = arena_printf(environment->arena,
				    "Use a Triton that supports this GPU, since another ptxas is not enough: %s.",
				    remedy_upgrade(finding, environment, package));
}

static void report_failure(struct live *live, const struct jit_compilation *compilation, const struct step *step,
			   struct gpu gpu)
{
	struct report *report = live->verification->report;
	const struct environment *environment = live->verification->environment;
	const struct job *job = compilation->job;
	bool timed_out = step->cut_short && job->result.timed_out;
	struct finding finding = {
		.code = CODE_JIT_TOOLCHAIN,
		.rule = timed_out ? RULE_MAY_BE_LOAD : compilation->rule,
		.package = compilation->package,
		.file = compilation->file,
		.message =
			arena_printf(live->arena, "%s cannot compile %s: %s", compilation->title,
				     gpu.sm ? arena_printf(live->arena, "a kernel for %s", gpu_label(live->arena, gpu))
					    : "its C code",
				     step->detail),
		.fix = timed_out ? "Allow it more time with --time-limit."
				 : "Run `ENVBUILD_DEBUG=1 envbuild-verify` in the environment to see its full output.",
	};
	if (compilation->tool == TOOL_TRITON)
		finding.file = triton_ptxas_in_use(environment, environment_distribution(environment, finding.package),
						   gpu.sm);

	/* Not the whole log: it has the other GPUs' failures too. */
	struct finding known = finding;
	if (failure_recognise(live, &known, step->detail) &&
	    (known.code == CODE_JIT_TOOLCHAIN || known.code == CODE_JIT_UNSUPPORTED_GPU))
		finding = known;
	bool unknown_to_llvm = compilation->tool == TOOL_TRITON && step->cut_short &&
			       strstr(job->log, "is not a recognized processor");
	if (unknown_to_llvm)
		finding.code = CODE_JIT_UNSUPPORTED_GPU;
	if (finding.code == CODE_JIT_UNSUPPORTED_GPU)
		finding.sm = gpu.sm;

	struct finding *cause = failure_find_missing_file(live, step->detail) ?: find_cause(report, &finding, gpu.sm);
	cause = cause ?: report_add(report, finding);
	if (rule_severity(finding.rule) < cause->severity)
		finding_set_rule(cause, finding.rule);
	if (unknown_to_llvm && cause->code == CODE_JIT_UNSUPPORTED_GPU)
		advise_newer_triton(cause, environment);
	judge_confirm(report, cause);
}

static void record_step(struct jit *jit, const struct jit_compilation *compilation, struct step step, struct gpu gpu)
{
	struct live *live = jit->live;
	if (step.status == STEP_FAILED && live->no_gpu && failure_needs_gpu(step.detail))
		step = (struct step){ .status = STEP_SKIPPED, .detail = "it needs a GPU to compile" };
	const char *target = gpu.sm ? arena_printf(live->arena, "sm_%d", gpu.sm) : "the host";
	json_t *entry = json_pack("{s:s, s:s}", "for", target, "status", step_status_name(step.status));
	json_set_str(entry, "compiler", compilation->title);
	json_set_str(entry, "file", compilation->file);
	json_set_str(entry, "reason", step.status == STEP_SKIPPED ? step.detail : NULL);
	json_array_append_new(jit->steps, entry);

	if (step.status == STEP_SKIPPED)
		strlist_add_once(live->arena, &jit->skipped,
				 arena_printf(live->arena, "%s: %s", compilation->title, step.detail));
	else if (step.status == STEP_PASSED && gpu.sm)
		strlist_add_once(live->arena, &jit->compiled, compilation->title);
	if (step.status != STEP_FAILED)
		return;
	strlist_add(live->arena, &jit->failed, arena_printf(live->arena, "%s for %s", compilation->title, target));
	report_failure(live, compilation, &step, gpu);
}

/* A compiler may end its process on a GPU that it does not know. The next round has the GPUs after that one. */
static int run_round(struct jit *jit, bool *any, struct error *err)
{
	struct jobs jobs = { 0 };
	vec_each (compilation, &jit->compilations)
		compilation->job = compilation->gpus.len > 0 ? add_job(jit->live, &jobs, compilation) : NULL;
	*any = jobs.len > 0;
	if (*any && jobs_run(jit->live, &jobs, err) < 0)
		return -1;
	vec_each (compilation, &jit->compilations) {
		struct gpus left = { 0 };
		for (size_t i = 0; compilation->job && i < compilation->gpus.len; i++) {
			if (i < compilation->job->steps.len)
				record_step(jit, compilation, compilation->job->steps.items[i],
					    compilation->gpus.items[i]);
			else
				vec_push(jit->live->arena, &left, compilation->gpus.items[i]);
		}
		compilation->gpus = left;
	}
	return 0;
}

static void describe(const struct jit *jit)
{
	struct live *live = jit->live;
	const char *failed = arena_printf(live->arena, "failed: %s", strlist_join(live->arena, &jit->failed, ", "));
	const char *summary = strlist_join(live->arena, &jit->compiled, ", ");
	if (jit->skipped.len > 0)
		check_skip(live->verification, strlist_join(live->arena, &jit->skipped, "; "));
	else if (jit->compiled.len == 0 && jit->failed.len > 0)
		check_skip(live->verification, failed);
	else if (jit->failed.len > 0)
		summary = arena_printf(live->arena, "%s; %s", summary, failed);
	json_object_set(live_describe_check(live, summary), "steps", jit->steps);
}

/* A package's own builder may take every core and gigabytes of memory. */
static void plan_early(struct verification *verification, struct jobs *jobs)
{
	struct live *live = verification->live;
	struct jit jit = { live, gpus_to_compile_for(live) };
	plan(&jit);
	vec_each (compilation, &jit.compilations)
		if (compilation->tool != TOOL_ROW && compilation->gpus.len > 0 && jit.gpus.len > 0)
			add_job(live, jobs, compilation);
}

static int run(struct verification *verification, struct error *err)
{
	struct live *live = verification->live;
	struct jit jit = { live, gpus_to_compile_for(live), .steps = json_keep(live->arena, json_array()) };
	plan(&jit);
	if (jit.compilations.len == 0 && jit.skipped.len == 0)
		return check_not_applicable(verification, "no run-time compiler to try");
	if (jit.gpus.len == 0)
		return check_skip(verification, NO_TARGET_GPU);
	for (bool any = true; any;)
		if (run_round(&jit, &any, err) < 0)
			return -1;
	describe(&jit);
	return 0;
}

const struct check check_jit = { .name = "jit", .live = true, .plan_early = plan_early, .run = run };
