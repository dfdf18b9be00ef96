#include "verify/live/job.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/path.h"
#include "verify/live/early.h"
#include "verify/live/frameworks.h"

#define EVENT_MARKER "@envbuild "

enum { TAIL_LINES = 6, TAIL_BYTES = 800, MAX_JOBS_AT_ONCE = 16, MIN_JOBS_AT_ONCE = 2 };

struct job *jobs_add(struct live *live, struct jobs *jobs, struct strlist argv)
{
	struct job *job = arena_new(live->arena, struct job);
	pairs_set_all(live->arena, &job->env, &live->env);
	job->process = (struct process){ .argv = argv,
					 .env = &job->env,
					 .time_limit = live_time_limit(live, LIVE_STEP_SECONDS),
					 .merge_output = true };
	vec_push(live->arena, jobs, job);
	return job;
}

struct job *jobs_add_probe(struct live *live, struct jobs *jobs, const char *command, const struct live_gpu *gpu)
{
	struct job *job = jobs_add(live, jobs, STRLIST(live->arena, live->probe, command));
	job->gpu = gpu;
	if (gpu)
		job_add_argument(live, job, "%d", gpu->index);
	return job;
}

struct job *jobs_add_python(struct live *live, struct jobs *jobs, const char *script)
{
	const char *module = arena_printf(live->arena, JOB_PYTHON_PACKAGE ".%s", script);
	struct job *job =
		jobs_add(live, jobs, STRLIST(live->arena, live->verification->environment->python, "-m", module));
	/* Python looks for the package in its working directory, unless told not to. */
	job->process.workdir = live->folder;
	pairs_set(live->arena, &job->env, "PYTHONSAFEPATH", "");
	return job;
}

void job_add_argument(struct live *live, struct job *job, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	strlist_add(live->arena, &job->process.argv, arena_vprintf(live->arena, format, args));
	va_end(args);
}

void job_confine_to_gpu(struct live *live, struct job *job, const struct live_gpu *gpu)
{
	struct strlist visible = strlist_split(live->arena, pairs_get(&live->env, "CUDA_VISIBLE_DEVICES"), ",");
	job->gpu = gpu;
	pairs_set(live->arena, &job->env, "CUDA_VISIBLE_DEVICES",
		  (size_t)gpu->index < visible.len ? visible.items[gpu->index]
						   : arena_printf(live->arena, "%d", gpu->index));
}

void job_keep_nccl_local(struct live *live, struct job *job, bool shared)
{
	const struct expectation *expectation = live->verification->expectation;
	/* A container may have no other interface, whatever the site's settings name. */
	pairs_set(live->arena, &job->env, "NCCL_SOCKET_IFNAME", "lo");
	if (!shared || expectation->transport || expectation->gpudirect)
		return;
	pairs_set(live->arena, &job->env, "NCCL_NET", "Socket");
	pairs_set(live->arena, &job->env, "NCCL_IB_DISABLE", "1");
}

static void append_library_folder(struct live *live, struct job *job, const struct object *library)
{
	const char *search = pairs_get(&job->env, "LD_LIBRARY_PATH"), *folder = path_dir(live->arena, library->path);
	pairs_set(live->arena, &job->env, "LD_LIBRARY_PATH",
		  search && *search ? arena_printf(live->arena, "%s:%s", search, folder) : folder);
}

void job_add_library(struct live *live, struct job *job, const struct object *library)
{
	/* What cuDNN and cuFFT open by name. A framework has loaded these already, from folders of their own. */
	static const char *const companions[] = { "libcublasLt", "libnvrtc", "libnvJitLink" };
	job->subject = library;
	job_add_argument(live, job, "%s", library->path);
	append_library_folder(live, job, library);
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
		const struct object *companion = live_find_library(live, companions[i]);
		if (companion && companion->owner)
			append_library_folder(live, job, companion);
	}
}

int job_execute(struct job *job, struct error *err)
{
	return process_run(&job->result, &job->arena, &job->process, err);
}

const char *log_tail(struct arena *arena, const char *log)
{
	struct span text = span_trim(span_of(log));
	size_t start = text.len;
	for (int lines = 0; start > 0 && text.len - start < TAIL_BYTES; start--)
		if (text.data[start - 1] == '\n' && ++lines == TAIL_LINES)
			break;
	return arena_span(arena, span_slice(text, start, SIZE_MAX));
}

