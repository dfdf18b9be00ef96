#pragma once
/* A whole repodata.json, which is far too large to parse. It is streamed once into small compressed chunks that each
 * list their packages, and only the records that are asked for are ever parsed. */
#include "builder/store/store.h"
#include "common/json.h"

struct repodata {
	struct span chunks;
};

/* `page` is the file, compressed or not. The chunks are kept in the store until its content changes. */
MUST_CHECK int repodata_open(struct repodata *out, struct arena *arena, const struct store *store,
			     const struct page *page, struct error *err);
/* Adds the package's records to the object `records`, under their file names. */
MUST_CHECK int repodata_find(json_t *records, const struct repodata *repodata, const char *name, struct error *err);
