#pragma once
/* Which entries running commands use, so that the others can be pruned beside them. Each name locks one byte of the
 * file `in-use`: shared for a user, exclusively for the moment in which pruning moves the entry away. The kernel frees
 * a killed process's locks. Safe in threads. */
#include "builder/store/store.h"
#include "common/strlist.h"
#include <fcntl.h>

#define STORE_IN_USE_FILE "in-use"

/* The byte of a lock file that stands for `name`. Two names that share one merely keep each other for a while. */
struct flock store_lock_byte(const char *name, short type);

/* For store_open. */
struct store_uses *store_uses_open(struct arena *arena, const char *dir);
/* Call it before looking for AREA/NAME, which then stays until the store's arena ends. Without `name`, all of the area
 * stays. "blobs" stands for a download in any of its forms. */
void store_use(const struct store *store, const char *area, const char *name);
/* All that was used so far, by paths within the store. */
struct strlist store_used(struct arena *arena, const struct store *store);
/* Ends all uses early. */
void store_release(const struct store *store);

/* For pruning: a probe that uses nothing itself, for one thread. */
struct store_uses *in_use_open(struct arena *arena, const char *dir);
bool in_use_by_others(struct store_uses *probe, const char *name);
/* Whether anyone has the store open who announces their uses, as earlier versions did not. */
bool in_use_is_announced(struct store_uses *probe);
/* False if it is in use, or there are no locks. Otherwise no use begins until in_use_unlock. */
bool in_use_try_lock(struct store_uses *probe, const char *name);
void in_use_unlock(struct store_uses *probe);
