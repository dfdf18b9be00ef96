/* As text, each item is its numbers, its path and its link, each ending in a NUL. */
#include "builder/assemble/inventory.h"
#include "builder/install/install.h"
#include "builder/tree/tree.h"
#include "common/parallel.h"
#include "common/path.h"
#include <inttypes.h>
#include <libdeflate.h>

#define TOPIC "inventories"

static uint32_t crc32_of(const struct node *node)
{
	if (node->facts.type != ENTRY_FILE)
		return 0;
	return node->entry ? node->entry->crc32 : libdeflate_crc32(0, node->content, node->facts.size);
}

static void write_inventory(struct buf *text, const struct merged_tree *tree)
{
	vec_each (path, &tree->paths) {
		const struct node *node = path->value;
		if (node)
			buf_printf(text, "%x %x %" PRIx64 " %x%c%s%c%s%c", node->facts.type, node->facts.mode,
				   node->facts.size, crc32_of(node), 0, node->facts.path, 0, node->facts.link ?: "", 0);
	}
}

/* The items point into `text`. */
static bool parse_inventory(struct image_inventory *out, struct arena *arena, struct span text)
{
	*out = (struct image_inventory){ 0 };
	if (text.len && text.data[text.len - 1])
		return false;
	vec_reserve(arena, out, span_count(text, 0) / 2);
	for (struct span numbers, path, link; text.len;) {
		if (!span_next(&text, 0, &numbers) || !span_next(&text, 0, &path) || !span_next(&text, 0, &link))
			return false;
		struct inventory_item item = { path.data, link.data };
		char *next;
		item.type = (enum entry_type)strtoul(numbers.data, &next, 16);
		item.mode = strtoul(next, &next, 16);
		item.size = strtoull(next, &next, 16);
		item.crc32 = strtoul(next, &next, 16);
		vec_push(arena, out, item);
	}
	return true;
}

void inventory_remember(const struct store *store, const char *digest, const struct merged_tree *tree)
{
	AUTO(buf) struct buf text = BUF_INIT;
	write_inventory(&text, tree);
	store_remember(store, TOPIC, digest, buf_span(&text));
}

bool inventory_recall(struct image_inventory *out, struct arena *arena, const struct store *store, const char *digest)
{
	struct span text;
	return store && store_recall(&text, arena, store, TOPIC, digest) && parse_inventory(out, arena, text);
}

struct layer_listing {
	const char *file;
	struct arena arena;
	struct unit unit;
};

static int list_layer(void *context, size_t index, struct error *err)
{
	static const struct locked_package image_layer = { .kind = KIND_IMAGE_LAYER };
	struct layer_listing *listing = (struct layer_listing *)context + index;
	listing->unit = (struct unit){ .arena = &listing->arena, .package = &image_layer };
	return unpacker_for(KIND_IMAGE_LAYER)->unpack(&listing->unit, NULL, &image_layer, listing->file, err);
}

int inventory_read_layers(struct image_inventory *out, struct arena *arena, const struct store *store,
			  const struct image *image, int jobs, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	VEC(struct layer_listing) listings = { 0 };
	vec_each (layer, &image->layers)
		vec_push(&scratch, &listings,
			 (struct layer_listing){ path_join(&scratch, image->blob_dir, image_blob_hash(layer)) });
	int result = parallel_for(listings.len, jobs, list_layer, listings.items, err);
	struct merged_tree *tree = tree_new(&scratch);
	vec_each (listing, &listings) {
		struct part *part;
		arena_adopt(&scratch, &listing->arena);
		result = result ?: tree_merge(&part, tree, &listing->unit, err);
	}
	if (result < 0)
		return -1;
	AUTO(buf) struct buf text = BUF_INIT;
	write_inventory(&text, tree);
	if (!parse_inventory(out, arena, (struct span){ arena_span(arena, buf_span(&text)), text.len }))
		BUG("cannot read a new inventory");
	if (store)
		store_remember(store, TOPIC, image->manifest.digest, buf_span(&text));
	return 0;
}