static void read_output(struct arena *arena, struct job *job)
{
	AUTO(buf) struct buf log = BUF_INIT;
	job->events = json_keep(arena, json_array());
	job->facts = json_keep(arena, json_object());
	for (struct span rest = job->result.out, line; span_next_line(&rest, &line);) {
		struct span text = line;
		json_t *event = span_eat(&text, EVENT_MARKER) ? json_loadb(text.data, text.len, 0, NULL) : NULL;
		if (event) {
			json_object_update(job->facts, event);
			json_array_append_new(job->events, event);
		} else if (span_trim(line).len > 0) {
			buf_add_printable(&log, line);
			buf_add_char(&log, '\n');
		}
	}
	job->log = arena_span(arena, buf_span(&log));
}

static struct step read_step(const json_t *event)
{
	const char *status = json_get_str(event, "status");
	return (struct step){
		.name = json_get_str(event, "end"),
		.status = str_is(status, "passed")    ? STEP_PASSED
			  : str_is(status, "skipped") ? STEP_SKIPPED
						      : STEP_FAILED,
		.detail = json_get_str(event, "detail") ?: "",
		.code = (int)json_get_int(event, "code"),
	};
}

static struct step unfinished_step(struct arena *arena, const struct job *job, const char *name)
{
	const char *tail = log_tail(arena, job->log);
	const char *outcome = job->result.timed_out
				      ? arena_printf(arena, "did not finish in %.0f s", job->process.time_limit)
				      : process_outcome(arena, &job->result);
	return (struct step){ .name = name,
			      .status = STEP_FAILED,
			      .detail = arena_printf(arena, "it %s%s%s", outcome, *tail ? ":\n" : "", tail),
			      .cut_short = true };
}

static void read_steps(struct arena *arena, struct job *job)
{
	const char *open_step = NULL;
	const json_t *event;
	size_t index;
	json_array_foreach (job->events, index, event) {
		open_step = json_get_str(event, "begin") ?: open_step;
		if (json_get_str(event, "end")) {
			vec_push(arena, &job->steps, read_step(event));
			open_step = NULL;
		}
	}
	if (job->plain_step && job->result.status == 0)
		vec_push(arena, &job->steps, (struct step){ .name = job->plain_step, .status = STEP_PASSED });
	else if (open_step || job->steps.len == 0 || (job->result.status != 0 && !job_failure(job)))
		vec_push(arena, &job->steps, unfinished_step(arena, job, job->plain_step ?: open_step ?: "start"));
}

void job_read_results(struct live *live, struct job *job)
{
	arena_adopt(live->arena, &job->arena);
	job->steps.len = 0;
	read_output(live->arena, job);
	read_steps(live->arena, job);
	log_debug("%.200s %s\n%s", strlist_join(live->arena, &job->process.argv, " "),
		  process_outcome(live->arena, &job->result), job->log);
}

const char *step_status_name(enum step_status status)
{
	return status == STEP_PASSED ? "passed" : status == STEP_FAILED ? "failed" : "skipped";
}

const struct step *job_failure(const struct job *job)
{
	vec_each (step, &job->steps)
		if (step->status == STEP_FAILED)
			return step;
	return NULL;
}

struct job_batch {
	struct early *early;
	const struct jobs *jobs;
};

static int execute_one(void *context, size_t index, struct error *err)
{
	const struct job_batch *batch = context;
	struct job *job = batch->jobs->items[index];
	return batch->early && early_collect(batch->early, job) ? 0 : job_execute(job, err);
}

static int jobs_at_once(const struct jobs *jobs)
{
	vec_each (job, jobs)
		if ((*job)->gpu && (*job)->gpu->exclusive)
			return 1;
	int cores = parallel_cores();
	return cores < MIN_JOBS_AT_ONCE ? MIN_JOBS_AT_ONCE : cores > MAX_JOBS_AT_ONCE ? MAX_JOBS_AT_ONCE : cores;
}

static int run_batch(struct live *live, struct early *early, const struct jobs *jobs, struct error *err)
{
	int status = parallel_for(jobs->len, jobs_at_once(jobs), execute_one, &(struct job_batch){ early, jobs }, err);
	vec_each (job, jobs)
		job_read_results(live, *job);
	return status;
}

int jobs_run(struct live *live, const struct jobs *jobs, struct error *err)
{
	if (run_batch(live, live->early, jobs, err) < 0)
		return -1;
	struct jobs again = { 0 };
	vec_each (job, jobs)
		if (early_may_have_crowded_out(*job))
			vec_push(live->arena, &again, *job);
	if (again.len == 0)
		return 0;
	log_debug("repeating %zu jobs without those of other checks", again.len);
	early_finish(live->early);
	return run_batch(live, NULL, &again, err);
}
