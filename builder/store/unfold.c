/* Anyone may have edited the layer, through an image that shares it. The streams that no longer give their files are
 * then deflated again from the unpacked ones: nearly every wheel was made by zlib, which repeats itself. */
#include "builder/store/folded.h"
#include "builder/store/in_use.h"
#include "builder/store/incoming.h"
#include "common/archive.h"
#include "common/file.h"
#include "common/inflate.h"
#include "common/log.h"
#include "common/path.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <zlib.h>

enum { CHUNK = 256 << 10, ZLIB_MEMORY_LEVEL = 8, MARK_BIT = 1 };

struct unfolding {
	const struct store *store;
	const char *sha256, *dir;
	const struct store *into; /* gets the whole file */
	int index_fd, layer_fd;
	struct fold_header header;
	struct folded_stream *streams;
	bool mending;
	bool *damaged; /* by stream */
	int level;     /* for those */
	char *chunk, *packed;
	struct incoming *file; /* NULL: the download is only hashed */
	struct hasher hasher;
};

/* In this file, ERR_INTEGRITY means that the fold is damaged. */
static int fail_to_open(const char *path, struct error *err)
{
	return error_sys(err, errno == ENOENT ? ERR_INTEGRITY : ERR_DISK, "cannot open '%s'", path);
}

static int read_exactly(const struct unfolding *job, int fd, void *data, size_t len, uint64_t offset, struct error *err)
{
	ssize_t got = offset <= INT64_MAX - len ? TEMP_FAILURE_RETRY(pread(fd, data, len, (off_t)offset)) : 0;
	if (got < 0)
		return error_sys(err, ERR_DISK, "cannot read '%s'", job->dir);
	return (size_t)got == len ? 0 : error_set(err, ERR_INTEGRITY, "it is cut short");
}

