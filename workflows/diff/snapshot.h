#pragma once
/* What can be compared of a lock, an environment or a bundle. */
#include "builder/lock/lock.h"
#include "verify/check.h"
#include "workflows/target.h"

/* What only an environment's files tell. */
struct binaries {
	struct pairs libraries; /* soname -> the files that answer to it */
	struct pairs coverage;	/* package -> what its GPU code was built for */
};

/* A NULL part is unknown, and is not compared. */
struct snapshot {
	const struct lock *lock; /* for an environment without one: its Python packages, with no hashes */
	const struct binaries *binaries;
	const struct report *report;
};

/* `name` is a lock, a manifest with its lock beside it, a bundle or a TARGET. Executes nothing. */
MUST_CHECK int snapshot_open(struct snapshot *out, struct arena *arena, const struct settings *settings,
			     const char *name, struct error *err);

/* Runs the static checks and keeps what they learned: the environment, the model and the report. */
MUST_CHECK int survey_target(struct verification *out, struct arena *arena, const struct target *target,
			     struct error *err);
MUST_CHECK int binaries_describe(struct binaries *out, struct verification *survey, struct error *err);
json_t *binaries_to_json(const struct binaries *binaries);
struct binaries binaries_from_json(struct arena *arena, const json_t *json);
