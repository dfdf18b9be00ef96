#include "builder/tree/shared_file.h"
#include "common/file.h"
#include "common/map.h"
#include "common/path.h"
#include "images/layer.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <pthread.h>
#include <sys/param.h>

enum { READ_CHUNK = 256 << 10 };

static uint64_t boot;

static void read_boot(void)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	boot = hash_bytes(span_of(file_read_optional(&scratch, "/proc/sys/kernel/random/boot_id")));
}

/* A power cut can lose content and keep its inode, so no stamp outlasts a reboot. */
static uint64_t stamp_of(const struct shared_file *file, const struct stat *status)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, read_boot);
	const uint64_t state[] = { boot,
				   status->st_dev,
				   status->st_ino,
				   status->st_ctim.tv_sec,
				   status->st_ctim.tv_nsec,
				   file->crc32,
				   hash_bytes(span_of(file->sha256)) };
	return hash_bytes((struct span){ (const char *)state, sizeof(state) }) ?: 1;
}

static bool attributes_match(const struct shared_file *file, const struct stat *status)
{
	return S_ISREG(status->st_mode) && (uint64_t)status->st_size == file->size &&
	       (!file->mode || ((status->st_mode & ALLPERMS) == file->mode && status->st_mtim.tv_sec == LAYER_MTIME &&
				status->st_mtim.tv_nsec == 0));
}

static bool is_known_intact(const struct shared_file *file, const struct stat *status)
{
	return attributes_match(file, status) && stamp_of(file, status) == file->stamp;
}

static void note_intact(struct shared_file *file, const struct stat *status)
{
	file->stamp = stamp_of(file, status);
	file->inode = status->st_ino;
	file->device = status->st_dev;
}

void shared_file_trust(struct shared_file *file, int dir_fd, const char *name)
{
	struct stat status;
	if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		note_intact(file, &status);
}

static enum store_state fail_to_read(const char *name, struct error *err)
{
	return errno == ENOENT || errno == ENOTDIR ? STORE_DAMAGED : error_sys(err, ERR_DISK, "cannot read '%s'", name);
}

/* `status` is from before the reading, so that an edit during it shows next time. */
static enum store_state check_content(const struct shared_file *file, int dir_fd, const char *name, struct stat *status,
				      struct error *err)
{
	AUTO(fd) int fd = openat(dir_fd, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || fstat(fd, status) < 0)
		return fail_to_read(name, err);
	if (!attributes_match(file, status))
		return STORE_DAMAGED;
	AUTO(heap) char *chunk = xrealloc(NULL, MIN(READ_CHUNK, file->size + 1));
	AUTO(hasher) struct hasher hasher = HASHER_INIT;
	uint32_t crc32 = 0;
	for (uint64_t left = file->size; left;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, chunk, MIN(READ_CHUNK, left)));
		if (got <= 0)
			return got < 0 ? fail_to_read(name, err) : STORE_DAMAGED;
		if (file->sha256)
			hasher_add(&hasher, chunk, got);
		else
			crc32 = libdeflate_crc32(crc32, chunk, got);
		left -= got;
	}
	bool same = file->sha256 ? str_is(hasher_finish(&hasher).hex, file->sha256) : crc32 == file->crc32;
	return same ? STORE_INTACT : STORE_DAMAGED;
}

enum store_state shared_file_check(struct shared_file *file, int dir_fd, const char *name, struct error *err)
{
	struct stat status;
	if (fstatat(dir_fd, name, &status, file->mode ? AT_SYMLINK_NOFOLLOW : 0) < 0)
		return fail_to_read(name, err);
	if (!attributes_match(file, &status))
		return STORE_DAMAGED;
	enum store_state state =
		is_known_intact(file, &status) ? STORE_INTACT : check_content(file, dir_fd, name, &status, err);
	if (state == STORE_INTACT)
		note_intact(file, &status);
	return state;
}

/* After our own link or unlink. */
static void carry_over(struct shared_file *file, const struct stat *before, const struct stat *after)
{
	if (is_known_intact(file, before) && after->st_ino == before->st_ino && attributes_match(file, after))
		note_intact(file, after);
}

static int place_copy(struct shared_file *file, const char *from, const char *to, struct error *err)
{
	static const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = LAYER_MTIME } };
	struct stat status;
	if (file_copy(from, to, file->mode ?: 0644, err) < 0)
		return lstat(from, &status) < 0 && errno == ENOENT ? STORE_DAMAGED : -1;
	if (utimensat(AT_FDCWD, to, times, 0) < 0)
		return error_sys(err, ERR_DISK, "cannot write '%s'", to);
	return lstat(from, &status) == 0 && is_known_intact(file, &status)
		       ? 0
		       : check_content(file, AT_FDCWD, to, &status, err);
}

enum store_state shared_file_place(struct shared_file *file, const char *from, int folder_fd, const char *to,
				   struct error *err)
{
	const char *name = folder_fd == AT_FDCWD ? to : path_base(to);
	struct stat before, after;
	if (lstat(from, &before) < 0)
		return fail_to_read(from, err);
	if (linkat(AT_FDCWD, from, folder_fd, name, 0) < 0) {
		file->copied = true;
		return place_copy(file, from, to, err);
	}
	if (fstatat(folder_fd, name, &after, AT_SYMLINK_NOFOLLOW) == 0)
		carry_over(file, &before, &after);
	return STORE_INTACT;
}

static int by_inode(const void *a, const void *b)
{
	ino_t left = (*(struct shared_file *const *)a)->inode, right = (*(struct shared_file *const *)b)->inode;
	return (left > right) - (left < right);
}

static void unlink_shared(void *context, int dir_fd, const char *name, ino_t inode)
{
	const struct shared_files *files = context;
	const struct shared_file *key = &(struct shared_file){ .inode = inode };
	struct shared_file **found =
		files->len ? bsearch(&key, files->items, files->len, sizeof(void *), by_inode) : NULL;
	AUTO(fd) int fd = found ? openat(dir_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
	struct stat before, after;
	bool watched = fd >= 0 && fstat(fd, &before) == 0;
	if (unlinkat(dir_fd, name, 0) == 0 && watched && fstat(fd, &after) == 0)
		carry_over(*found, &before, &after);
}

struct unlinker shared_files_unlinker(struct shared_files *files)
{
	vec_sort(files, by_inode);
	return (struct unlinker){ unlink_shared, files };
}
