/* Whether this host can run the environment. A fault here is the host's, and the image may be fine. */
#include "common/dotted.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/wording.h"
#include "verify/live/checks.h"
#include "verify/live/failure.h"
#include "verify/live/frameworks.h"
#include "verify/live/health.h"
#include "verify/live/placement.h"
#include "verify/report/judge.h"
#include <sys/resource.h>
#include <sys/statvfs.h>

enum {
	CUDA_STUB_LIBRARY = 34,
	CUDA_NO_DEVICE = 100,
	CUDA_SYSTEM_NOT_READY = 802,
	CUDA_DRIVER_MISMATCH = 803,
	CUDA_COMPAT_NOT_SUPPORTED = 804,
	CUDA_UNKNOWN = 999,
};

/* NCCL's manual advises 1 GB, which `--shm-size=1g` and 1000 MB both meet. */
#define ENOUGH_SHARED_MEMORY 1000000000ULL

static void add_host_problem(struct live *live, enum rule rule, const char *message, const char *fix)
{
	report_add(live->verification->report,
		   (struct finding){ .code = CODE_HOST_PROBLEM, .rule = rule, .message = message, .fix = fix });
}

static const char *driver_fix(int code)
{
	switch (code) {
	case CUDA_SYSTEM_NOT_READY:
		return "Start nvidia-fabricmanager on the host, in the driver's own version.";
	case CUDA_DRIVER_MISMATCH:
	case CUDA_COMPAT_NOT_SUPPORTED:
		return "Reboot if the driver was just upgraded, and keep any cuda-compat folder off the loader's path.";
	default:
		return "Check that `nvidia-smi` works on the host, and that /dev/nvidia-uvm exists and is passed in.";
	}
}

static void explain_unusable_driver(struct live *live, const struct job *job)
{
	const struct step *failure = job_failure(job);
	const char *file = json_get_str(job->facts, "file");
	bool has_devices = file_exists("/dev/nvidiactl") || file_exists("/dev/dxg");
	bool absent = !file && strstr(failure->detail, "libcuda.so.1: cannot open");

	live->no_gpu = "no GPU";
	if (failure->code == CUDA_NO_DEVICE || (!has_devices && (absent || failure->code == CUDA_UNKNOWN)))
		return;
	live->no_gpu = "the GPU driver cannot be used";
	if (failure->code == CUDA_STUB_LIBRARY) {
		struct finding stub = {
			.code = CODE_STUB_LIBRARY,
			.rule = RULE_EVERY_PROGRAM,
			.file = file,
			.library = "libcuda.so.1",
			.message = "The libcuda.so.1 that loads is the toolkit's stub, which is only for linking.",
			.fix = arena_printf(live->arena, "Remove %s from the library search path.",
					    path_dir(live->arena, file ?: "the stub")),
		};
		judge_merge(live->verification->report, stub, "");
	} else if (absent) {
		add_host_problem(
			live, RULE_HOST_UNFIT, "The GPU's devices are here, but not the driver's libcuda.so.1.",
			"Start the container with `--gpus all`, and NVIDIA_DRIVER_CAPABILITIES=compute,utility.");
	} else {
		add_host_problem(live, RULE_HOST_UNFIT,
				 arena_printf(live->arena, "The GPU driver (%s) does not start: %s",
					      file ?: "libcuda.so.1", failure->detail),
				 driver_fix(failure->code));
	}
}

static void read_gpus(struct live *live, const struct job *job)
{
	const json_t *event;
	size_t index;
	json_array_foreach (job->events, index, event) {
		if (!json_object_get(event, "device"))
			continue;
		vec_push(live->arena, &live->gpus,
			 (struct live_gpu){
				 .index = (int)json_get_int(event, "device"),
				 .gpu = { json_get_str(event, "name"), (int)json_get_int(event, "sm") },
				 .uuid = json_get_str(event, "uuid"),
				 .memory = json_get_int(event, "memory"),
				 .exclusive = json_get_bool(event, "exclusive"),
			 });
	}
	live->no_gpu = live->gpus.len ? NULL : "no GPU";
}

/* The manifest's, else the major version in cudart's soname. */
static const char *needed_cuda(const struct live *live)
{
	if (live->verification->expectation->cuda)
		return live->verification->expectation->cuda;
	const struct object *cudart = live_find_library(live, "libcudart");
	const char *version = cudart ? strstr(object_name(cudart), ".so.") : NULL;
	return version ? version + strlen(".so.") : NULL;
}

