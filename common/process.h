#pragma once
/* Child processes, each in a process group of its own so that none outlives its time limit. */
#include "common/buf.h"
#include "common/error.h"
#include "common/strlist.h"

enum { STATUS_NOT_STARTED = 127 }; /* as a shell has it */

struct process {
	struct strlist argv;	 /* argv[0] is looked up in the PATH of `env` */
	const struct pairs *env; /* the whole environment; NULL inherits ours */
	const char *workdir;
	struct span input;   /* its stdin */
	double time_limit;   /* seconds; 0 is none */
	bool merge_output;   /* stderr goes to `out` too */
	bool inherit_output; /* it writes to our stderr instead of being captured */
	/* If set, replaces time_limit: a time of clock_seconds(), which another thread may move. */
	const _Atomic double *deadline;
	/* If set, the child calls this instead of running argv, and exits with the result. */
	int (*body)(void *context);
	void *context;
	/* If set, is given what goes to `out`, piece by piece as it comes. */
	void (*on_output)(void *listener, struct span piece);
	void *listener;
};

struct process_result {
	int status; /* the exit status, or 128 + signal; 127 if it could not be started */
	int signal;
	bool timed_out;
	struct span out, errors; /* NUL-terminated; the last 16 MiB of each */
};

/* Fails only if no child could be made; the child's outcome is in `result`. Safe in threads. */
MUST_CHECK int process_run(struct process_result *result, struct arena *arena, const struct process *process,
			   struct error *err);
/* What a shell would give for a status from waitpid. */
int process_exit_status(int wait_status);
/* "exited with status 2", "was killed by SIGSEGV", "ran out of time". */
const char *process_outcome(struct arena *arena, const struct process_result *result);
/* The program's path in a colon-separated list, or NULL. */
const char *process_find_program(struct arena *arena, const char *name, const char *search_path);
/* An in-memory executable, open until the arena ends; `path` runs it in us and in our children. */
MUST_CHECK int process_stage_program(const char **path, struct arena *arena, const char *name, struct span image,
				     struct error *err);
