/* Files by their hash. Hashing gigabytes on every use would be too slow, so beside each blob lies the state of its
 * inode when it last matched. Any write changes that state, and so does a reboot, which is why nothing here is synced:
 * what a power cut has damaged is hashed again before it is used. */
#include "builder/store/folded.h"
#include "builder/store/in_use.h"
#include "builder/store/incoming.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/staged.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>

/* libcurl hands over 16 kB at a time, and a filesystem takes large, aligned writes at half the cost. */
enum { READ_CHUNK = 256 << 10, WRITE_CHUNK = 256 << 10 };

static const char *entry_path(struct arena *arena, const struct store *store, const char *area, const char *sha256)
{
	return arena_printf(arena, "%s/%s/%s", store->dir, area, sha256);
}

const char *store_blob_path(struct arena *arena, const struct store *store, const char *sha256)
{
	return entry_path(arena, store, "blobs", sha256);
}

static const char *describe_state(struct arena *arena, const struct stat *file)
{
	const char *boot = file_read_optional(arena, "/proc/sys/kernel/random/boot_id");
	return arena_printf(arena, "%ju %jd %jd.%ld %jd.%ld %s", (uintmax_t)file->st_ino, (intmax_t)file->st_size,
			    (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec, (intmax_t)file->st_ctim.tv_sec,
			    file->st_ctim.tv_nsec, boot ? boot : "");
}

/* If this fails or is torn, the blob is merely hashed again. */
static void record_state(const struct store *store, const char *sha256, const struct stat *file)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	const char *area;
	if (store_area(&area, &arena, store, "checked", &err) < 0 ||
	    file_write(path_join(&arena, area, sha256), span_of(describe_state(&arena, file)), 0644, &err) < 0)
		log_debug("%s", err.message);
}

static bool state_is_unchanged(const struct store *store, const char *sha256, const struct stat *file)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	const char *record = entry_path(&arena, store, "checked", sha256);
	if (!str_is(file_read_optional(&arena, record), describe_state(&arena, file)))
		return false;
	utimensat(AT_FDCWD, record, NULL, 0);
	return true;
}

static bool is_still_at(const char *path, const struct stat *file)
{
	struct stat now;
	return lstat(path, &now) == 0 && now.st_ino == file->st_ino;
}

enum store_state store_check_blob(const char *path, struct error *err)
{
	struct stat file;
	struct digest actual;
	if (lstat(path, &file) == 0 && !S_ISREG(file.st_mode))
		return STORE_DAMAGED;
	if (digest_of_file(&actual, path, err) < 0)
		return STORE_ERROR;
	return str_is(actual.hex, path_base(path)) ? STORE_INTACT : STORE_DAMAGED;
}

/* As store_check_blob, and drops a damaged one. */
static enum store_state check_content(const struct store *store, const char *path, const char *sha256,
				      const struct stat *file)
{
	struct error err = ERROR_INIT;
	enum store_state result = store_check_blob(path, &err);
	if (result == STORE_INTACT)
		record_state(store, sha256, file);
	/* Another process may have replaced it already. */
	if (result == STORE_ERROR ||
	    (result == STORE_DAMAGED && is_still_at(path, file) && store_drop(store, path, &err) < 0))
		log_warning("%s", err.message);
	return result;
}

bool store_find_whole(struct blob *out, struct arena *arena, const struct store *store, const char *sha256)
{
	if (!sha256 || !digest_valid(sha256))
		return false;
	store_use(store, "blobs", sha256);
	const char *path = store_blob_path(arena, store, sha256);
	struct stat file;
	if (lstat(path, &file) < 0)
		return false;
	if (file.st_size >= SMALLEST_FOLDED)
		store_hold(arena, store, sha256);
	/* It may have gone before it was held. */
	if (lstat(path, &file) < 0 ||
	    (!state_is_unchanged(store, sha256, &file) && check_content(store, path, sha256, &file) != STORE_INTACT))
		return false;
	*out = (struct blob){ path, path_base(path), file.st_size };
	return true;
}

bool store_find(struct blob *out, struct arena *arena, const struct store *store, const char *sha256)
{
	return sha256 && digest_valid(sha256) &&
	       (store_find_whole(out, arena, store, sha256) || store_unfold(out, arena, store, sha256));
}

bool store_has(uint64_t *size, const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct blob blob = { .size = sha256 && digest_valid(sha256) ? store_folded_size(store, sha256) : 0 };
	if (!blob.size && !store_find_whole(&blob, &arena, store, sha256))
		return false;
	if (size)
		*size = blob.size;
	return true;
}

bool store_drop_if_damaged(const struct store *store, const char *sha256)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct blob blob;
	struct stat file;
	return store_find_whole(&blob, &arena, store, sha256) && lstat(blob.path, &file) == 0 &&
	       check_content(store, blob.path, sha256, &file) == STORE_DAMAGED;
}

