#pragma once
/* Named tasks, each run at most once: ahead of time by a worker, or else by whoever waits for it. */
#include "common/arena.h"
#include "common/error.h"

struct task_pool;

/* Leaves its result in `job`. Its arena lasts as long as the pool. */
typedef int task_function(void *job, struct arena *arena, struct error *err);

struct task_call {
	const char *name;
	task_function *run;
	const void *job; /* copied, if the name is new */
	size_t job_size;
};

/* Works until the arena ends; whatever its tasks read must have been made before it or outlive the arena. */
struct task_pool *task_pool_new(struct arena *arena, int workers);
/* Safe in tasks. A failure is kept for whoever waits. */
void task_start(struct task_pool *pool, const struct task_call *call);
/* Yields the finished job. Safe in tasks. */
MUST_CHECK int task_wait(const void **job, struct task_pool *pool, const struct task_call *call, struct error *err);
