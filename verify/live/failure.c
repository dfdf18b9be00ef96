#include "verify/live/failure.h"

enum cause_kind { CAUSE_ANY_GPU, CAUSE_THIS_GPU, CAUSE_COMPILER };

struct cause {
	const char *code;
	enum cause_kind kind;
	const char *fix;
	const char *signs[10];
};

static const struct cause causes[] = {
	{ "no-kernel-image",
	  CAUSE_THIS_GPU,
	  "Install a build that has code for this GPU, or rebuild it with this GPU's architecture.",
	  { "no kernel image is available", "CUBLAS_STATUS_ARCH_MISMATCH", "CUDNN_STATUS_ARCH_MISMATCH",
	    "NOT_SUPPORTED_ARCH_MISMATCH", "feature absent from the device" } },
	{ "ptx-too-new",
	  CAUSE_THIS_GPU,
	  "Upgrade the host's driver, or use a build with a cubin for this GPU.",
	  { "compiled with an unsupported toolchain", "Unsupported .version" } },
	{ "jit-unsupported-gpu",
	  CAUSE_THIS_GPU,
	  "Use a CUDA release whose compiler knows this GPU; `envbuild gpus` lists them.",
	  { "is not defined for option 'gpu-name'", "Unsupported gpu architecture",
	    "invalid value for --gpu-architecture" } },
	{ "stub-library",
	  CAUSE_ANY_GPU,
	  "Take the toolkit's stubs folder off LD_LIBRARY_PATH.",
	  { "is a stub library" } },
	{ "jit-toolchain",
	  CAUSE_COMPILER,
	  "Set `jit: true` in the manifest, or install g++ and Python's headers.",
	  { "Failed to find C compiler", "No working C++ compiler", "Python.h: No such file", "cannot execute 'cc1",
	    "gcc: No such file", "Failed to preprocess host compiler", "No such file or directory: 'gcc'",
	    "No such file or directory: 'cc'" } },
	{ "jit-toolchain",
	  CAUSE_COMPILER,
	  "Install the CUDA toolkit's headers and libdevice (`toolkit: [nvcc]`), and point CUDA_HOME at them.",
	  { "Failed to find CUDA headers", "libdevice not found", "Can't find libdevice", "cannot open source file",
	    "cuda_runtime.h: No such file", "cannot find -lcuda" } },
	{ "device-link",
	  CAUSE_ANY_GPU,
	  "Use a static library that keeps every architecture of this GPU's major version.",
	  { "Undefined reference to '" } },
	{ "host-problem",
	  CAUSE_ANY_GPU,
	  "Free the GPU's memory; `nvidia-smi` shows who holds it.",
	  { "out of memory", "CUBLAS_STATUS_ALLOC_FAILED", "busy or unavailable" } },
	{ "host-problem",
	  CAUSE_ANY_GPU,
	  "Take this GPU out of service, and look for Xid errors in the host's `dmesg`.",
	  { "uncorrectable ECC error", "uncorrectable NVLink error" } },
	{ "host-problem", CAUSE_ANY_GPU, "Upgrade the host's driver.", { "driver version is insufficient" } },
};

static const struct cause *find_cause(const char *evidence)
{
	for (const struct cause *cause = causes; cause < causes + ARRAY_SIZE(causes); cause++)
		if (str_contains_any(evidence, cause->signs))
			return cause;
	return NULL;
}

bool failure_is_for_want_of_gpu(const char *evidence)
{
	static const char *const signs[] = {
		"libcuda.so.1: cannot open",
		"libcuda.so: cannot open",
		"libnvidia-ml.so.1: cannot open",
		"libnvcuvid.so.1: cannot open",
		"libnvidia-encode.so.1: cannot open",
		"Found no NVIDIA driver",
		"No CUDA GPUs are available",
		"no CUDA-capable device",
		"CUDA_ERROR_NO_DEVICE",
		"driver version is insufficient",
		"NVML Shared Library Not Found",
		"0 active drivers",
		"Unknown backend: 'gpu'",
		"Unable to initialize backend 'cuda'",
		NULL,
	};
	return str_contains_any(evidence, signs);
}

