#pragma once
/* Where packages come from: a flag, else the manifest, else the user's own tools, else the compiled-in defaults. */
#include "builder/sources/locations/apt_conf.h"
#include "common/error.h"
#include "common/strlist.h"

/* As the address of `pypi`: ask no index, like pip's --no-index. */
#define LOCATION_NONE "none"

struct location {
	const char *url;    /* no final slash. May hold credentials: print it through url_without_credentials */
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
	/* Asked after whichever main indexes are in effect. locations_choose moves them to the end of `pypi`. */
	struct location_list extra_pypi;
	bool no_index;
	struct apt_conf apt_conf;
	struct strlist flags; /* as locations_choose was given them, for choosing again for another distribution */
};

/* `flags` are the --source arguments, `declared` the manifest's (or NULL), and `distribution` such as "debian:12"
 * (or NULL). A list stays empty where no place is known. */
MUST_CHECK int locations_choose(struct locations *out, struct arena *arena, const struct strlist *flags,
				const struct locations *declared, const char *distribution, struct error *err);

/* The names that --source and a manifest's `sources` take, and the list for one of them (or NULL). */
struct strlist locations_names(struct arena *arena);
struct location_list *locations_named(const struct locations *locations, const char *name);

/* An http(s) or file URL with ${VARIABLE} replaced, or a path under `dir` (NULL: the working directory) as a URL. */
MUST_CHECK int location_url(const char **out, struct arena *arena, const char *text, const char *dir,
			    struct error *err);
/* Adds an index as pip's options name it. One that ends in a PyTorch build, such as /whl/cu128, goes to `pytorch`,
 * and that build's name is returned; else NULL. */
const char *locations_add_index(struct locations *locations, struct arena *arena, struct location index, bool extra);
