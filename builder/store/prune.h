#pragma once
/* Removing entries, beside running builds: what those use stays. */
#include "builder/store/needs.h"

struct prune_policy {
	int64_t unused_since; /* in nanoseconds of Unix time; 0: any age stays */
	uint64_t max_size;    /* the least recently used go until the rest fits */
	bool derived;	      /* all that can be made again without the network */
	bool unused;	      /* all that no build needs */
};

/* What the user asked for, needed or not. This process must not hold the store open. It waits only for builds of
 * earlier versions, which do not say what they use. Leftovers of killed runs go too. */
MUST_CHECK int store_prune(struct store_entries *removed, struct arena *arena, const char *dir,
			   const struct prune_policy *policy, struct error *err);

/* What killed runs left in "tmp" a day ago, for a store that is never free for a sweep. */
void prune_leftovers(const char *dir);
/* Sorts those to the front that builds need or share files with, and returns their size. */
uint64_t prune_needed_bytes(struct store_entries *entries, const struct needs *needs);
/* Removes entries that no build needs, until all fits in `max_size`. Returns the bytes freed. Entries that cannot be
 * removed are skipped. Offline, only derived ones go, since no other could be had again. */
uint64_t prune_unneeded(struct arena *arena, const struct store *store, struct store_entries *entries,
			struct needs *needs, uint64_t max_size);
