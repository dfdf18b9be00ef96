/* Kernels and NVIDIA's libraries on every GPU, each in a process of its own and compared with the CPU. */
#include "verify/live/checks.h"
#include "verify/live/failure.h"
#include "verify/live/frameworks.h"
#include "verify/live/mapped.h"

struct probe_test {
	const char *command; /* of the probe */
	const char *title;
	const char *library; /* NULL: the driver is enough */
};

static const struct probe_test kernel_trials[] = {
	{ "precompiled", "A precompiled kernel" },
	{ "ptx", "The driver's PTX compiler" },
	{ "cudart", "The CUDA runtime", "libcudart" },
	{ "nvrtc", "NVRTC", "libnvrtc" },
	{ 0 },
};

static const struct probe_test library_trials[] = {
	{ "cublas", "cuBLAS", "libcublas" },
	{ "cudnn", "cuDNN", "libcudnn" },
	{ "cufft", "cuFFT", "libcufft" },
	{ 0 },
};

static const struct probe_test *find_test(const struct probe_test *tests, const struct job *job)
{
	while (!str_is(tests->command, job->process.argv.items[1]))
		tests++;
	return tests;
}

static void plan_tests(struct live *live, struct jobs *jobs, const struct probe_test *tests)
{
	for (const struct probe_test *test = tests; test->command; test++) {
		const struct object *library = test->library ? live_find_library(live, test->library) : NULL;
		if (test->library && !library)
			continue;
		vec_each (gpu, &live->gpus) {
			struct job *job = jobs_add_probe(live, jobs, test->command, gpu);
			if (library)
				job_add_library(live, job, library);
		}
	}
}

static void judge_test(struct live *live, const struct probe_test *test, const struct job *job)
{
	const struct object *library = job->subject;
	struct finding finding = {
		.code = CODE_KERNEL_FAILED,
		.rule = RULE_FAILED_ON_GPU,
		.fix = "Try another GPU or host to tell a hardware fault from a broken library.",
	};
	if (library) {
		finding.file = library->path;
		finding.library = object_name(library);
		finding.package = library->owner ? library->owner->name : NULL;
		mapped_record_probe(live, test->library, job);
	}
	failure_add_steps(live, job, test->title, finding);
}

static json_t *test_to_json(const struct probe_test *test, const struct job *job)
{
	const struct object *library = job->subject;
	json_t *json = json_pack("{s:s, s:i, s:b}", "step", test->command, "gpu", job->gpu->index, "passed",
				 !job_failure(job));
	json_set_str(json, "file", library ? library->path : NULL);
	json_set_str(json, "version", json_get_str(job->facts, "version"));
	json_set_str(json, "note", json_get_str(job->facts, "note"));
	return json;
}

static int run_tests(struct verification *verification, const struct probe_test *tests, struct error *err)
{
	struct live *live = verification->live;
	if (live->no_gpu)
		return check_skip(verification, live->no_gpu);
	struct jobs jobs = { 0 };
	plan_tests(live, &jobs, tests);
	if (jobs.len == 0)
		return check_not_applicable(verification, verification->scope == SCOPE_HOST_ONLY ? "no target was given"
												 : "none is installed");
	if (jobs_run(live, &jobs, err) < 0)
		return -1;

	struct strlist covered = { 0 };
	json_t *steps = json_array();
	vec_each (job, &jobs) {
		const struct probe_test *test = find_test(tests, *job);
		const char *version = json_get_str((*job)->facts, "version");
		struct gpu gpu = (*job)->gpu->gpu;
		judge_test(live, test, *job);
		json_array_append_new(steps, test_to_json(test, *job));
		strlist_add_once(live->arena, &covered,
				 version ? arena_printf(live->arena, "%s %s", test->command, version) : test->command);
		report_mark_gpu(verification->report, gpu, false, true);
	}
	json_object_set_new(live_describe_check(live, strlist_join(live->arena, &covered, ", ")), "steps", steps);
	return 0;
}

static int run_kernels(struct verification *verification, struct error *err)
{
	return run_tests(verification, kernel_trials, err);
}

static int run_libraries(struct verification *verification, struct error *err)
{
	return run_tests(verification, library_trials, err);
}

static void plan_kernels(struct verification *verification, struct jobs *jobs)
{
	plan_tests(verification->live, jobs, kernel_trials);
}

static void plan_libraries(struct verification *verification, struct jobs *jobs)
{
	plan_tests(verification->live, jobs, library_trials);
}

const struct check check_kernels = { .name = "kernels",
				     .live = true,
				     .needs_gpu = true,
				     .quick = true,
				     .plan_early = plan_kernels,
				     .run = run_kernels };
const struct check check_cuda_libraries = { .name = "cuda-libraries",
					    .live = true,
					    .needs_gpu = true,
					    .quick = true,
					    .plan_early = plan_libraries,
					    .run = run_libraries };
