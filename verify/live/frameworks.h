#pragma once
/* The frameworks that have live checks, and the CUDA libraries that belong to the environment. */
#include "verify/live/live.h"

struct framework {
	const char *module; /* its check is verify/live/python/check_MODULE.py */
	const struct distribution *distribution;
	bool expected; /* the manifest names it */
};

struct frameworks {
	VEC_FIELDS(struct framework);
};

struct frameworks frameworks_installed(const struct live *live);
/* The library such as "libcudart" that the model has this framework's own objects load, or NULL. */
const struct object *framework_library(const struct live *live, const struct framework *framework, const char *name);
/* The copy that the environment's programs would use; NULL if it has none of its own. */
const struct object *live_find_library(const struct live *live, const char *name);
/* False for the host's files around a venv or conda folder that is checked in place. */
bool live_owns_path(const struct live *live, const char *path);
