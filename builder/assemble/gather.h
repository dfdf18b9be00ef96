#pragma once
/* Brings every package of a lock as far as it can get without the others: fetched, unpacked and, if it is large,
 * made into a layer. The packages do so side by side, which overlaps the network, the processors and the disk. */
#include "builder/assemble/unit_cache.h"

struct units {
	VEC_FIELDS(const struct unit *);
};

/* In the order of merging: the base image's layers, then the lock's own order. */
MUST_CHECK int gather_units(struct units *out, struct arena *arena, const struct builder *builder,
			    const struct lock *lock, bool early_layers, struct error *err);
