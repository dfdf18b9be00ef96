#include "verify/live/failure.h"
#include "common/path.h"
#include "verify/checks/check.h"
#include "verify/explain/symptom.h"
#include "verify/fatbin/slim_record.h"
#include "verify/report/judge.h"

/* The loader's and Python's errors are judged from what the checks observed, which tells more than their text. */
static bool applies_live(const struct symptom *symptom)
{
	enum code_class class = code_class(symptom->code);
	return symptom->live_code || (symptom->kind <= SYMPTOM_GENERAL && symptom->fix && !symptom->diagnosis &&
				      (class == CLASS_OTHER || class == CLASS_FILE));
}

static bool find_cause(struct symptom_match *out, struct arena *arena, const char *evidence)
{
	struct symptom_search search = { arena, span_of(evidence) };
	for (enum symptom_kind kind = 0; kind < SYMPTOM_STOP; kind++) {
		vec_each (symptom, &symptoms_get()->symptoms) {
			if (symptom->kind != kind || (kind != SYMPTOM_NOISE && !applies_live(symptom)))
				continue;
			struct symptom_matches matches = symptom_find(&search, symptom);
			vec_each (match, &matches) {
				*out = *match;
				if (kind != SYMPTOM_NOISE && !match->survived)
					return true;
				symptom_take(&search, match);
			}
		}
	}
	return false;
}

bool failure_needs_gpu(const char *evidence)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct symptom_search search = { &scratch, span_of(evidence) };
	vec_each (symptom, &symptoms_get()->symptoms)
		if (strlist_has(&symptom->flags, "no-gpu") && symptom_find(&search, symptom).len)
			return true;
	return false;
}

bool failure_is_kernel_fault(const char *evidence)
{
	/* The driver's descriptions, and its names for them, which Numba gives instead. */
	static const char *const faults[] = {
		"illegal memory access",
		"illegal instruction",
		"misaligned address",
		"unspecified launch failure",
		"hardware stack error",
		"invalid program counter",
		"ECC error",
		"uncorrectable NVLink error",
		"CUDA_ERROR_ILLEGAL_ADDRESS",
		"CUDA_ERROR_ILLEGAL_INSTRUCTION",
		"CUDA_ERROR_MISALIGNED_ADDRESS",
		"CUDA_ERROR_LAUNCH_FAILED",
		"CUDA_ERROR_HARDWARE_STACK_ERROR",
		"CUDA_ERROR_INVALID_PC",
		"CUDA_ERROR_ECC_UNCORRECTABLE",
		"CUDA_ERROR_NVLINK_UNCORRECTABLE",
		NULL,
	};
	return str_contains_any(evidence, faults);
}

void failure_blame_slim(const struct live *live, struct finding *finding)
{
	const struct environment *environment = live->verification->environment;
	const struct distribution *package = finding->file ? environment_owner(environment, finding->file)
					     : finding->package
						     ? environment_distribution(environment, finding->package)
						     : NULL;
	const json_t *record = slim_record_read(live->arena, environment, package);
	if (!package || !slim_record_lost_gpu(record, NULL, finding->sm))
		return;
	finding->code = CODE_NO_KERNEL_IMAGE;
	finding->package = package->name;
	finding->fix =
		arena_printf(live->arena, "Add this GPU to `gpus` and build again: `slim` kept only the code for %s.",
			     slim_record_gpus(live->arena, record));
	if (!live_is_target(live, finding->sm))
		finding->rule = RULE_NOT_A_TARGET;
}

bool failure_recognise(const struct live *live, struct finding *finding, const char *evidence)
{
	struct symptom_match match;
	if (!find_cause(&match, live->arena, evidence))
		return false;
	const struct symptom *symptom = match.symptom;
	enum finding_code code = symptom->live_code ? code_by_name(symptom->live_code) : symptom->code;
	bool of_this_gpu = code == CODE_NO_KERNEL_IMAGE || code == CODE_PTX_TOO_NEW || code == CODE_JIT_UNSUPPORTED_GPU;
	finding->code = code;
	finding->fix = symptom_fill_in(live->arena, &match, symptom->live_fix ?: symptom->fix);
	if (!finding->remedies.len)
		symptom_add_remedies(finding, live->arena, &match);
	if (of_this_gpu && finding->sm && !live_is_target(live, finding->sm))
		finding->rule = RULE_NOT_A_TARGET;
	if (code == CODE_NO_KERNEL_IMAGE)
		failure_blame_slim(live, finding);
	if (code == CODE_JIT_TOOLCHAIN)
		finding->sm = 0;
	if (code == CODE_HOST_PROBLEM)
		finding->package = finding->file = finding->library = NULL;
	return true;
}

