#pragma once
/* The interface of a check. verify/verify.c lists them. */
#include "verify/model/verification.h"

struct jobs;

struct check {
	const char *name;
	bool live;	/* executes the environment's code, so it runs only inside it */
	bool needs_gpu; /* counts for --require-gpu */
	bool quick;	/* runs under --quick */
	bool once;	/* static, and no observation changes what it finds */
	bool alone;	/* live, and no other check's process may run beside it */
	/* If set, it adds the processes that `run` is likely to start, and changes nothing: see verify/live/early.h. */
	void (*plan_early)(struct verification *verification, struct jobs *jobs);
	/* If set, it runs first and leaves an observation, with which the static checks are run again. */
	int (*observe)(struct verification *verification, struct error *err);
	/* Adds findings to the report. The check passes unless it adds an error or calls one of the two below.
	 * A damaged environment is a finding; fail only where the verifier itself cannot go on. */
	int (*run)(struct verification *verification, struct error *err);
};

/* Both return 0. */
int check_skip(struct verification *verification, const char *reason);
int check_not_applicable(struct verification *verification, const char *reason);