bool failure_is_a_second_copy(const char *evidence)
{
	static const char *const signs[] = { "ALREADY_EXISTS: Op with name",  "Only a single TORCH_LIBRARY",
					     "multiple times. Each overload", "is already registered",
					     "for gs already registered",     NULL };
	return str_contains_any(evidence, signs);
}

bool failure_recognise(const struct live *live, struct finding *finding, const char *evidence)
{
	const struct cause *cause = find_cause(evidence);
	if (!cause)
		return false;
	finding->code = cause->code;
	finding->fix = cause->fix;
	if (cause->kind == CAUSE_THIS_GPU && finding->sm && !live_is_target(live, finding->sm))
		finding->severity = SEVERITY_NOTE;
	if (cause->kind == CAUSE_COMPILER)
		finding->sm = 0;
	if (str_is(cause->code, "host-problem"))
		finding->package = finding->file = finding->library = NULL;
	return true;
}

bool finding_is_about_loading(const struct finding *finding)
{
	static const char *const codes[] = { "missing-library", "undefined-symbol", "symbol-version",
					     "loader-refuses" };
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		if (str_is(finding->code, codes[i]))
			return true;
	return false;
}

static bool evidence_quotes(const struct finding *earlier, const char *evidence)
{
	vec_each (symbol, &earlier->symbols)
		if (strstr(evidence, *symbol))
			return true;
	vec_each (file, &earlier->files)
		if (strstr(evidence, *file))
			return true;
	bool library_is_the_fault =
		str_is(earlier->code, "missing-library") || str_is(earlier->code, "mixed-libraries");
	return (earlier->file && strstr(evidence, earlier->file)) ||
	       (library_is_the_fault && earlier->library && strstr(evidence, earlier->library));
}

static bool agree_or_unknown(const char *a, const char *b)
{
	return !a || !b || str_is(a, b);
}

/* The codes for what was seen say nothing of a cause, so two of them are two findings. */
static bool names_same_cause(const struct finding *earlier, const struct finding *finding)
{
	if (!str_is(earlier->code, finding->code) || str_ends(finding->code, "-failed") ||
	    str_is(finding->code, "host-problem"))
		return str_is(earlier->code, finding->code) && str_is(earlier->message, finding->message);
	if (earlier->sm && finding->sm && earlier->sm != finding->sm)
		return false;
	if (str_starts(finding->code, "jit-") || str_is(finding->code, "stub-library") ||
	    str_is(finding->code, "device-link"))
		return true;
	if (str_is(finding->code, "no-kernel-image") || str_is(finding->code, "ptx-too-new"))
		return agree_or_unknown(earlier->package, finding->package);
	return finding_names_file(earlier, finding->file) ||
	       (finding->library && str_is(earlier->library, finding->library));
}

static bool explains(const struct finding *earlier, const struct finding *finding, const char *evidence)
{
	/* The static checks have weighed how much an optional file matters. */
	bool same_optional_file = finding->severity != SEVERITY_ERROR && finding_names_file(earlier, finding->file);
	if (earlier->severity > finding->severity && !earlier->ignored && !same_optional_file)
		return false;
	if (names_same_cause(earlier, finding))
		return true;
	/* Ignoring a file says that it is never loaded. It does not excuse a package that fails because it is. */
	if (earlier->ignored)
		return finding_names_file(earlier, finding->file);
	bool breaks_a_file = finding_is_about_loading(earlier) || str_is(earlier->code, "python-abi") ||
			     str_is(earlier->code, "mixed-libraries") || str_is(earlier->code, "file-conflict");
	if (!breaks_a_file || !str_ends(finding->code, "-failed"))
		return false;
	/* Python often hides the loader's words, as in "operator torchvision::nms does not exist". */
	bool same_package = !finding->file && finding->package && str_is(earlier->package, finding->package) &&
			    earlier->severity == SEVERITY_ERROR;
	return same_package || finding_names_file(earlier, finding->file) || evidence_quotes(earlier, evidence);
}

