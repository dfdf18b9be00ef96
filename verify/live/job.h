#pragma once
/* A process that a live check starts, so that its crash or hang is a result.
 *
 * The probe and the Python scripts report in events: lines of stdout that hold "@envbuild " and a JSON object.
 * {"begin": STEP} and {"end": STEP, "status": "passed" | "failed" | "skipped", "detail": TEXT, "code": N} bracket
 * a step, and any other event states facts. All other output is the job's log. */
#include "common/process.h"
#include "verify/live/live.h"

#define JOB_PYTHON_PACKAGE "envbuild_live"

enum step_status { STEP_PASSED, STEP_FAILED, STEP_SKIPPED };

struct step {
	const char *name;
	enum step_status status;
	const char *detail; /* what went wrong */
	int code;	    /* the status that a library returned, or 0 */
	bool cut_short;	    /* the process died or ran out of time in it */
};

struct job {
	struct process process;
	struct pairs env;
	const struct live_gpu *gpu; /* or NULL */
	const void *subject;	    /* the caller's */
	const char *plain_step;	    /* for a program without events: its one step, judged by its exit status */

	bool crowded; /* it ran beside the jobs of other checks */
	bool ran_early;
	struct process_result result;
	json_t *events; /* an array */
	json_t *facts;	/* all events in one object, later ones winning */
	VEC(struct step) steps;
	const char *log;
	struct arena arena; /* of the thread that runs it */
};

struct jobs {
	VEC_FIELDS(struct job *);
};

/* Each adds a job with the usual variables and time limit, for the caller to adjust. */
struct job *jobs_add(struct live *live, struct jobs *jobs, struct strlist argv);
struct job *jobs_add_probe(struct live *live, struct jobs *jobs, const char *command, const struct live_gpu *gpu);
struct job *jobs_add_python(struct live *live, struct jobs *jobs, const char *script);
void job_add_argument(struct live *live, struct job *job, const char *format, ...) PRINTF_LIKE(3, 4);
/* Makes `gpu` the only one that the job sees. */
void job_confine_to_gpu(struct live *live, struct job *job, const struct live_gpu *gpu);
/* Sets NCCL's variables for ranks that all run on this machine, `shared` if on one GPU. */
void job_keep_nccl_local(struct live *live, struct job *job, bool shared);
/* Passes the library to the probe, and lets it find what lies beside it, as its framework would. */
void job_add_library(struct live *live, struct job *job, const struct object *library);

/* Several at a time, or from the results of early jobs. Fails only if a process cannot be made. */
MUST_CHECK int jobs_run(struct live *live, const struct jobs *jobs, struct error *err);
/* The two halves of that, for callers with threads of their own: only the first is safe in threads. */
MUST_CHECK int job_execute(struct job *job, struct error *err);
void job_read_results(struct live *live, struct job *job);

/* As a report spells it: "passed". */
const char *step_status_name(enum step_status status);
/* The first failed step, or NULL. */
const struct step *job_failure(const struct job *job);
/* The last few lines of a log. */
const char *log_tail(struct arena *arena, const char *log);
