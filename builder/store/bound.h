#pragma once
/* The size that the store is kept to, by dropping what no build needs. */
#include "builder/store/upkeep.h"

#define BOUND_VARIABLE "ENVBUILD_CACHE_MAX_SIZE"

struct cache_bound {
	uint64_t bytes;
	bool is_default, is_off;
};

/* So that a typo is refused before any work. */
MUST_CHECK int bound_check_setting(struct error *err);
/* The default depends on the filesystem of `dir`, and on the room that `entries` take there. */
MUST_CHECK int bound_read(struct cache_bound *out, const char *dir, const struct store_entries *entries,
			  struct error *err);

enum bound_when { BOUND_IF_GROWN, BOUND_NOW };

/* `dir` is as for store_open. It waits for no build, and what goes wrong is no concern of the caller's. */
void bound_apply(const char *dir, bool offline, enum bound_when when);