static void check_driver_version(struct live *live, const char *driver, const char *driver_cuda)
{
	const char *needed = needed_cuda(live), *oldest = live->verification->expectation->driver;
	if (needed && dotted_part(driver_cuda, 0) < dotted_part(needed, 0)) {
		const char *minimum = cuda_minimum_driver(needed);
		add_host_problem(
			live, RULE_HOST_UNFIT,
			arena_printf(
				live->arena,
				"This host's driver (%s) supports CUDA up to %s, and the environment needs CUDA %d.",
				driver ?: "version unknown", driver_cuda, dotted_part(needed, 0)),
			arena_printf(live->arena, "Upgrade the driver%s%s, or build with `cuda: %s`.",
				     minimum ? " to at least " : "", minimum ?: "", driver_cuda));
		live->gpus.len = 0;
		live->no_gpu = "the host's driver is too old";
	} else if (driver && oldest && !driver_at_least(driver, oldest)) {
		add_host_problem(
			live, RULE_HOST_LIMIT,
			arena_printf(live->arena,
				     "This host's driver is %s, and the environment was checked for %s and later.",
				     driver, oldest),
			"Upgrade the driver, or lower `driver` in the manifest.");
	}
}

/* Whether it is worth trying: a target must work, whatever the tables say. */
static bool suits_environment(struct live *live, const struct live_gpu *gpu)
{
	const char *cuda = live->verification->expectation->cuda, *last_cuda = capability_of(gpu->gpu.sm).last_cuda;
	if (!cuda || live_is_target(live, gpu->gpu.sm) || !last_cuda || dotted_compare(cuda, last_cuda) <= 0 ||
	    dotted_within(cuda, last_cuda))
		return true;
	report_add(
		live->verification->report,
		(struct finding){
			.code = CODE_NO_KERNEL_IMAGE,
			.rule = RULE_NOT_A_TARGET,
			.sm = gpu->gpu.sm,
			.message = arena_printf(live->arena, "%s is not a target GPU, and CUDA %s does not run on it.",
						live_gpu_label(live, gpu), cuda),
		});
	return false;
}

static json_t *describe_gpu(const struct live_gpu *gpu)
{
	json_t *entry = gpu_to_json(gpu->gpu);
	json_object_set_new(entry, "index", json_integer(gpu->index));
	json_set_str(entry, "uuid", gpu->uuid);
	json_object_set_new(entry, "memory-bytes", json_integer((json_int_t)gpu->memory));
	return entry;
}

/* Returns whether the GPU works. */
static bool judge_gpu_test(struct live *live, const struct job *job)
{
	const struct step *failure = job_failure(job);
	bool measuring = failure && str_is(failure->name, "speed");
	/* A crash there may be NVML's, which programs do not need. The GPU's own faults come as a status or a hang. */
	if (!failure || (measuring && failure->cut_short && !job->result.timed_out))
		return true;
	failure_add_steps(
		live, job, measuring ? "The speed test" : "The driver",
		(struct finding){
			.code = CODE_HOST_PROBLEM,
			.rule = measuring ? RULE_HOST_FAULTY : RULE_HOST_UNFIT,
			.fix = measuring ? "Look for Xid errors in the host's `dmesg`, and run `dcgmi diag -r 3`."
					 : driver_fix(CUDA_UNKNOWN) });
	return false;
}

/* Keeps the GPUs that work. Returns words on their health in `summary`. */
static int test_gpus(const char **summary, struct live *live, json_t *details, struct error *err)
{
	struct jobs jobs = { 0 };
	const struct job *readings = health_add_job(live, &jobs);
	vec_each (gpu, &live->gpus)
		if (suits_environment(live, gpu))
			jobs_add_probe(live, &jobs, "memory", gpu);
	if (jobs_run(live, &jobs, err) < 0)
		return -1;

	struct live_gpus sound = { 0 };
	json_t *usable = json_array(), *unusable = json_keep(live->arena, json_array());
	vec_each (job, &jobs) {
		if (*job == readings)
			continue;
		json_t *entry = describe_gpu((*job)->gpu);
		health_describe_gpu(live, entry, readings, *job);
		bool works = judge_gpu_test(live, *job);
		json_array_append_new(works ? usable : unusable, entry);
		if (!works)
			continue;
		struct live_gpu gpu = *(*job)->gpu;
		gpu.idle = json_is_false(json_object_get((*job)->facts, "in-use"));
		vec_push(live->arena, &sound, gpu);
	}
	json_object_set_new(details, "gpus", usable);
	if (json_array_size(unusable))
		json_object_set(details, "unusable-gpus", unusable);
	*summary = health_judge(live, details, readings);
	live->gpus = sound;
	live->no_gpu = sound.len ? NULL : "no GPU here can be used";
	return 0;
}

