#include "builder/assemble/layer_fold.h"
#include "builder/store/fold.h"
#include "common/page_cache.h"

void layer_fold_files(const struct store *store, const struct nodes *nodes, const char *path, bool is_new)
{
	for (size_t i = 0; i < nodes->len; i++) {
		const struct node *node = nodes->items[i];
		const struct unit *unit = node->facts.type == ENTRY_FILE ? node->unit : NULL;
		const char *sha256 = unit && unit->downloads ? unit->downloads[node->entry->number] : NULL;
		if (sha256 && (is_new || !store_is_folded(store, sha256)))
			store_fold_file(store, &(struct blob){ .sha256 = sha256, .size = node->facts.size }, unit->dir,
					(struct folded_file){ i, node->entry->number }, path);
	}
}

static bool is_wheel(const struct unit *unit)
{
	return unit && unit->package && unit->package->kind == KIND_WHEEL;
}

/* `written` may be NULL. */
static struct fold fold_of(struct arena *arena, const struct unit *unit, const struct nodes *nodes,
			   const struct layer_entries *written)
{
	struct fold fold = { unit->package->sha256, unit->dir };
	for (size_t i = 0; i < nodes->len; i++) {
		const struct node *node = nodes->items[i];
		const struct unit_entry *entry = node->entry;
		if (node->unit == unit && node->facts.type == ENTRY_FILE &&
		    layer_copies_stream(&entry->stream, node->facts.size))
			vec_push(arena, &fold.streams,
				 (struct folded_stream){ entry->stream, written ? written->items[i].copied_to : 0,
							 entry->number, entry->crc32 });
	}
	return fold;
}

bool layer_has_unfolded(const struct store *store, const struct planned_layer *planned, const struct nodes *nodes)
{
	vec_each (part, &planned->parts) {
		const struct unit *unit = (*part)->unit;
		if (!is_wheel(unit))
			continue;
		bool folded = store_is_folded(store, unit->package->sha256);
		/* It went into an early layer, of which this one takes the place. */
		if (folded && unit->early_layer)
			return true;
		if (folded || !store_may_fold(store, unit->package->sha256))
			continue;
		AUTO(arena) struct arena scratch = ARENA_INIT;
		struct fold fold = fold_of(&scratch, unit, nodes, NULL);
		if (store_fold_saves_enough(store, &fold))
			return true;
	}
	return false;
}

void layer_fold(const struct store *store, const struct planned_layer *planned, const struct nodes *nodes,
		const struct layer_entries *written, const char *path)
{
	vec_each (part, &planned->parts) {
		const struct unit *unit = (*part)->unit;
		if (!is_wheel(unit))
			continue;
		AUTO(arena) struct arena scratch = ARENA_INIT;
		if (store_may_fold(store, unit->package->sha256)) {
			struct fold fold = fold_of(&scratch, unit, nodes, written);
			if (store_fold_saves_enough(store, &fold) && store_fold(store, &fold, path))
				continue;
		}
		page_cache_drop_file(store_blob_path(&scratch, store, unit->package->sha256));
	}
}
