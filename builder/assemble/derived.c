#include "builder/assemble/derived.h"
#include "common/file.h"
#include "common/log.h"
#include "common/map.h"
#include "common/path.h"
#include "common/staged.h"
#include "images/layer.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <time.h>

#define INDEX_NAME "index"

enum { READ_CHUNK = 256 << 10 };

/* Each key locks one byte of one file, so no lock files pile up. Where there are no locks, work is only repeated. */
static bool lock_key(int fd, const char *key)
{
	struct flock byte = { .l_type = F_WRLCK, .l_start = hash_bytes(span_of(key)) & INT32_MAX, .l_len = 1 };
	return fd >= 0 && TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &byte)) == 0;
}

int derived_claim(struct derived *entry, struct arena *arena, const struct store *store, const char *area,
		  const char *key, struct error *err)
{
	const char *parent, *staging_area;
	if (store_area(&parent, arena, store, path_join(arena, "derived", area), err) < 0 ||
	    store_area(&staging_area, arena, store, "tmp", err) < 0)
		return -1;
	entry->dir = path_join(arena, parent, key);
	entry->staging = arena_printf(arena, "%s/%s-%s", staging_area, area, key);
	entry->lock_fd = open(path_join(arena, parent, ".lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (!lock_key(entry->lock_fd, key))
		entry->staging = arena_printf(arena, "%s-%lx-%d", entry->staging, (long)time(NULL), gettid());
	return 0;
}

static time_t boot_time(void)
{
	struct timespec uptime;
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	return time(NULL) - uptime.tv_sec;
}

bool derived_read_index(struct span *index, struct arena *arena, struct derived *entry)
{
	const char *path = path_join(arena, entry->dir, INDEX_NAME);
	struct error ignored;
	struct stat status;
	uint32_t crc32;
	if (stat(path, &status) < 0 || file_read(index, arena, path, &ignored) < 0 || index->len < sizeof(crc32))
		return false;
	entry->dir_fd = open(entry->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	/* A power cut can lose content and keep its inode, so no seal outlasts a reboot. */
	if (status.st_mtim.tv_sec > boot_time())
		entry->sealed = status.st_mtim;
	index->len -= sizeof(crc32);
	memcpy(&crc32, index->data + index->len, sizeof(crc32));
	return crc32 == libdeflate_crc32(0, index->data, index->len);
}

static bool content_matches(int dir_fd, const char *name, struct derived_file expected)
{
	AUTO(fd) int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	AUTO(heap) char *chunk = xrealloc(NULL, READ_CHUNK);
	uint32_t crc32 = 0;
	for (uint64_t left = expected.size; left;) {
		ssize_t got = read(fd, chunk, READ_CHUNK);
		if (got <= 0 || (uint64_t)got > left)
			return false;
		crc32 = libdeflate_crc32(crc32, chunk, got);
		left -= got;
	}
	return crc32 == expected.crc32;
}

static bool is_before(struct timespec a, struct timespec b)
{
	return a.tv_sec < b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec < b.tv_nsec);
}

bool derived_file_is_intact(const struct derived *entry, const char *name, struct derived_file expected,
			    struct stat *status)
{
	if (fstatat(entry->dir_fd, name, status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    status->st_mode != (S_IFREG | expected.mode) || (uint64_t)status->st_size != expected.size ||
	    status->st_mtime != LAYER_MTIME)
		return false;
	return is_before(status->st_ctim, entry->sealed) || content_matches(entry->dir_fd, name, expected);
}

int derived_begin(struct derived *entry, struct error *err)
{
	entry->staged = true;
	return tree_remove(entry->staging, err) < 0 ? -1 : dir_make(entry->staging, err);
}

int derived_finish_file(int *fd, const char *path, mode_t mode, struct error *err)
{
	static const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = LAYER_MTIME } };
	if (fchmod(*fd, mode) < 0 || futimens(*fd, times) < 0 || close(take_fd(fd)) < 0)
		return error_sys(err, ERR_DISK, "cannot write '%s'", path);
	return 0;
}

int derived_commit(struct derived *entry, struct span index, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(buf) struct buf content = BUF_INIT;
	uint32_t crc32 = libdeflate_crc32(0, index.data, index.len);
	buf_add_span(&content, index);
	buf_add(&content, &crc32, sizeof(crc32));
	if (file_write(path_join(&scratch, entry->staging, INDEX_NAME), buf_span(&content), 0644, err) < 0 ||
	    dir_replace(entry->staging, entry->dir, err) < 0)
		return -1;
	entry->staged = false;
	return 0;
}

static void seal(void *index_path)
{
	utimensat(AT_FDCWD, index_path, NULL, 0);
}

void derived_seal_later(struct arena *arena, const struct derived *entry)
{
	arena_defer(arena, seal, path_join(arena, entry->dir, INDEX_NAME));
}

void derived_cleanup(struct derived *entry)
{
	struct error err = ERROR_INIT;
	if (entry->staged && tree_remove(entry->staging, &err) < 0)
		log_debug("%s", err.message);
	/* Closing is not enough while a forked child has the descriptor. */
	if (entry->lock_fd >= 0)
		fcntl(entry->lock_fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	fd_cleanup(&entry->lock_fd);
	fd_cleanup(&entry->dir_fd);
}