int incoming_open(struct incoming *file, struct arena *arena, const struct store *store, struct error *err)
{
	AUTO(staged) struct staged staged = STAGED_INIT;
	const char *staging;
	if (store_area(&staging, arena, store, "tmp", err) < 0 || staged_open(&staged, staging, err) < 0)
		return -1;
	AUTO(heap) char *path = TAKE(staged.path);
	*file = (struct incoming){ .fd = take_fd(&staged.fd), .path = arena_str(arena, path) };
	return 0;
}

/* The previous holder of the lock may have renamed or removed the file. */
static int open_locked(int *out, const char *path, struct error *err)
{
	for (;;) {
		AUTO(fd) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
		struct stat file;
		if (fd < 0 || fstat(fd, &file) < 0)
			return error_sys(err, ERR_DISK, "cannot write '%s'", path);
		if (flock(fd, LOCK_EX) < 0)
			return 0;
		if (is_still_at(path, &file)) {
			*out = take_fd(&fd);
			return 0;
		}
	}
}

int incoming_resume(struct incoming *file, struct arena *arena, const struct store *store, const char *sha256,
		    struct error *err)
{
	const char *area;
	if (store_area(&area, arena, store, "partial", err) < 0)
		return -1;
	const char *path = path_join(arena, area, sha256);
	if (open_locked(&file->fd, path, err) < 0)
		return -1;
	if (file->fd < 0) /* this filesystem has no locks, so nothing can be shared */
		return incoming_open(file, arena, store, err);
	file->path = path;
	file->resumable = true;

	AUTO(heap) char *chunk = xrealloc(NULL, READ_CHUNK);
	ssize_t count;
	while ((count = read(file->fd, chunk, READ_CHUNK)) > 0) {
		hasher_add(&file->hasher, chunk, count);
		file->size += count;
	}
	return count < 0 ? incoming_restart(file, err) : 0;
}

static int flush(struct incoming *file, struct error *err)
{
	int result = fd_write_all(file->fd, file->unwritten.data, file->unwritten.len, file->path, err);
	buf_resize(&file->unwritten, 0);
	if (result < 0)
		file->resumable = false; /* a full disk needs the room more */
	return result;
}

int incoming_write(void *context, const void *data, size_t len, struct error *err)
{
	struct incoming *file = context;
	hasher_add(&file->hasher, data, len);
	for (struct span rest = { data, len }; rest.len;) {
		struct span part = span_take(&rest, MIN(rest.len, WRITE_CHUNK - file->size % WRITE_CHUNK));
		buf_add_span(&file->unwritten, part);
		file->size += part.len;
		if (file->size % WRITE_CHUNK == 0 && flush(file, err) < 0)
			return -1;
	}
	return 0;
}

int incoming_restart(void *context, struct error *err)
{
	struct incoming *file = context;
	hasher_finish(&file->hasher);
	file->size = 0;
	buf_resize(&file->unwritten, 0);
	if (ftruncate(file->fd, 0) < 0 || lseek(file->fd, 0, SEEK_SET) < 0)
		return error_sys(err, ERR_DISK, "cannot write '%s'", file->path);
	return 0;
}

int incoming_commit(struct blob *out, struct arena *arena, const struct store *store, struct incoming *file,
		    const char *sha256, const char *name, struct error *err)
{
	struct digest actual = hasher_finish(&file->hasher);
	file->resumable = false;
	if (sha256 && !str_is(actual.hex, sha256)) {
		error_format(err, ERR_INTEGRITY, "'%s' has the wrong hash: its sha256 is %s, expected %s", name,
			     actual.hex, sha256);
		return error_hint(err,
				  "the file at the source differs from the locked one; the download was discarded");
	}
	if (store_find_whole(out, arena, store, actual.hex))
		return 0;

	const char *area;
	if (flush(file, err) < 0 || store_area(&area, arena, store, "blobs", err) < 0)
		return -1;
	const char *path = path_join(arena, area, actual.hex);
	if (file->size >= SMALLEST_FOLDED)
		store_hold(arena, store, actual.hex);
	if (file->made.tv_sec)
		futimens(file->fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, file->made });
	/* Closing a copy reports what a network filesystem failed to write, and keeps our lock. */
	if (close(dup(file->fd)) < 0 || rename(file->path, path) < 0)
		return error_sys(err, ERR_DISK, "cannot write '%s'", path);
	file->path = NULL;
	struct stat state;
	if (fstat(file->fd, &state) == 0)
		record_state(store, actual.hex, &state);
	*out = (struct blob){ path, path_base(path), file->size };
	return 0;
}

void incoming_cleanup(struct incoming *file)
{
	struct error ignored;
	if (file->path && !(file->resumable && file->size && flush(file, &ignored) == 0))
		unlink(file->path);
	if (file->fd >= 0)
		flock(file->fd, LOCK_UN); /* a forked child may still have the descriptor */
	fd_cleanup(&file->fd);
	hasher_cleanup(&file->hasher);
	buf_cleanup(&file->unwritten);
}
