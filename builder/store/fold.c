#include "builder/store/folded.h"
#include "builder/store/in_use.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/staged.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#define KEPT_WHOLE "kept-whole"

/* What is left must be written again, so at least this part of a download has to go. */
enum { LEAST_SHARE = 4, WRITE_CHUNK = 256 << 10 };

static bool is_kept_whole(const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span nothing;
	return store_recall(&nothing, &scratch, store, KEPT_WHOLE, sha256);
}

void store_keep_whole(const struct store *store, const struct blob *blob)
{
	if (blob->size < SMALLEST_FOLDED)
		return;
	if (!is_kept_whole(store, blob->sha256))
		store_remember(store, KEPT_WHOLE, blob->sha256, span_of(""));
	AUTO(arena) struct arena scratch = ARENA_INIT;
	if (file_is_regular(store_blob_path(&scratch, store, blob->sha256)))
		tree_discard(fold_dir(&scratch, store, blob->sha256));
}

static uint64_t whole_size(const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct stat file;
	return lstat(store_blob_path(&scratch, store, sha256), &file) == 0 ? file.st_size : 0;
}

struct timespec store_download_time(const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct stat status;
	bool found = lstat(fold_dir(&scratch, store, sha256), &status) == 0 ||
		     lstat(store_blob_path(&scratch, store, sha256), &status) == 0;
	return found ? status.st_mtim : (struct timespec){ 0 };
}

static bool is_foldable(const struct store *store, const char *sha256, uint64_t size)
{
	return size >= SMALLEST_FOLDED && !is_kept_whole(store, sha256) && access(store->dir, W_OK) == 0;
}

bool store_may_fold(const struct store *store, const char *sha256)
{
	return is_foldable(store, sha256, whole_size(store, sha256));
}

bool store_fold_saves_enough(const struct store *store, const struct fold *fold)
{
	uint64_t saved = 0;
	vec_each (folded, &fold->streams)
		saved += folded_length(folded);
	return saved > whole_size(store, fold->sha256) / LEAST_SHARE;
}

uint64_t store_folded_size(const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	store_use(store, "blobs", sha256);
	const char *dir = fold_dir(&scratch, store, sha256);
	AUTO(fd) int fd = open(path_join(&scratch, dir, FOLD_INDEX), O_RDONLY | O_CLOEXEC);
	struct fold_header header;
	bool present = fd >= 0 && read(fd, &header, sizeof(header)) == sizeof(header) &&
		       file_is_regular(path_join(&scratch, dir, STORE_LAYER_FILE));
	if (present)
		futimens(fd, NULL);
	return present ? header.size : 0;
}

bool store_is_folded(const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	if (!store_folded_size(store, sha256))
		return false;
	if (whole_size(store, sha256))
		store_hold(&scratch, store, sha256);
	return true;
}

struct index_writer {
	const struct blob *blob;
	const char *path;
	int from, to;
	struct buf pending;
};

static int flush(struct index_writer *writer, struct error *err)
{
	int result = fd_write_all(writer->to, writer->pending.data, writer->pending.len, writer->path, err);
	buf_resize(&writer->pending, 0);
	return result;
}

static int keep_range(struct index_writer *writer, uint64_t start, uint64_t end, struct error *err)
{
	if (start > end)
		return error_set(err, ERR_INTEGRITY, "its streams overlap");
	for (size_t len; (len = MIN(WRITE_CHUNK, end - start)); start += len) {
		if (pread(writer->from, buf_reserve(&writer->pending, len), len, (off_t)start) != (ssize_t)len)
			return error_sys(err, ERR_DISK, "cannot read '%s'", writer->blob->path);
		buf_resize(&writer->pending, writer->pending.len + len);
		if (writer->pending.len >= WRITE_CHUNK && flush(writer, err) < 0)
			return -1;
	}
	return 0;
}

static void index_writer_cleanup(struct index_writer *writer)
{
	fd_cleanup(&writer->from);
	fd_cleanup(&writer->to);
	buf_cleanup(&writer->pending);
}

