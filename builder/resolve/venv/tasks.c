#include "builder/resolve/venv/tasks.h"
#include "common/map.h"
#include <pthread.h>

enum task_state { TASK_QUEUED, TASK_RUNNING, TASK_DONE };

struct task {
	task_function *run;
	void *job;
	enum task_state state;
	struct error *failure; /* or NULL */
};

struct task_pool {
	pthread_mutex_t mutex; /* guards all that follows */
	pthread_cond_t queued, finished;
	struct arena arena;
	struct map tasks; /* in the order in which they are to run */
	size_t next;
	VEC(pthread_t) threads;
	size_t most_threads, idle_threads;
	bool stopping;
};

/* Called and returns with the mutex held. */
static void run_task(struct task_pool *pool, struct task *task)
{
	task->state = TASK_RUNNING;
	pthread_mutex_unlock(&pool->mutex);
	struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	if (task->run(task->job, &arena, &err) < 0) {
		task->failure = arena_new(&arena, struct error);
		*task->failure = err;
	}
	pthread_mutex_lock(&pool->mutex);
	arena_adopt(&pool->arena, &arena);
	task->state = TASK_DONE;
	pthread_cond_broadcast(&pool->finished);
}

static void *work(void *context)
{
	struct task_pool *pool = context;
	pthread_mutex_lock(&pool->mutex);
	while (!pool->stopping) {
		if (pool->next == pool->tasks.len) {
			pool->idle_threads++;
			pthread_cond_wait(&pool->queued, &pool->mutex);
			pool->idle_threads--;
			continue;
		}
		struct task *task = pool->tasks.items[pool->next++].value;
		if (task->state == TASK_QUEUED)
			run_task(pool, task);
	}
	pthread_mutex_unlock(&pool->mutex);
	return NULL;
}

static void stop_pool(void *context)
{
	struct task_pool *pool = context;
	pthread_mutex_lock(&pool->mutex);
	pool->stopping = true;
	pthread_cond_broadcast(&pool->queued);
	pthread_mutex_unlock(&pool->mutex);
	vec_each (thread, &pool->threads)
		pthread_join(*thread, NULL);
	arena_cleanup(&pool->arena);
}

struct task_pool *task_pool_new(struct arena *arena, int workers)
{
	struct task_pool *pool = arena_new(arena, struct task_pool);
	*pool = (struct task_pool){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER,
				    .most_threads = workers };
	arena_defer(arena, stop_pool, pool);
	return pool;
}

static struct task *find_or_add(struct task_pool *pool, const struct task_call *call)
{
	struct task *task = map_get(&pool->tasks, call->name);
	if (task)
		return task;
	task = arena_new(&pool->arena, struct task);
	task->run = call->run;
	task->job = memcpy(arena_alloc(&pool->arena, 1, call->job_size), call->job, call->job_size);
	map_put(&pool->arena, &pool->tasks, arena_str(&pool->arena, call->name), task);
	return task;
}

void task_start(struct task_pool *pool, const struct task_call *call)
{
	pthread_mutex_lock(&pool->mutex);
	if (!pool->stopping && find_or_add(pool, call)->state == TASK_QUEUED) {
		/* Without a thread to spare, the task is left to whoever waits for it. */
		pthread_t thread;
		if (pool->tasks.len - pool->next > pool->idle_threads && pool->threads.len < pool->most_threads &&
		    pthread_create(&thread, NULL, work, pool) == 0)
			vec_push(&pool->arena, &pool->threads, thread);
		pthread_cond_signal(&pool->queued);
	}
	pthread_mutex_unlock(&pool->mutex);
}

int task_wait(const void **job, struct task_pool *pool, const struct task_call *call, struct error *err)
{
	pthread_mutex_lock(&pool->mutex);
	struct task *task = find_or_add(pool, call);
	if (task->state == TASK_QUEUED)
		run_task(pool, task);
	while (task->state != TASK_DONE)
		pthread_cond_wait(&pool->finished, &pool->mutex);
	pthread_mutex_unlock(&pool->mutex);
	*job = task->job;
	if (!task->failure)
		return 0;
	*err = *task->failure;
	return -1;
}
