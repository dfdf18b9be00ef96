#pragma once
/* Layers, kept under the store's derived/layers by what they hold. */
#include "builder/assemble/layer_plan.h"
#include "images/layout.h"

/* The kept layer if it is intact, else a newly written one. */
MUST_CHECK int layer_obtain(struct layout_layer *out, struct arena *arena, const struct builder *builder,
			    const struct lock *lock, const struct planned_layer *planned, struct error *err);
/* Writes the layer that the unit gets unless it loses a conflict, before the others are unpacked. layer_obtain then has
 * it, or the cache just an unused entry. */
MUST_CHECK int layer_write_early(struct unit *unit, const struct builder *builder, const struct lock *lock,
				 struct error *err);
