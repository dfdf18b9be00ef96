#pragma once
/* Turns a lock's KIND_SOURCE packages into wheels. */
#include "builder/builder.h"

/* `out` is the lock to assemble: a copy in which each source is replaced by its wheel. A wheel that the store lacks is
 * built, inside the environment and with no network. A failed build is ERR_INPUT. */
MUST_CHECK int extensions_build(struct lock *out, struct arena *arena, const struct builder *builder,
				const struct lock *lock, struct error *err);
