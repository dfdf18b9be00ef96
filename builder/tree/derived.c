#include "builder/tree/derived.h"
#include "builder/store/in_use.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/staged.h"
#include "images/layer.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/syscall.h>
#include <time.h>

#define INDEX_NAME "index"
#define STAMPS_NAME "stamps"

/* Each key locks one byte of one file, so no lock files pile up. Where there are no locks, work is only repeated. */
static bool lock_key(int fd, const char *key)
{
	struct flock byte = store_lock_byte(key, F_WRLCK);
	return fd >= 0 && TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &byte)) == 0;
}

int derived_claim(struct derived *entry, struct arena *arena, const struct store *store, const char *area,
		  const char *key, struct error *err)
{
	const char *parent, *staging_area;
	if (store_area(&parent, arena, store, path_join(arena, "derived", area), err) < 0 ||
	    store_area(&staging_area, arena, store, "tmp", err) < 0)
		return -1;
	store_use(store, path_join(arena, "derived", area), key);
	entry->dir = path_join(arena, parent, key);
	entry->staging = arena_printf(arena, "%s/%s-%s", staging_area, area, key);
	entry->lock_fd = open(path_join(arena, parent, ".lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (!lock_key(entry->lock_fd, key))
		entry->staging =
			arena_printf(arena, "%s-%lx-%d", entry->staging, (long)time(NULL), (int)syscall(SYS_gettid));
	return 0;
}

enum store_state derived_read_index(struct span *index, struct arena *arena, struct derived *entry, struct error *err)
{
	const char *path = path_join(arena, entry->dir, INDEX_NAME);
	uint32_t crc32;
	if (access(path, F_OK) < 0 && (errno == ENOENT || errno == ENOTDIR))
		return STORE_DAMAGED;
	if (file_read(index, arena, path, err) < 0) {
		err->kind = ERR_DISK;
		return STORE_ERROR;
	}
	entry->dir_fd = open(entry->dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (entry->dir_fd < 0)
		return error_sys(err, ERR_DISK, "cannot open '%s'", entry->dir);
	if (index->len < sizeof(crc32))
		return STORE_DAMAGED;
	index->len -= sizeof(crc32);
	memcpy(&crc32, index->data + index->len, sizeof(crc32));
	return crc32 == libdeflate_crc32(0, index->data, index->len) ? STORE_INTACT : STORE_DAMAGED;
}

/* A stamp that is torn, stale or missing matches no inode, so their file needs no care. */
static uint64_t *read_stamps(int fd, size_t count)
{
	uint64_t *stamps = xcalloc(count + 1, sizeof(*stamps));
	(void)!pread(fd, stamps, count * sizeof(*stamps), 0);
	return stamps;
}

void derived_read_stamps(const struct derived *entry, struct shared_file *files, size_t count)
{
	AUTO(fd) int fd = openat(entry->dir_fd, STAMPS_NAME, O_RDONLY | O_CLOEXEC);
	AUTO(heap) uint64_t *stamps = read_stamps(fd, count);
	for (size_t i = 0; i < count; i++)
		files[i].stamp = stamps[i];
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

struct stamps_file {
	const char *path;
	const struct shared_file *files;
	size_t count;
};

static void write_stamps(void *resource)
{
	const struct stamps_file *kept = resource;
	AUTO(fd) int fd = open(kept->path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	AUTO(heap) uint64_t *stamps = read_stamps(fd, kept->count);
	bool changed = false;
	for (size_t i = 0; i < kept->count; i++) {
		changed |= stamps[i] != kept->files[i].stamp;
		stamps[i] = kept->files[i].stamp;
	}
	if (changed)
		(void)!pwrite(fd, stamps, kept->count * sizeof(*stamps), 0);
}

void derived_use(struct arena *arena, const struct derived *entry, struct shared_file *files, size_t count)
{
	utimensat(AT_FDCWD, path_join(arena, entry->dir, INDEX_NAME), NULL, 0);
	struct stamps_file *kept = arena_new(arena, struct stamps_file);
	*kept = (struct stamps_file){ path_join(arena, entry->dir, STAMPS_NAME), files, count };
	arena_defer(arena, write_stamps, kept);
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
