#pragma once
#include "builder/builder.h"

/* Fills the store at `dir` with all that an offline build of the lock needs, wheels built from source included. */
MUST_CHECK int fetch_for_offline(uint64_t *bytes, const struct builder *builder, const struct lock *lock,
				 const char *lock_path, const char *dir, struct error *err);
