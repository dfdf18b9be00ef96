#include "builder/store/in_use.h"
#include "common/map.h"
#include "common/path.h"
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>

/* Used by everyone who has the store open. */
#define PRESENCE "."

/* The kernel searches one list of all the locks on a file, so those of a very large build spread over more files. */
enum { MAIN_FILE_LOCKS = 1024, OVERFLOW_FILES = 16, MAIN_FILE = OVERFLOW_FILES };

struct store_uses {
	const char *dir;
	int fds[OVERFLOW_FILES + 1]; /* opened when first needed */
	pthread_mutex_t mutex;
	struct arena arena;
	struct map names;
};

struct flock store_lock_byte(const char *name, short type)
{
	return (struct flock){ .l_type = type, .l_start = hash_bytes(span_of(name)) & INT32_MAX, .l_len = 1 };
}

static size_t overflow_of(const char *name)
{
	return hash_bytes(span_of(name)) % OVERFLOW_FILES;
}

static int file_at(struct store_uses *uses, size_t index)
{
	if (uses->fds[index] >= 0)
		return uses->fds[index];
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = path_join(&scratch, uses->dir, STORE_IN_USE_FILE);
	if (index != MAIN_FILE) {
		path = arena_printf(&scratch, "%s.d/%zu", path, index);
		mkdir(path_dir(&scratch, path), 0777);
	}
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	/* Another user's file still takes shared locks. */
	return uses->fds[index] = fd >= 0 ? fd : open(path, O_RDONLY | O_CLOEXEC);
}

static bool lock_shared(struct store_uses *uses, size_t index, const char *name)
{
	struct flock byte = store_lock_byte(name, F_RDLCK);
	int fd = file_at(uses, index);
	return TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &byte)) == 0;
}

static void end_uses(void *resource)
{
	struct store_uses *uses = resource;
	/* Closing is not enough while a forked process has the descriptor. */
	in_use_unlock(uses);
	for (size_t i = 0; i < ARRAY_SIZE(uses->fds); i++) {
		fd_cleanup(&uses->fds[i]);
		uses->fds[i] = -1;
	}
	uses->names = (struct map){ 0 };
	arena_cleanup(&uses->arena);
}

struct store_uses *in_use_open(struct arena *arena, const char *dir)
{
	struct store_uses *uses = arena_new(arena, struct store_uses);
	*uses = (struct store_uses){ arena_str(arena, dir), .mutex = PTHREAD_MUTEX_INITIALIZER };
	for (size_t i = 0; i < ARRAY_SIZE(uses->fds); i++)
		uses->fds[i] = -1;
	arena_defer(arena, end_uses, uses);
	return uses;
}

struct store_uses *store_uses_open(struct arena *arena, const char *dir)
{
	struct store_uses *uses = in_use_open(arena, dir);
	lock_shared(uses, MAIN_FILE, PRESENCE);
	return uses;
}

void store_use(const struct store *store, const char *area, const char *name)
{
	struct store_uses *uses = store->uses;
	if (!uses)
		return;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = name ? path_join(&scratch, area, name) : area;
	pthread_mutex_lock(&uses->mutex);
	if (!map_has(&uses->names, path)) {
		map_put(&uses->arena, &uses->names, arena_str(&uses->arena, path), uses);
		if (uses->names.len <= MAIN_FILE_LOCKS || !lock_shared(uses, overflow_of(path), path))
			lock_shared(uses, MAIN_FILE, path);
	}
	pthread_mutex_unlock(&uses->mutex);
}

struct strlist store_used(struct arena *arena, const struct store *store)
{
	struct strlist names = { 0 };
	pthread_mutex_lock(&store->uses->mutex);
	vec_each (name, &store->uses->names)
		strlist_add(arena, &names, arena_str(arena, name->key));
	pthread_mutex_unlock(&store->uses->mutex);
	return names;
}

void store_release(const struct store *store)
{
	struct store_uses *uses = store->uses;
	pthread_mutex_lock(&uses->mutex);
	end_uses(uses);
	lock_shared(uses, MAIN_FILE, PRESENCE);
	pthread_mutex_unlock(&uses->mutex);
}

static bool is_locked(struct store_uses *probe, size_t index, const char *name)
{
	struct flock byte = store_lock_byte(name, F_WRLCK);
	return fcntl(file_at(probe, index), F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

bool in_use_by_others(struct store_uses *probe, const char *name)
{
	return is_locked(probe, MAIN_FILE, name) || is_locked(probe, overflow_of(name), name);
}

bool in_use_is_announced(struct store_uses *probe)
{
	return is_locked(probe, MAIN_FILE, PRESENCE);
}

bool in_use_try_lock(struct store_uses *probe, const char *name)
{
	struct flock byte = store_lock_byte(name, F_WRLCK);
	return fcntl(file_at(probe, MAIN_FILE), F_OFD_SETLK, &byte) == 0 &&
	       fcntl(file_at(probe, overflow_of(name)), F_OFD_SETLK, &byte) == 0;
}

void in_use_unlock(struct store_uses *probe)
{
	for (size_t i = 0; i < ARRAY_SIZE(probe->fds); i++)
		if (probe->fds[i] >= 0)
			fcntl(probe->fds[i], F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}
