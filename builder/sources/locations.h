#pragma once
/* Where packages come from: a flag, else the manifest, else the user's own tools, else the compiled-in defaults. */
#include "common/error.h"
#include "common/strlist.h"

struct location {
	const char *url;    /* may hold credentials: print it through url_without_credentials */
	const char *origin; /* why it is in effect: "--source", "PIP_INDEX_URL", a file's path */
	/* apt alone */
	struct strlist suites, components; /* empty: the distribution's usual ones */
	const char *key;
	bool trusted;
};

/* In order of priority. */
struct location_list {
	VEC_FIELDS(struct location);
};

struct locations {
	struct location_list pypi, pytorch, find_links, conda_forge, redist, apt, apt_snapshot;
};

/* `flags` are the --source arguments, `declared` the manifest's (or NULL), and `distribution` such as "debian:12"
 * (or NULL). A list stays empty where no place is known. */
MUST_CHECK int locations_choose(struct locations *out, struct arena *arena, const struct strlist *flags,
				const struct locations *declared, const char *distribution, struct error *err);
