#include "verify/probe/rank.h"
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>

enum { POLL_MICROSECONDS = 20000, FIRST_FIVE_DIGIT_VERSION = 20900 };

static struct {
	char abort_path[PATH_MAX];
	double deadline;
	const char *_Atomic stage;
	_Atomic int progress;
} watchdog;

void rank_enter(const char *stage)
{
	watchdog.stage = stage;
	watchdog.progress = watchdog.progress + 1; /* one writer; an atomic add would need libgcc on Arm */
}

static void *watch(void *unused)
{
	while (monotonic_seconds() < watchdog.deadline && access(watchdog.abort_path, F_OK) != 0)
		usleep(POLL_MICROSECONDS);
	event_emit("\"waiting\": \"%s\", \"progress\": %d", watchdog.stage, watchdog.progress);
	_exit(EXIT_FAILURE);
}

static void start_watchdog(const char *folder, double deadline)
{
	pthread_t thread;
	snprintf(watchdog.abort_path, sizeof(watchdog.abort_path), "%s/abort", folder);
	watchdog.deadline = deadline;
	if (pthread_create(&thread, NULL, watch, NULL) != 0)
		step_fail(0, "cannot start a thread");
}

/* The file counts once it has its full length. */
static void share_id(const struct rank *rank, ncclUniqueId *id, const char *folder)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/id", folder);
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0)
		step_fail(0, "cannot open '%s': %s", path, strerror(errno));
	if (rank->index == 0) {
		CALL(&rank->nccl, ncclGetUniqueId, id);
		if (write(fd, id, sizeof(*id)) != sizeof(*id))
			step_fail(0, "cannot write '%s': %s", path, strerror(errno));
	}
	while (pread(fd, id, sizeof(*id), 0) != sizeof(*id))
		usleep(POLL_MICROSECONDS);
}

static void report_version(const struct library *nccl)
{
	int code;
	CALL(nccl, ncclGetVersion, &code);
	int major_unit = code >= FIRST_FIVE_DIGIT_VERSION ? 10000 : 1000;
	event_emit("\"version\": \"%d.%d.%d\"", code / major_unit, code % major_unit / 100, code % 100);
}

void rank_join(struct rank *rank, const char *library, const char *folder, double deadline)
{
	rank_enter("loading NCCL");
	start_watchdog(folder, deadline);
	rank->nccl = library_open(library, "ncclGetErrorString");
	report_version(&rank->nccl);
	CALL(&driver, cuStreamCreate, &rank->stream, CU_STREAM_NON_BLOCKING);

	ncclUniqueId id;
	if (rank->index != 0) /* so that rank 0 is the one behind while there is no id */
		rank_enter("waiting for rank 0");
	share_id(rank, &id, folder);
	if (rank->index == 0)
		rank_enter("waiting for rank 0");
	rank_enter("ncclCommInitRank");
	CALL(&rank->nccl, ncclCommInitRank, &rank->communicator, rank->count, id, rank->index);
}

void rank_wait(const struct rank *rank)
{
	rank_enter(watchdog.stage);
	CUresult status;
	while ((status = TRY(&driver, cuStreamQuery, rank->stream)) == CUDA_ERROR_NOT_READY) {
		ncclResult_t trouble;
		CALL(&rank->nccl, ncclCommGetAsyncError, rank->communicator, &trouble);
		library_check(&rank->nccl, watchdog.stage, trouble);
		sched_yield();
	}
	library_check(&driver, watchdog.stage, status);
}
