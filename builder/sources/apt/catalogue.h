#pragma once
/* Everything that a base's apt sources offer together. */
#include "builder/sources/apt/index.h"
#include "builder/sources/apt/mirrors.h"
#include "builder/store/store.h"

struct catalogue {
	struct deb_index index; /* the caller sets its `arch` */
	int64_t date;		/* of the newest Release; 0 if none has one */
	bool later_than_asked;	/* some suite could not be had as it was at `as_of` */
};

/* `as_of` is a Unix time, or 0 for now. */
MUST_CHECK int catalogue_load(struct catalogue *catalogue, struct arena *arena, const struct store *store,
			      const struct apt_mirrors *mirrors, int64_t as_of, struct error *err);
