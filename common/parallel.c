#include "common/parallel.h"
#include "common/arena.h"
#include <pthread.h>
#include <sched.h>

struct batch {
	pthread_mutex_t mutex;
	size_t next, count, failed;
	int (*job)(void *context, size_t index, struct error *err);
	void *context;
	struct error *err;
};

static bool claim(struct batch *batch, size_t *index)
{
	pthread_mutex_lock(&batch->mutex);
	bool claimed = batch->next < batch->count && batch->failed == SIZE_MAX;
	if (claimed)
		*index = batch->next++;
	pthread_mutex_unlock(&batch->mutex);
	return claimed;
}

static void *work(void *argument)
{
	struct batch *batch = argument;
	struct error err = ERROR_INIT;
	for (size_t index; claim(batch, &index);) {
		if (batch->job(batch->context, index, &err) >= 0)
			continue;
		pthread_mutex_lock(&batch->mutex);
		if (index < batch->failed) {
			batch->failed = index;
			*batch->err = err;
		}
		pthread_mutex_unlock(&batch->mutex);
	}
	return NULL;
}

int parallel_for(size_t count, int threads, int (*job)(void *context, size_t index, struct error *err), void *context,
		 struct error *err)
{
	struct batch batch = { PTHREAD_MUTEX_INITIALIZER, 0, count, SIZE_MAX, job, context, err };
	size_t wanted = threads < 1 ? 1 : (size_t)threads, started = 0;
	if (wanted > count)
		wanted = count;
	AUTO(heap) pthread_t *others = xcalloc(wanted, sizeof(*others));
	/* This thread works too, so a host that refuses more threads only slows us. */
	while (started + 1 < wanted && pthread_create(&others[started], NULL, work, &batch) == 0)
		started++;
	work(&batch);
	for (size_t i = 0; i < started; i++)
		pthread_join(others[i], NULL);
	return batch.failed == SIZE_MAX ? 0 : -1;
}

int parallel_cores(void)
{
	cpu_set_t allowed;
	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
