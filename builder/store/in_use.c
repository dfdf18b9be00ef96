#include "builder/store/in_use.h"
#include "common/map.h"
#include "common/path.h"
#include <fcntl.h>
#include <pthread.h>

/* Used by everyone who has the store open. */
#define PRESENCE "."

struct store_uses {
	int fd;
	pthread_mutex_t mutex;
	struct arena arena;
	struct map names;
};

/* Two names that share a byte merely keep each other for a while. */
static struct flock byte_of(const char *name, short type)
{
	return (struct flock){ .l_type = type, .l_start = hash_bytes(span_of(name)) & INT32_MAX, .l_len = 1 };
}

static void lock_shared(int fd, const char *name)
{
	struct flock byte = byte_of(name, F_RDLCK);
	TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &byte));
}

int in_use_open(struct arena *arena, const char *dir)
{
	int fd = open(path_join(arena, dir, STORE_IN_USE_FILE), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (fd >= 0)
		arena_defer_close(arena, fd);
	return fd;
}

static void end_uses(void *resource)
{
	struct store_uses *uses = resource;
	/* Closing is not enough while a forked process has the descriptor. */
	in_use_unlock(uses->fd);
	arena_cleanup(&uses->arena);
}

struct store_uses *store_uses_open(struct arena *arena, const char *dir)
{
	struct store_uses *uses = arena_new(arena, struct store_uses);
	*uses = (struct store_uses){ in_use_open(arena, dir), PTHREAD_MUTEX_INITIALIZER };
	/* Another user's file still takes shared locks. */
	if (uses->fd < 0 && (uses->fd = open(path_join(arena, dir, STORE_IN_USE_FILE), O_RDONLY | O_CLOEXEC)) >= 0)
		arena_defer_close(arena, uses->fd);
	arena_defer(arena, end_uses, uses);
	lock_shared(uses->fd, PRESENCE);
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
		lock_shared(uses->fd, path);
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
	uses->names = (struct map){ 0 };
	in_use_unlock(uses->fd);
	lock_shared(uses->fd, PRESENCE);
	pthread_mutex_unlock(&uses->mutex);
}

bool in_use_by_others(int fd, const char *name)
{
	struct flock byte = byte_of(name, F_WRLCK);
	return fcntl(fd, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

bool in_use_is_announced(int fd)
{
	return in_use_by_others(fd, PRESENCE);
}

bool in_use_try_lock(int fd, const char *name)
{
	struct flock byte = byte_of(name, F_WRLCK);
	return fcntl(fd, F_OFD_SETLK, &byte) == 0;
}

void in_use_unlock(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
}