static int write_index(const char *path, const struct blob *blob, const struct fold_header *header,
		       const struct fold *fold, struct error *err)
{
	AUTO(index_writer)
	struct index_writer writer = { blob, path, open(blob->path, O_RDONLY | O_CLOEXEC),
				       open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666) };
	if (writer.from < 0 || writer.to < 0)
		return error_sys(err, ERR_DISK, "cannot open '%s'", writer.from < 0 ? blob->path : path);
	buf_add(&writer.pending, header, sizeof(*header));
	buf_add(&writer.pending, fold->streams.items, fold->streams.len * sizeof(*fold->streams.items));
	uint64_t done = 0;
	vec_each (folded, &fold->streams) {
		if (keep_range(&writer, done, folded->stream.offset, err) < 0)
			return -1;
		done = folded->stream.offset + folded_length(folded);
	}
	if (keep_range(&writer, done, blob->size, err) < 0 || flush(&writer, err) < 0)
		return -1;
	return close(take_fd(&writer.to)) < 0 ? error_sys(err, ERR_DISK, "cannot write '%s'", path) : 0;
}

static int by_offset(const void *a, const void *b)
{
	uint64_t left = ((const struct folded_stream *)a)->stream.offset,
		 right = ((const struct folded_stream *)b)->stream.offset;
	return (left > right) - (left < right);
}

static int link_layer(const struct store *store, const struct blob *blob, const char *layer, const char *to,
		      struct error *err)
{
	if (link(layer, to) == 0)
		return 0;
	bool never = errno == EPERM || errno == EXDEV || errno == EOPNOTSUPP || errno == ENOSYS;
	error_format_errno(err, ERR_DISK, "cannot link '%s'", layer);
	if (never)
		store_keep_whole(store, blob);
	return -1;
}

static int write_fold(const struct store *store, const struct blob *blob, const struct fold *fold,
		      struct folded_file file, const char *layer, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	const char *staging, *area;
	if (store_make_scratch(&staging, &arena, store, err) < 0 || store_area(&area, &arena, store, "folded", err) < 0)
		return -1;
	/* The scratch folder itself becomes the entry: removing one can wait for the disk, and holds up all staging
	 * meanwhile. It is private, and the cache may be a group's. */
	struct stat shared;
	if (stat(area, &shared) < 0 || chmod(staging, shared.st_mode & ALLPERMS) < 0)
		return error_sys(err, ERR_DISK, "cannot set the mode of '%s'", staging);
	const char *index = path_join(&arena, staging, FOLD_INDEX);
	struct fold_header header = { blob->size, fold->streams.len, file };
	snprintf(header.unpacked, sizeof(header.unpacked), "%s", path_relative(&arena, store->dir, fold->unpacked));
	if (link_layer(store, blob, layer, path_join(&arena, staging, STORE_LAYER_FILE), err) < 0 ||
	    (fold->streams.len ? write_index(index, blob, &header, fold, err)
			       : file_write(index, (struct span){ (char *)&header, sizeof(header) }, 0644, err)) < 0)
		return -1;
	struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, store_download_time(store, blob->sha256) };
	if (times[1].tv_sec)
		utimensat(AT_FDCWD, staging, times, 0);
	return dir_replace(staging, path_join(&arena, area, blob->sha256), err);
}

bool store_fold(const struct store *store, struct fold *fold, const char *layer)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct error err = ERROR_INIT;
	struct blob blob;
	if (!store_find_whole(&blob, &scratch, store, fold->sha256))
		return false;
	vec_sort(&fold->streams, by_offset);
	if (write_fold(store, &blob, fold, (struct folded_file){ 0 }, layer, &err) == 0)
		return true;
	log_debug("%s is not folded: %s", blob.sha256, err.message);
	return false;
}

void store_fold_file(const struct store *store, const struct blob *download, const char *unpacked,
		     struct folded_file file, const char *layer)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct error err = ERROR_INIT;
	if (!is_foldable(store, download->sha256, download->size))
		return;
	store_use(store, "blobs", download->sha256);
	store_hold(&scratch, store, download->sha256);
	if (write_fold(store, download, &(struct fold){ download->sha256, unpacked }, file, layer, &err) < 0)
		log_debug("%s is not folded: %s", download->sha256, err.message);
}
