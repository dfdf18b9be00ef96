#pragma once
/* A build's output folder, which appears whole or not at all. */
#include "common/arena.h"
#include "common/error.h"

struct output {
	const char *path;    /* absolute, with a final symlink followed */
	const char *staging; /* an empty folder beside it, removed with the arena unless committed */
	bool held;	     /* the earlier build at `path` is locked, so no other build replaces it */
};

/* Fails unless `path` is absent, empty or an earlier build. */
MUST_CHECK int build_check_output(const char *path, struct error *err);
/* Also clears away what killed builds left beside `path`. */
MUST_CHECK int output_stage(struct output *out, struct arena *arena, const char *path, struct error *err);
MUST_CHECK int output_commit(const struct output *output, struct error *err);
/* For a build that equals the earlier one: replaces all but the rootfs, piece by piece. */
MUST_CHECK int output_refresh(const struct output *output, struct error *err);