static int open_part(int *fd, struct arena *arena, const char *dir, const char *name, struct error *err)
{
	const char *path = path_join(arena, dir, name);
	if ((*fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		return fail_to_open(path, err);
	arena_defer_close(arena, *fd);
	return 0;
}

static int open_fold(struct unfolding *job, struct arena *arena, struct error *err)
{
	struct stat index;
	if (open_part(&job->index_fd, arena, job->dir, FOLD_INDEX, err) < 0 ||
	    open_part(&job->layer_fd, arena, job->dir, STORE_LAYER_FILE, err) < 0 ||
	    read_exactly(job, job->index_fd, &job->header, sizeof(job->header), 0, err) < 0)
		return -1;
	uint64_t count = job->header.stream_count;
	if (fstat(job->index_fd, &index) < 0 || count > (uint64_t)index.st_size / sizeof(*job->streams))
		return error_set(err, ERR_INTEGRITY, "it is cut short");
	job->header.unpacked[sizeof(job->header.unpacked) - 1] = '\0';
	job->streams = arena_array(arena, struct folded_stream, count);
	job->damaged = arena_array(arena, bool, count);
	job->chunk = arena_array(arena, char, CHUNK);
	job->packed = arena_array(arena, char, CHUNK);
	return read_exactly(job, job->index_fd, job->streams, count * sizeof(*job->streams), sizeof(job->header), err);
}

static int emit(struct unfolding *job, const void *data, size_t len, struct error *err)
{
	if (job->file)
		return incoming_write(job->file, data, len, err);
	hasher_add(&job->hasher, data, len);
	return 0;
}

static int emit_range(struct unfolding *job, int fd, uint64_t *position, uint64_t count, struct error *err)
{
	for (size_t len; (len = MIN(CHUNK, count)); count -= len, *position += len) {
		if (read_exactly(job, fd, job->chunk, len, *position, err) < 0 || emit(job, job->chunk, len, err) < 0)
			return -1;
	}
	return 0;
}

/* Reads a stream from the layer, with its last block marked again. */
struct stream_reader {
	const struct unfolding *job;
	const struct folded_stream *folded;
	uint64_t done, length;
	uint32_t crc32;
};

static ssize_t read_stream(void *context, void *data, size_t room, struct error *err)
{
	struct stream_reader *reader = context;
	const struct folded_stream *folded = reader->folded;
	size_t len = MIN(room, reader->length - reader->done);
	if (read_exactly(reader->job, reader->job->layer_fd, data, len, folded->copied_to + reader->done, err) < 0)
		return -1;
	uint64_t mark = folded->stream.last_block_bit / NBBY;
	if (reader->done <= mark && mark - reader->done < len)
		((unsigned char *)data)[mark - reader->done] |= MARK_BIT << folded->stream.last_block_bit % NBBY;
	reader->done += len;
	return (ssize_t)len;
}

static int emit_copied(struct unfolding *job, const struct folded_stream *folded, struct error *err)
{
	struct stream_reader reader = { job, folded, .length = folded_length(folded) };
	for (ssize_t len; (len = read_stream(&reader, job->chunk, CHUNK, err));) {
		if (len < 0 || emit(job, job->chunk, len, err) < 0)
			return -1;
	}
	return 0;
}

static int open_unpacked(int *fd, struct arena *arena, const struct unfolding *job, uint64_t number, struct error *err)
{
	return open_part(fd, arena, path_join(arena, job->store->dir, job->header.unpacked),
			 arena_printf(arena, "%ju", (uintmax_t)number), err);
}

static void deflater_cleanup(z_stream *deflater)
{
	deflateEnd(deflater);
}

static int emit_deflated(struct unfolding *job, const struct folded_stream *folded, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(deflater) z_stream deflater = { 0 };
	int fd, status = Z_OK;
	if (open_unpacked(&fd, &scratch, job, folded->number, err) < 0)
		return -1;
	if (deflateInit2(&deflater, job->level, Z_DEFLATED, -MAX_WBITS, ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		BUG("zlib is out of memory");
	bool ended = false;
	for (uint64_t length = folded_length(folded); status == Z_OK && deflater.total_out <= length + 1;) {
		if (!deflater.avail_in && !ended) {
			ssize_t got = TEMP_FAILURE_RETRY(read(fd, job->chunk, CHUNK));
			if (got < 0)
				return error_sys(err, ERR_DISK, "cannot read in '%s'", job->header.unpacked);
			deflater.next_in = (Bytef *)job->chunk;
			deflater.avail_in = got;
			ended = got == 0;
		}
		uint64_t before = MIN(length, deflater.total_out);
		deflater.next_out = (Bytef *)job->packed;
		deflater.avail_out = CHUNK;
		status = deflate(&deflater, ended ? Z_FINISH : Z_NO_FLUSH);
		if (emit(job, job->packed, MIN(length, deflater.total_out) - before, err) < 0)
			return -1;
	}
	if (status != Z_STREAM_END || deflater.total_out != folded_length(folded) + 1)
		return error_set(err, ERR_INTEGRITY, "its unpacked files do not compress to the same bytes");
	return 0;
}

static int emit_file(struct unfolding *job, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(archive) struct archive_reader *tar = NULL;
	int fd;
	if (job->mending)
		return open_unpacked(&fd, &scratch, job, job->header.file.number, err) < 0
			       ? -1
			       : emit_range(job, fd, &(uint64_t){ 0 }, job->header.size, err);
	if (archive_open(&tar, path_join(&scratch, job->dir, STORE_LAYER_FILE), err) < 0)
		return -1;
	struct archive_item item;
	for (uint64_t position = 0; position <= job->header.file.position; position++) {
		enum next_result next = archive_next(tar, &item, err);
		if (next != NEXT_ITEM)
			return next == NEXT_ERROR ? -1 : error_set(err, ERR_INTEGRITY, "it is cut short");
	}
	for (ssize_t len; (len = archive_read(tar, job->chunk, CHUNK, err));) {
		if (len < 0 || emit(job, job->chunk, len, err) < 0)
			return -1;
	}
	return 0;
}

static int emit_download(struct unfolding *job, struct error *err)
{
	if (!job->header.stream_count)
		return emit_file(job, err);
	uint64_t position = sizeof(job->header) + job->header.stream_count * sizeof(*job->streams), done = 0;
	for (size_t i = 0; i < job->header.stream_count; i++) {
		const struct folded_stream *folded = &job->streams[i];
		if (emit_range(job, job->index_fd, &position, folded->stream.offset - done, err) < 0 ||
		    (job->damaged[i] ? emit_deflated(job, folded, err) : emit_copied(job, folded, err)) < 0)
			return -1;
		done = folded->stream.offset + folded_length(folded);
	}
	return emit_range(job, job->index_fd, &position, job->header.size - done, err);
}

static int write_download(struct blob *out, struct arena *arena, struct unfolding *job, struct error *err)
{
	if ((job->file->size && incoming_restart(job->file, err) < 0) || emit_download(job, err) < 0)
		return -1;
	return incoming_commit(out, arena, job->into, job->file, job->sha256, job->dir, err);
}

static int add_to_crc(void *context, const void *data, size_t len, struct error *err)
{
	struct stream_reader *reader = context;
	reader->crc32 = libdeflate_crc32(reader->crc32, data, len);
	return 0;
}

static int find_damage(struct unfolding *job, struct error *err)
{
	bool found = false;
	for (size_t i = 0; i < job->header.stream_count; i++) {
		const struct folded_stream *folded = &job->streams[i];
		struct stream_reader reader = { job, folded, .length = folded_length(folded) + 1 };
		struct inflate_marks marks;
		int result = inflate_stream(&marks, &(struct inflate_ends){ read_stream, add_to_crc, &reader }, err);
		if (result < 0 && err->kind != ERR_INTEGRITY)
			return -1;
		found |= job->damaged[i] = result < 0 || reader.crc32 != folded->crc32;
	}
	return found ? 0 : error_set(err, ERR_INTEGRITY, "it does not give the download's hash");
}

static int mend(struct blob *out, struct arena *arena, struct unfolding *job, struct error *err)
{
	static const int usual_levels[] = { 6, Z_BEST_SPEED, Z_BEST_COMPRESSION };
	bool deflated = job->header.stream_count;
	if (deflated && find_damage(job, err) < 0)
		return -1;
	log_info("mending a download from its unpacked files, since the layer that holds it was changed");
	job->mending = true;
	for (size_t i = 0; i < (deflated ? ARRAY_SIZE(usual_levels) : 1); i++) {
		job->level = usual_levels[i];
		int result = write_download(out, arena, job, err);
		if (result == 0 || err->kind != ERR_INTEGRITY)
			return result;
	}
	return error_set(err, ERR_INTEGRITY,
			 "the layer that held it was changed, perhaps through an image that shares it, "
			 "and its unpacked files do not give the same bytes");
}

/* STORE_DAMAGED if the fold was that and is now gone; `out` is set even then, if it could be mended. */
static enum store_state restore(struct blob *out, struct arena *arena, const struct store *store, const char *sha256,
				const struct store *into, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(incoming) struct incoming file = INCOMING_INIT;
	struct unfolding job = { store, sha256, fold_dir(&scratch, store, sha256), into, .file = &file };
	/* As for a download, the others wait and then find it. */
	if (incoming_resume(&file, &scratch, into, sha256, err) < 0)
		return STORE_ERROR;
	file.resumable = false;
	file.made = store_download_time(store, sha256);
	if (store_find_whole(out, arena, store, sha256) || !dir_exists(job.dir))
		return STORE_INTACT;
	int result = open_fold(&job, &scratch, err);
	if (result == 0) {
		if (write_download(out, arena, &job, err) == 0)
			return STORE_INTACT;
		result = err->kind == ERR_INTEGRITY ? mend(out, arena, &job, err) : -1;
	}
	if (result < 0 && err->kind != ERR_INTEGRITY)
		return STORE_ERROR;
	if (result < 0)
		log_warning("the download %s is lost, and must be fetched again: %s", sha256, err->message);
	return store_drop(store, job.dir, err) < 0 ? STORE_ERROR : STORE_DAMAGED;
}

/* A store that is read-only, another user's or full still has to give what it holds. */
static bool restore_elsewhere(struct blob *out, struct arena *arena, const struct store *store, const char *sha256)
{
	struct error err = ERROR_INIT;
	struct store temporary = { 0 };
	if (dir_make_temporary(&temporary.dir, arena, NULL, &err) < 0 ||
	    restore(out, arena, store, sha256, &temporary, &err) == STORE_ERROR)
		log_debug("%s", err.message);
	return out->path;
}

bool store_unfold(struct blob *out, struct arena *arena, const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *dir = fold_dir(&scratch, store, sha256);
	struct error err = ERROR_INIT;
	struct blob found = { 0 };
	if (!dir_exists(dir))
		return false;
	if (restore(&found, arena, store, sha256, store, &err) == STORE_ERROR && !found.path &&
	    !restore_elsewhere(&found, arena, store, sha256))
		log_warning("cannot put the download %s together again: %s", sha256, err.message);
	if (found.path)
		*out = found;
	return found.path;
}

enum store_state store_check_fold(const struct store *store, const char *sha256, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct unfolding job = { store, sha256, fold_dir(&scratch, store, sha256) };
	store_use(store, "blobs", sha256);
	int result = open_fold(&job, &scratch, err) < 0 ? -1 : emit_download(&job, err);
	bool same = str_is(hasher_finish(&job.hasher).hex, sha256);
	hasher_cleanup(&job.hasher);
	if (result < 0 && err->kind != ERR_INTEGRITY)
		return STORE_ERROR;
	if (result == 0 && same)
		return STORE_INTACT;
	struct blob whole;
	if (!store_find_whole(&whole, &scratch, store, sha256))
		return restore(&whole, &scratch, store, sha256, store, err);
	return store_drop(store, job.dir, err) < 0 ? STORE_ERROR : STORE_DAMAGED;
}
