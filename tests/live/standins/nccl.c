/* NCCL through a shared file, which the unique id names, so ranks meet only if they were given the same id.
 * STANDIN_FAULT strikes the rank STANDIN_BAD_RANK, and STANDIN_ROUTE is the transport that the log claims. */
#include "standin.h"
#include <fcntl.h>
#include <nccl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_RANKS = 8, MOST_FLOATS = 1 << 20, SLOW_FLOATS = 1 << 11 };

static struct board {
	atomic_int arrivals;
	float sent[MOST_RANKS][MOST_FLOATS];
} * board;
static int own_rank, rank_count, barriers;

static bool strikes(const char *fault)
{
	return has_fault(fault) && own_rank == setting("STANDIN_BAD_RANK", 1);
}

static void barrier(void)
{
	board->arrivals++;
	for (barriers++; board->arrivals < barriers * rank_count;)
		usleep(20);
}

static void publish(const void *sent, size_t count)
{
	barrier();
	memcpy(board->sent[own_rank], sent, count * sizeof(float));
	barrier();
}

static void sum(float *received, size_t offset, size_t count)
{
	memset(received, 0, count * sizeof(float));
	for (int rank = 0; rank < rank_count; rank++)
		for (size_t i = 0; i < count; i++)
			received[i] += board->sent[rank][offset + i];
}

const char *ncclGetErrorString(ncclResult_t status)
{
	return "stand-in error";
}

ncclResult_t ncclGetVersion(int *version)
{
	*version = setting("STANDIN_NCCL", 22809);
	return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
	snprintf(id->internal, sizeof(*id), "%s/boardXXXXXX", getenv("STANDIN_BOARDS") ?: "/tmp");
	return ftruncate(mkstemp(id->internal), sizeof(*board)) == 0 ? ncclSuccess : ncclSystemError;
}

ncclResult_t ncclCommInitRank(ncclComm_t *communicator, int count, ncclUniqueId id, int rank)
{
	own_rank = rank;
	rank_count = count;
	FILE *log = fopen(getenv("NCCL_DEBUG_FILE"), "w");
	const char *route = getenv("STANDIN_ROUTE") ?: getenv("NCCL_HOSTID") ? "NET/Socket/0" : "P2P/CUMEM";
	fprintf(log, "h:1:1 [0] NCCL INFO Channel 00/0 : %d[0] -> %d[0] [send] via %s\n", rank, (rank + 1) % count,
		route);
	if (strikes("no-route"))
		fprintf(log, "h:1:1 [0] misc/socket.cc:1 NCCL WARN socketStartConnect: No route to host\n");
	fclose(log);
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, open(id.internal, O_RDWR), 0);
	if (board == MAP_FAILED || strikes("no-route"))
		return ncclSystemError;
	barrier();
	while (strikes("rank-falls-behind"))
		pause();
	return ncclSuccess;
}

ncclResult_t ncclAllReduce(const void *sent, void *received, size_t count, ncclDataType_t type, ncclRedOp_t operation,
			   ncclComm_t communicator, cudaStream_t stream)
{
	publish(sent, count);
	sum(received, 0, count);
	/* The probe's clock is an all-reduce of one number. A round that seems slow keeps the sweep short. */
	static size_t last_count;
	if (count == 1 && last_count >= SLOW_FLOATS)
		*(float *)received += 2 * rank_count;
	last_count = count == 1 ? last_count : count;
	return ncclSuccess;
}

ncclResult_t ncclAllGather(const void *sent, void *received, size_t count, ncclDataType_t type, ncclComm_t communicator,
			   cudaStream_t stream)
{
	if (strikes("rank-killed"))
		raise(SIGKILL);
	if (strikes("rank-frozen"))
		raise(SIGSTOP);
	if (strikes("verifier-killed"))
		kill(getppid(), SIGKILL);
	publish(sent, count);
	for (int rank = 0; rank < rank_count; rank++)
		memcpy((float *)received + rank * count, board->sent[rank], count * sizeof(float));
	return ncclSuccess;
}

ncclResult_t ncclReduceScatter(const void *sent, void *received, size_t count, ncclDataType_t type,
			       ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream)
{
	publish(sent, count * rank_count);
	sum(received, own_rank * count, count);
	((float *)received)[count - 1] += strikes("wrong-sum");
	return ncclSuccess;
}

ncclResult_t ncclBroadcast(const void *sent, void *received, size_t count, ncclDataType_t type, int root,
			   ncclComm_t communicator, cudaStream_t stream)
{
	publish(sent, count);
	memcpy(received, board->sent[root], count * sizeof(float));
	return ncclSuccess;
}

ncclResult_t ncclSend(const void *sent, size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
		      cudaStream_t stream)
{
	publish(sent, count);
	return ncclSuccess;
}

ncclResult_t ncclRecv(void *received, size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
		      cudaStream_t stream)
{
	memcpy(received, board->sent[peer], count * sizeof(float));
	return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
	return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
	return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator)
{
	return ncclSuccess;
}
