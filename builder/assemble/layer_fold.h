#pragma once
/* Folds downloads into the layer that has copied their streams (builder/store/fold.h). */
#include "builder/assemble/layer_plan.h"
#include "images/layer.h"

/* Of the downloads that are themselves files of the layer. Only a new layer replaces their earlier folds. */
void layer_fold_files(const struct store *store, const struct nodes *nodes, const char *path, bool is_new);

/* The rest is for wheels. Whether the store has whole one that this layer could hold. */
bool layer_has_unfolded(const struct store *store, const struct planned_layer *planned, const struct nodes *nodes);
/* `written` has an entry for each node, and has been through layer_write for the file `path`. */
void layer_fold(const struct store *store, const struct planned_layer *planned, const struct nodes *nodes,
		const struct layer_entries *written, const char *path);
