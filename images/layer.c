/* Threads make pieces side by side, then take turns, in order, at the two running hashes and at the file. */
#include "common/file.h"
#include "common/page_cache.h"
#include "common/parallel.h"
#include "common/processors.h"
#include "images/layer_piece.h"
#include <endian.h>
#include <libdeflate.h>
#include <pthread.h>
#include <sys/param.h>
#include <zlib.h>

enum { PIECES_PER_THREAD = 8, MAX_THREADS = 8, METHOD_DEFLATE = 8 };

enum stage { STAGE_CLAIM, STAGE_PLAIN, STAGE_PACKED, STAGE_FILE, STAGE_COUNT };

struct writer {
	struct tar_plan plan;
	const char *path;
	int fd;

	pthread_mutex_t mutex;
	pthread_cond_t advanced;
	uint64_t turn[STAGE_COUNT]; /* the piece that passes each stage next */
	bool failed;

	struct hasher plain_hash, packed_hash;
	uint32_t plain_crc32, file_crc32;
	struct layer_digests result;
	uint64_t dropped; /* from the page cache */
};

static bool claim_piece(struct writer *writer, uint64_t *index)
{
	pthread_mutex_lock(&writer->mutex);
	*index = writer->turn[STAGE_CLAIM]++;
	bool claimed = !writer->failed && *index * PIECE_SIZE < writer->plan.size;
	pthread_mutex_unlock(&writer->mutex);
	return claimed;
}

/* False if the turn will never come, because another thread failed. */
static bool await_turn(struct writer *writer, enum stage stage, uint64_t index)
{
	pthread_mutex_lock(&writer->mutex);
	while (writer->turn[stage] != index && !writer->failed)
		pthread_cond_wait(&writer->advanced, &writer->mutex);
	bool came = !writer->failed;
	pthread_mutex_unlock(&writer->mutex);
	return came;
}

static void end_turn(struct writer *writer, enum stage stage)
{
	pthread_mutex_lock(&writer->mutex);
	writer->turn[stage]++;
	pthread_cond_broadcast(&writer->advanced);
	pthread_mutex_unlock(&writer->mutex);
}

static int give_up(struct writer *writer)
{
	pthread_mutex_lock(&writer->mutex);
	writer->failed = true;
	pthread_cond_broadcast(&writer->advanced);
	pthread_mutex_unlock(&writer->mutex);
	return -1;
}

static int hash_plain(struct writer *writer, const struct piece *piece, uint64_t start, struct error *err)
{
	struct span plain = buf_span(&piece->plain);
	AUTO(processor) struct processor processor = processor_take();
	hasher_add(&writer->plain_hash, plain.data, plain.len);
	writer->plain_crc32 = crc32_combine(writer->plain_crc32, piece->crc32, plain.len);
	return piece_check(piece, &writer->plan, start, &writer->file_crc32, err);
}

static void hash_packed(struct writer *writer, struct span packed)
{
	AUTO(processor) struct processor processor = processor_take();
	hasher_add(&writer->packed_hash, packed.data, packed.len);
	writer->result.crc32 = libdeflate_crc32(writer->result.crc32, packed.data, packed.len);
}

static int append(struct writer *writer, struct span packed, struct error *err)
{
	AUTO(processor) struct processor processor = processor_take();
	writer->result.size += packed.len;
	if (fd_write_all(writer->fd, packed.data, packed.len, writer->path, err) < 0)
		return -1;
	for (; writer->result.size - writer->dropped >= PAGE_CACHE_STEP; writer->dropped += PAGE_CACHE_STEP)
		page_cache_drop(writer->fd, writer->dropped, writer->dropped + PAGE_CACHE_STEP);
	return 0;
}

static int emit(struct writer *writer, const void *data, size_t len, struct error *err)
{
	hash_packed(writer, (struct span){ data, len });
	return append(writer, (struct span){ data, len }, err);
}

static int write_pieces(void *context, size_t thread, struct error *err)
{
	struct writer *writer = context;
	AUTO(piece) struct piece piece = PIECE_INIT;
	for (uint64_t index; claim_piece(writer, &index);) {
		if (piece_make(&piece, &writer->plan, index * PIECE_SIZE, err) < 0)
			return give_up(writer);

		if (!await_turn(writer, STAGE_PLAIN, index))
			break;
		if (hash_plain(writer, &piece, index * PIECE_SIZE, err) < 0)
			return give_up(writer);
		end_turn(writer, STAGE_PLAIN);

		if (!await_turn(writer, STAGE_PACKED, index))
			break;
		hash_packed(writer, buf_span(&piece.packed));
		end_turn(writer, STAGE_PACKED);

		if (!await_turn(writer, STAGE_FILE, index))
			break;
		piece_locate_copies(&writer->plan, index * PIECE_SIZE, writer->result.size);
		if (append(writer, buf_span(&piece.packed), err) < 0)
			return give_up(writer);
		end_turn(writer, STAGE_FILE);
	}
	return 0;
}

/* RFC 1952. One member only: Python's streaming tarfile refuses several. */
static int write_gzip(struct writer *writer, int threads, struct error *err)
{
	static const unsigned char header[] = { 0x1f, 0x8b, METHOD_DEFLATE, 0, 0, 0, 0, 0, 0, 0xff };
	static const unsigned char empty_last_block[] = { 3, 0 };
	if (emit(writer, header, sizeof(header), err) < 0 ||
	    parallel_for(threads, threads, write_pieces, writer, err) < 0 ||
	    emit(writer, empty_last_block, sizeof(empty_last_block), err) < 0)
		return -1;
	const uint32_t trailer[] = { htole32(writer->plain_crc32), htole32((uint32_t)writer->plan.size) };
	return emit(writer, trailer, sizeof(trailer), err);
}

static void writer_cleanup(struct writer *writer)
{
	hasher_cleanup(&writer->plain_hash);
	hasher_cleanup(&writer->packed_hash);
}

int layer_write(struct layer_digests *out, int fd, const char *path, const struct layer_entries *entries, int threads,
		struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(writer)
	struct writer writer = {
		.plan = tar_plan_make(&scratch, entries),
		.path = path,
		.fd = fd,
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.advanced = PTHREAD_COND_INITIALIZER,
	};
	int useful_threads = MIN(MAX_THREADS, howmany(writer.plan.size, PIECE_SIZE * PIECES_PER_THREAD));
	if (write_gzip(&writer, MAX(1, MIN(threads, useful_threads)), err) < 0)
		return -1;
	*out = writer.result;
	out->blob = hasher_finish(&writer.packed_hash);
	out->diff_id = hasher_finish(&writer.plain_hash);
	return 0;
}
