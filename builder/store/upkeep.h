#pragma once
/* Showing, checking and pruning the store. */
#include "builder/store/store.h"
#include "common/vec.h"

/* What is kept or dropped as one. */
struct store_entry {
	const char *area; /* blobs, derived/units, facts, ... */
	const char *path;
	uint64_t size;
	int64_t last_used;
};

struct store_entries {
	VEC_FIELDS(struct store_entry);
};

struct store_entries store_list(struct arena *arena, const struct store *store);
/* Hashes every download, drops the damaged ones and counts them. */
size_t store_check(const struct store *store, int jobs);

struct prune_policy {
	int64_t unused_since; /* Unix time; 0: any age stays */
	uint64_t max_size;    /* the least recently used go until the rest fits */
	bool derived;	      /* all that can be made again without the network */
};

/* Waits until no build uses the store, so this process must not hold it open. Leftovers of killed runs always go. */
MUST_CHECK int store_prune(struct store_entries *removed, struct arena *arena, const char *dir,
			   const struct prune_policy *policy, struct error *err);
