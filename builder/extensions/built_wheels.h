#pragma once
/* Wheels built from source, kept in the store under everything that went into them. Building again need not give the
 * same bytes, so whoever wants the same image elsewhere must take them along. */
#include "builder/lock/lock.h"
#include "builder/store/store.h"

struct built_wheel {
	const char *locked_inputs;   /* a hash of the source and of every package that its build saw */
	const char *manifest_inputs; /* a hash of the GPUs and variables that it was built with */
	const char *file;	     /* its name */
	struct blob blob;
};

struct built_wheels {
	VEC_FIELDS(struct built_wheel);
};

/* Fills `file` and `blob` from the two hashes. */
bool built_wheel_find(struct built_wheel *wheel, struct arena *arena, const struct store *store);
/* Copies in the file at `wheel->blob.path`, checked against `blob.sha256` unless that is NULL, and updates `blob`. */
MUST_CHECK int built_wheel_keep(struct built_wheel *wheel, struct arena *arena, const struct store *store,
				struct error *err);
/* For each source of the lock that has one, the wheel last built or used. To carry them, pass each to
 * built_wheel_keep on the other store. */
struct built_wheels built_wheels_of(struct arena *arena, const struct store *store, const struct lock *lock);