static size_t add_or_confirm(struct live *live, struct finding finding, const char *evidence)
{
	struct report *report = live->verification->report;
	for (size_t i = 0; i < report->findings.len; i++)
		if (explains(&report->findings.items[i], &finding, evidence))
			return i;
	report_add(report, finding);
	return report->findings.len - 1;
}

static void confirm(struct live *live, size_t index)
{
	struct report *report = live->verification->report;
	struct finding *finding = &report->findings.items[index];
	if (!str_is(finding->check, report->running_check))
		strlist_add_once(live->arena, &finding->confirmed_by, report->running_check);
}

void failure_add(struct live *live, struct finding finding, const char *evidence)
{
	confirm(live, add_or_confirm(live, finding, evidence));
}

static bool is_same_symptom(const struct symptom *known, const struct symptom *seen)
{
	bool same_gpu = known->gpu_index == seen->gpu_index;
	return known->severity <= seen->severity &&
	       ((known->of_the_gpu && same_gpu) || (str_is(known->detail, seen->detail) && known->sm == seen->sm));
}

static void add_symptom(struct live *live, struct symptom seen, struct finding finding, const char *evidence)
{
	const struct symptom *same = NULL;
	bool on_another_gpu = true;
	vec_each (known, &live->symptoms) {
		if (!is_same_symptom(known, &seen))
			continue;
		same = known;
		on_another_gpu &= known->gpu_index != seen.gpu_index;
	}
	seen.finding_index = same ? same->finding_index : add_or_confirm(live, finding, evidence);
	struct finding *added = &live->verification->report->findings.items[seen.finding_index];
	if (same && on_another_gpu && str_is(added->code, "host-problem"))
		added->message = arena_printf(live->arena, "%s\nLikewise on GPU %d.", added->message, seen.gpu_index);
	confirm(live, seen.finding_index);
	vec_push(live->arena, &live->symptoms, seen);
}

static void add_failed_step(struct live *live, const struct job *job, const struct step *step, const char *subject,
			    struct finding finding)
{
	const char *place = job->gpu ? arena_printf(live->arena, " on %s", live_gpu_label(live, job->gpu)) : "";
	bool names_step = job->plain_step || !str_is(job->process.argv.items[0], live->probe);
	finding.message =
		arena_printf(live->arena, "%s failed%s%s: %s", subject,
			     names_step ? arena_printf(live->arena, " at '%s'", step->name) : "", place, step->detail);
	finding.sm = job->gpu ? job->gpu->gpu.sm : finding.sm;
	if (!failure_recognise(live, &finding, step->detail))
		failure_recognise(live, &finding, job->log);

	/* A crash or a hang says the same words whatever caused it. */
	struct symptom seen = {
		.detail = step->cut_short ? arena_printf(live->arena, "%s %s", subject, step->detail) : step->detail,
		.severity = finding.severity,
		.sm = finding.sm,
		.gpu_index = job->gpu ? job->gpu->index : -1,
		.of_the_gpu = job->gpu && (str_is(finding.code, "host-problem") ||
					   (str_is(finding.code, "kernel-failed") && !job->subject)),
	};
	add_symptom(live, seen, finding, arena_printf(live->arena, "%s\n%s", step->detail, job->log));
	/* What did not run must not read as passed, even where it is nobody's fault. */
	if (finding.severity == SEVERITY_NOTE)
		check_skip(live->verification, FAILURE_NO_TARGET);
}

void failure_add_steps(struct live *live, const struct job *job, const char *subject, struct finding finding)
{
	vec_each (step, &job->steps)
		if (step->status == STEP_FAILED)
			add_failed_step(live, job, step, subject, finding);
}
