/* Each hash locks one byte of one file: shared while its blob is used, exclusively to remove it. The locks belong to a
 * descriptor, so they tell threads apart too, and end with a killed process. Without locks nothing is removed. */
#include "builder/store/folded.h"
#include "builder/store/in_use.h"
#include "common/path.h"
#include <fcntl.h>

struct blob_hold {
	struct store store;
	const char *sha256, *path;
	int fd;
};

static bool set_lock(const struct blob_hold *hold, int command, short type)
{
	struct flock byte = store_lock_byte(hold->sha256, type);
	return TEMP_FAILURE_RETRY(fcntl(hold->fd, command, &byte)) == 0;
}

/* Unlocks first, so that of two who let go together one is the last. */
static void let_go(void *resource)
{
	struct blob_hold *hold = resource;
	if (set_lock(hold, F_OFD_SETLK, F_UNLCK) && set_lock(hold, F_OFD_SETLK, F_WRLCK)) {
		if (store_folded_size(&hold->store, hold->sha256))
			unlink(hold->path);
		set_lock(hold, F_OFD_SETLK, F_UNLCK); /* a forked child may have the descriptor */
	}
	close(hold->fd);
}

void store_hold(struct arena *arena, const struct store *store, const char *sha256)
{
	const char *locks = path_join(arena, store->dir, "held");
	int fd = open(locks, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0 && (fd = open(locks, O_RDONLY | O_CLOEXEC)) < 0)
		return;
	struct blob_hold *hold = arena_new(arena, struct blob_hold);
	const char *path = store_blob_path(arena, store, sha256);
	*hold = (struct blob_hold){ { .dir = arena_str(arena, store->dir) }, path_base(path), path, fd };
	set_lock(hold, F_OFD_SETLKW, F_RDLCK);
	arena_defer(arena, let_go, hold);
}
