#pragma once
/* Layers, kept under the store's derived/layers by what they hold. */
#include "builder/assemble/layer_plan.h"
#include "builder/store/upkeep.h"
#include "common/digest.h"
#include "images/layout.h"

struct kept_layer {
	struct layout_layer described;
	const char *path;
	struct shared_file *file;
};

/* The kept layer if it is intact, else a newly written one. Sets the assembly's `edited` if that is why it fails. */
MUST_CHECK int layer_obtain(struct kept_layer *out, struct arena *arena, const struct assembly *assembly,
			    const struct planned_layer *planned, struct error *err);
/* Writes the layer that the unit gets unless it loses a conflict, before the others are unpacked. layer_obtain then has
 * it, or removes it. */
MUST_CHECK int layer_write_early(struct unit *unit, const struct assembly *assembly, struct error *err);
/* Hashes a kept layer. Returns STORE_DAMAGED if it was that, and is now gone. */
MUST_CHECK enum store_state layer_check_kept(const struct store *store, const char *key, struct error *err);
/* Of every path, with its owner, mode and content. It is the same on any machine. */
struct digest tree_hash(const struct merged_tree *tree);