static void check_shared_memory(struct live *live, json_t *details)
{
	struct statvfs shm;
	bool usable = statvfs("/dev/shm", &shm) == 0 && access("/dev/shm", W_OK) == 0;
	uint64_t available = usable ? (uint64_t)shm.f_bavail * shm.f_frsize : 0;
	json_object_set_new(details, "shm-bytes", json_integer((json_int_t)available));
	if (available >= ENOUGH_SHARED_MEMORY || (usable && shm.f_blocks == 0 /* unlimited */))
		return;
	add_host_problem(
		live, RULE_HOST_LIMIT,
		arena_printf(live->arena, "/dev/shm %s; NCCL and data loaders need 1 GB.",
			     usable ? arena_printf(live->arena, "has %s free", format_size(live->arena, available))
				    : "cannot be written"),
		"Use `docker run --shm-size=1g`, or mount an emptyDir with `medium: Memory` there.");
}

static void check_locked_memory(struct live *live, json_t *details)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY) {
		json_set_str(details, "memlock", "unlimited");
		return;
	}
	const char *size = format_size(live->arena, limit.rlim_cur);
	json_set_str(details, "memlock", size);
	/* Only RDMA counts against this limit. */
	if (dir_exists("/dev/infiniband") || str_is(live->verification->expectation->transport, "ib"))
		add_host_problem(
			live, RULE_HOST_LIMIT,
			arena_printf(live->arena, "Locked memory is limited to %s, and InfiniBand needs more.", size),
			"Use `ulimit -l unlimited` or `docker run --ulimit memlock=-1`.");
}

static int check_gpus(struct live *live, const json_t *facts, struct error *err)
{
	const char *driver = json_get_str(facts, "driver"), *cuda = json_get_str(facts, "cuda"), *health;
	json_t *details = live_describe_check(live, NULL);
	json_set_str(details, "driver", driver);
	json_set_str(details, "cuda", cuda);
	json_set_str(details, "libcuda", json_get_str(facts, "file"));
	if (test_gpus(&health, live, details, err) < 0)
		return -1;
	if (live->no_gpu)
		return 0;
	live_describe_check(live, arena_printf(live->arena, "%s, driver %s for CUDA %s; %s",
					       wording_count(live->arena, live->gpus.len, "GPU"),
					       driver ?: "of unknown version", cuda, health));
	check_shared_memory(live, details);
	check_locked_memory(live, details);
	return 0;
}

static int run(struct verification *verification, struct error *err)
{
	if (live_open(verification, err) < 0)
		return -1;
	struct live *live = verification->live;
	struct jobs jobs = { 0 };
	struct job *survey = jobs_add_probe(live, &jobs, "devices", NULL);
	if (jobs_run(live, &jobs, err) < 0)
		return -1;

	if (json_array_size(survey->events) == 0)
		live->no_gpu =
			arena_printf(live->arena, "the GPU probe, which needs glibc 2.28, does not start here: %s",
				     job_failure(survey)->detail);
	else if (job_failure(survey))
		explain_unusable_driver(live, survey);
	else
		read_gpus(live, survey);
	if (live->gpus.len)
		check_driver_version(live, json_get_str(survey->facts, "driver"), json_get_str(survey->facts, "cuda"));

	if (placement_assign_gpus(live, err) < 0 || (live->gpus.len && check_gpus(live, survey->facts, err) < 0))
		return -1;
	return live->no_gpu ? check_skip(verification, live->no_gpu) : 0;
}

const struct check check_host = {
	.name = "host", .live = true, .needs_gpu = true, .quick = true, .alone = true, .run = run
};