static bool quotes_library(const char *evidence, const char *path)
{
	return path && strstr(path_base(path), ".so") && strstr(evidence, path_base(path));
}

/* cuDNN reports the loss of libcudnn_adv.so.9 as CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE. */
static bool has_status_of_library(const struct live *live, const char *evidence, const char *soname)
{
	struct span name = span_of(soname);
	return span_eat(&name, "lib") && strcasestr(evidence, arena_printf(live->arena, "%.*s_STATUS_",
									   (int)strcspn(name.data, "_."), name.data));
}

struct finding *failure_find_missing_file(const struct live *live, const char *evidence)
{
	vec_each (earlier, &live->verification->report->findings) {
		if (earlier->ignored)
			continue;
		if (earlier->code == CODE_JIT_TOOLCHAIN && quotes_library(evidence, earlier->library))
			return earlier;
		if (earlier->code != CODE_DAMAGED_PACKAGE)
			continue;
		if (quotes_library(evidence, earlier->file) || has_status_of_library(live, evidence, earlier->library))
			return earlier;
		vec_each (file, &earlier->files)
			if (quotes_library(evidence, *file))
				return earlier;
	}
	return NULL;
}

static bool is_same_failure(const struct reported_failure *known, const struct reported_failure *seen)
{
	bool same_gpu = known->gpu_index == seen->gpu_index;
	return known->severity <= seen->severity &&
	       ((known->of_the_gpu && same_gpu) || (str_is(known->detail, seen->detail) && known->sm == seen->sm));
}

static void remember_failure(struct live *live, struct reported_failure seen, struct finding finding,
			     const char *evidence)
{
	const struct reported_failure *same = NULL;
	bool on_another_gpu = true;
	vec_each (known, &live->symptoms) {
		if (!is_same_failure(known, &seen))
			continue;
		same = known;
		on_another_gpu &= known->gpu_index != seen.gpu_index;
	}
	struct report *report = live->verification->report;
	struct finding *added =
		same ? &report->findings.items[same->finding_index] : failure_find_missing_file(live, seen.detail);
	if (!added)
		added = judge_merge(report, finding, evidence);
	else if (!same && seen.severity < added->severity)
		finding_set_rule(added, finding.rule);
	seen.finding_index = added - report->findings.items;
	if (same && on_another_gpu && added->code == CODE_HOST_PROBLEM)
		added->message =
			arena_printf(live->arena, "%s\nThe same happened on GPU %d.", added->message, seen.gpu_index);
	judge_confirm(report, added);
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

	/* A crash or a hang gives the same message whatever caused it. */
	struct reported_failure seen = {
		.detail = step->cut_short ? arena_printf(live->arena, "%s %s", subject, step->detail) : step->detail,
		.severity = rule_severity(finding.rule),
		.sm = finding.sm,
		.gpu_index = job->gpu ? job->gpu->index : -1,
		.of_the_gpu = job->gpu && (finding.code == CODE_HOST_PROBLEM ||
					   (finding.code == CODE_KERNEL_FAILED && !job->subject)),
	};
	remember_failure(live, seen, finding, arena_printf(live->arena, "%s\n%s", step->detail, job->log));
	/* What did not run must not count as passed, even if nothing is at fault. */
	if (finding.rule == RULE_NOT_A_TARGET)
		check_skip(live->verification, FAILURE_NO_TARGET);
}

void failure_add_steps(struct live *live, const struct job *job, const char *subject, struct finding finding)
{
	vec_each (step, &job->steps)
		if (step->status == STEP_FAILED)
			add_failed_step(live, job, step, subject, finding);
}
