#include "verify/live/early.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/resources.h"
#include "verify/live/failure.h"
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/param.h>

enum { FEWEST_AT_ONCE = 2, MOST_AT_ONCE = 8 };

/* For one early job and two of the running check's, each with a framework or a context loaded. */
#define CORES_PER_JOB 2
#define HOST_BYTES_PER_JOB (6ULL << 30)
#define GPU_BYTES_PER_JOB (4ULL << 30)

/* Of memory, processes, disk, a port or the GPU. */
static const char *const signs_of_shortage[] = {
	"out of memory",
	"OUT_OF_MEMORY",
	"MemoryError",
	"Cannot allocate memory",
	"cannot allocate memory for",
	"Memory allocation still failed",
	"memory allocation of",
	"failed to map segment",
	"bad_alloc",
	"ALLOC_FAILED",
	"ALLOCATION_FAILED",
	"STATUS_NOT_INITIALIZED", /* cuBLAS and cuDNN, with no memory for a handle */
	"RESOURCE_EXHAUSTED",
	"SIGKILL",
	"Killed",
	"temporarily unavailable",
	"can't start new thread",
	"Too many open files",
	"No space left",
	"Disk quota exceeded",
	"already in use",
	"busy or unavailable",
	NULL,
};

/* A second try could hide one that comes and goes. Beside a sign of shortage, it may follow from that. */
static const char *const signs_of_fault[] = { "wrong result",	    "wrong-result",	 "crashed with",
					      "device-side assert", "CUDA_ERROR_ASSERT", NULL };

enum early_state { EARLY_WAITING, EARLY_RUNNING, EARLY_ENDED, EARLY_DROPPED };

struct early_job {
	struct job *job;
	enum early_state state;
	bool collected;
	_Atomic double deadline;
};

struct early {
	pthread_mutex_t mutex;
	pthread_cond_t job_ended;
	struct early_job *items;
	size_t len;
	pthread_t threads[MOST_AT_ONCE];
	int thread_count;
};

static uint64_t room_on_host(const struct live *live)
{
	uint64_t chosen;
	if (span_to_u64(span_of(pairs_get(&live->env, "ENVBUILD_EARLY_JOBS")), &chosen))
		return chosen;
	uint64_t cores = parallel_cores(), quota = cpu_quota("/"), memory = memory_available("/");
	uint64_t room = MIN(MIN(cores, quota) / CORES_PER_JOB, memory / HOST_BYTES_PER_JOB);
	return room < FEWEST_AT_ONCE ? 0 : room;
}

int early_room(const struct live *live)
{
	/* Several verifiers may share this host, and each would count on the same room. */
	if (live->cluster.launch.size > 1)
		return 0;
	uint64_t room = room_on_host(live);
	vec_each (gpu, &live->gpus)
		room = gpu->exclusive || !gpu->idle ? 0 : MIN(room, gpu->memory / GPU_BYTES_PER_JOB);
	return (int)MIN(room, MOST_AT_ONCE);
}

static void *work(void *context)
{
	struct early *early = context;
	pthread_mutex_lock(&early->mutex);
	vec_each (entry, early) {
		if (entry->state != EARLY_WAITING)
			continue;
		entry->state = EARLY_RUNNING;
		pthread_mutex_unlock(&early->mutex);
		double start = clock_seconds();
		int status = job_execute(entry->job, &ERROR_INIT);
		log_debug("ran early, for %.2f s: %.200s", clock_seconds() - start,
			  strlist_join(&entry->job->arena, &entry->job->process.argv, " "));
		pthread_mutex_lock(&early->mutex);
		entry->state = status < 0 ? EARLY_DROPPED : EARLY_ENDED;
		pthread_cond_broadcast(&early->job_ended);
	}
	pthread_mutex_unlock(&early->mutex);
	return NULL;
}

static void end_jobs(struct early *early, bool at_once)
{
	pthread_mutex_lock(&early->mutex);
	vec_each (entry, early) {
		if (entry->state == EARLY_WAITING)
			entry->state = EARLY_DROPPED;
		entry->deadline = at_once ? 0 : clock_seconds() + entry->job->process.time_limit;
	}
	pthread_mutex_unlock(&early->mutex);
	while (early->thread_count > 0)
		pthread_join(early->threads[--early->thread_count], NULL);
}

static void release(void *context)
{
	struct early *early = context;
	end_jobs(early, true);
	vec_each (entry, early)
		arena_cleanup(&entry->job->arena);
}

void early_start(struct live *live, const struct jobs *jobs, int at_once)
{
	struct early *early = live->early = arena_new(live->arena, struct early);
	*early = (struct early){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
				 arena_array(live->arena, struct early_job, jobs->len) };
	vec_each (job, jobs) {
		struct early_job *entry = &early->items[early->len++];
		*entry = (struct early_job){ *job, EARLY_WAITING, .deadline = INFINITY };
		(*job)->process.deadline = &entry->deadline;
	}
	arena_defer(live->arena, release, early);
	while (early->thread_count < at_once &&
	       pthread_create(&early->threads[early->thread_count], NULL, work, early) == 0)
		early->thread_count++;
}

static bool same_strings(const struct strlist *a, const struct strlist *b)
{
	for (size_t i = 0; i < a->len && i < b->len; i++)
		if (!str_is(a->items[i], b->items[i]))
			return false;
	return a->len == b->len;
}

static bool is_same_process(const struct job *a, const struct job *b)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct strlist a_env = pairs_to_assignments(&scratch, &a->env), b_env = pairs_to_assignments(&scratch, &b->env);
	return same_strings(&a->process.argv, &b->process.argv) && same_strings(&a_env, &b_env) &&
	       str_is(a->process.workdir, b->process.workdir) && span_equal(a->process.input, b->process.input);
}

bool early_collect(struct early *early, struct job *job)
{
	struct early_job *same = NULL;
	pthread_mutex_lock(&early->mutex);
	vec_each (entry, early) {
		job->crowded |= entry->state == EARLY_WAITING || entry->state == EARLY_RUNNING;
		if (!same && !entry->collected && is_same_process(entry->job, job))
			same = entry;
	}
	if (same) {
		same->collected = true;
		same->deadline = clock_seconds() + job->process.time_limit;
		if (same->state == EARLY_WAITING)
			same->state = EARLY_DROPPED;
		while (same->state == EARLY_RUNNING)
			pthread_cond_wait(&early->job_ended, &early->mutex);
	}
	bool ended = same && same->state == EARLY_ENDED;
	pthread_mutex_unlock(&early->mutex);
	if (ended) {
		job->result = same->job->result;
		job->crowded = job->ran_early = true;
	}
	return ended;
}

bool early_may_have_crowded_out(const struct job *job)
{
	if (!job->crowded)
		return false;
	if (job->result.timed_out)
		return !job->ran_early;
	const char *output = job->result.out.data;
	if (job->result.signal == SIGKILL || str_contains_any(output, signs_of_shortage))
		return true;
	/* An import may have taken all of the GPU's memory, as TensorFlow does. Libraries then fail in many words. */
	return job->ran_early && job->gpu && job_failure(job) && !job->result.signal &&
	       !str_contains_any(output, signs_of_fault) && !failure_is_kernel_fault(output);
}

void early_finish(struct early *early)
{
	end_jobs(early, false);
}

void early_stop(struct live *live)
{
	if (live->early)
		end_jobs(TAKE(live->early), true);
}
