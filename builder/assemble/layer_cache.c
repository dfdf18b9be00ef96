#include "builder/assemble/layer_cache.h"
#include "builder/assemble/layer_fold.h"
#include "builder/sources/sources.h"
#include "builder/tree/derived.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "images/layer.h"
#include <fcntl.h>

/* Part of the keys of steps too, so it does not follow the release. */
#define KEY_FORMAT "0.1.0 2"

enum { BLOB_MODE = 0644 };

static int by_path(const void *a, const void *b)
{
	return strcmp((*(const struct node *const *)a)->facts.path, (*(const struct node *const *)b)->facts.path);
}

/* With their parents, which an unpacker would otherwise make with modes of its own choice. */
static struct nodes nodes_of(struct arena *arena, const struct planned_layer *planned)
{
	struct nodes nodes = { 0 };
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct map seen = { 0 };
	vec_each (part, &planned->parts) {
		vec_each (placed, &(*part)->nodes) {
			struct node *node = node_is_shipped(*placed) ? *placed : NULL;
			for (; node && node->parent && map_put(&scratch, &seen, node->facts.path, node);
			     node = node->parent)
				vec_push(arena, &nodes, node);
		}
	}
	vec_sort(&nodes, by_path);
	return nodes;
}

static void describe_content(struct buf *description, const struct node *node)
{
	if (node->facts.type == ENTRY_SYMLINK)
		buf_add_str(description, node->facts.link);
	if (node->facts.type != ENTRY_FILE)
		return;
	if (!node->unit) {
		buf_add_str(description, digest_of((struct span){ node->content, node->facts.size }).hex);
		return;
	}
	buf_add_str(description, node->unit->key);
	buf_add(description, &node->entry->number, sizeof(node->entry->number));
}

static struct digest hash_nodes(const struct nodes *nodes, const char *format)
{
	AUTO(hasher) struct hasher hasher = HASHER_INIT;
	AUTO(buf) struct buf content = BUF_INIT;
	hasher_add_field(&hasher, KEY_FORMAT);
	hasher_add_field(&hasher, format);
	vec_each (item, nodes) {
		const struct node *node = *item;
		buf_resize(&content, 0);
		describe_content(&content, node);
		const uint32_t numbers[] = { node->facts.type, node->facts.mode, node->uid, node->gid, content.len };
		hasher_add_field(&hasher, node->facts.path);
		hasher_add(&hasher, numbers, sizeof(numbers));
		hasher_add(&hasher, buf_str(&content), content.len);
	}
	return hasher_finish(&hasher);
}

static struct digest key_of(struct arena *arena, const struct nodes *nodes)
{
	return hash_nodes(nodes, layer_format(arena));
}

struct digest tree_hash(const struct merged_tree *tree)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct nodes nodes = { 0 };
	vec_each (path, &tree->paths)
		if (path->value)
			vec_push(&scratch, &nodes, (struct node *)path->value);
	vec_sort(&nodes, by_path);
	return hash_nodes(&nodes, NULL);
}

struct lister {
	struct arena *arena;
	const struct assembly *assembly;
	const struct planned_layer *planned;
	struct map archives;	/* a unit's key -> its package's file */
	struct map first_names; /* a hard-linked file in the store -> its first path in this layer */
	struct layer_entries entries;
};

static int find_archive(const char **out, struct lister *lister, const struct unit *unit, struct error *err)
{
	*out = map_get(&lister->archives, unit->key);
	if (*out)
		return 0;
	struct blob blob;
	if (source_fetch(&blob, lister->arena, lister->assembly->builder, lister->assembly->lock, unit->package, err) <
	    0)
		return -1;
	map_put(lister->arena, &lister->archives, unit->key, blob.path);
	*out = blob.path;
	return 0;
}

static int locate_content(struct layer_entry *entry, struct lister *lister, const struct node *node, struct error *err)
{
	entry->file = arena_str(lister->arena, unit_file_path(node->unit, node->entry).text);
	entry->crc32 = node->entry->crc32;
	const char *first_name = node->entry->hard_linked ? map_get(&lister->first_names, entry->file) : NULL;
	if (first_name) {
		entry->item.type = ENTRY_HARDLINK;
		entry->item.link = first_name;
		entry->item.size = 0;
		return 0;
	}
	if (node->entry->hard_linked)
		map_put(lister->arena, &lister->first_names, entry->file, entry->item.path);
	if (!layer_copies_stream(&node->entry->stream, node->facts.size))
		return 0;
	entry->stream = node->entry->stream;
	return find_archive(&entry->archive, lister, node->unit, err);
}

static int list_node(struct lister *lister, const struct node *node, struct error *err)
{
	const struct tree_node *facts = &node->facts;
	if (str_starts(path_base(facts->path), WHITEOUT_PREFIX))
		return error_set(err, ERR_INTEGRITY,
				 "no image can hold '%s': a name that begins with " WHITEOUT_PREFIX
				 " deletes a file of a lower layer",
				 facts->path);
	struct layer_entry entry = {
		.item = { facts->path + 1, facts->type, facts->mode, node->uid, node->gid, facts->size, facts->link },
		.content = node->content,
	};
	if (facts->type == ENTRY_FILE && node->unit && locate_content(&entry, lister, node, err) < 0)
		return -1;
	vec_push(lister->arena, &lister->entries, entry);
	return 0;
}

static int list_nodes(struct lister *lister, const struct nodes *nodes, struct error *err)
{
	vec_reserve(lister->arena, &lister->entries, nodes->len);
	vec_each (node, nodes) {
		if (list_node(lister, *node, err) < 0)
			return -1;
	}
	return 0;
}

/* Makes the next attempt read the files, whatever their stamps say. */
static int distrust(const struct assembly *assembly, const struct nodes *nodes)
{
	*assembly->edited = true;
	vec_each (node, nodes) {
		if (node_file(*node))
			node_file(*node)->stamp = 0;
	}
	return -1;
}

static struct shared_file describe_blob(const struct layer_digests *digests)
{
	return (struct shared_file){ .size = digests->size, .crc32 = digests->crc32, .mode = BLOB_MODE };
}

static int write_layer(struct layer_digests *out, struct shared_file *file, struct derived *kept, struct lister *lister,
		       const struct nodes *nodes, struct error *err)
{
	const char *path = path_join(lister->arena, kept->staging, STORE_LAYER_FILE);
	if (list_nodes(lister, nodes, err) < 0 || derived_begin(kept, err) < 0)
		return -1;
	AUTO(fd) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, BLOB_MODE);
	if (fd < 0)
		return error_sys(err, ERR_DISK, "cannot create '%s'", path);
	if (layer_write(out, fd, path, &lister->entries, lister->assembly->builder->jobs, err) < 0)
		return err->kind == ERR_INTEGRITY ? distrust(lister->assembly, nodes) : -1;
	if (derived_finish_file(&fd, path, BLOB_MODE, err) < 0)
		return -1;
	/* Before the stamp, since a link changes the ctime. */
	layer_fold(lister->assembly->builder->store, lister->planned, nodes, &lister->entries, path);
	layer_fold_files(lister->assembly->builder->store, nodes, path, true);
	*file = describe_blob(out);
	shared_file_trust(file, AT_FDCWD, path);
	return derived_commit(kept, (struct span){ (const char *)out, sizeof(*out) }, err);
}

/* For a kept layer whose downloads are whole, as earlier releases left them. Only writing it again tells where it has
 * a wheel's streams; the file itself stays, since images share it. */
static void fold_into_kept(const char *path, const struct layer_digests *digests, struct lister *lister,
			   const struct nodes *nodes)
{
	const struct builder *builder = lister->assembly->builder;
	layer_fold_files(builder->store, nodes, path, false);
	if (!layer_has_unfolded(builder->store, lister->planned, nodes))
		return;
	AUTO(fd) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct error err = ERROR_INIT;
	struct layer_digests again;
	if (list_nodes(lister, nodes, &err) < 0 ||
	    layer_write(&again, nowhere, "/dev/null", &lister->entries, builder->jobs, &err) < 0)
		log_debug("nothing is folded into '%s': %s", path, err.message);
	else if (str_is(again.blob.hex, digests->blob.hex))
		layer_fold(builder->store, lister->planned, nodes, &lister->entries, path);
}

static enum store_state load_index(struct layer_digests *out, struct arena *arena, struct derived *kept,
				   struct error *err)
{
	struct span index;
	enum store_state state = derived_read_index(&index, arena, kept, err);
	if (state != STORE_INTACT || index.len != sizeof(*out))
		return state ?: STORE_DAMAGED;
	memcpy(out, index.data, sizeof(*out));
	return STORE_INTACT;
}

static enum store_state load_layer(struct layer_digests *out, const struct kept_layer *layer, struct arena *arena,
				   struct derived *kept, struct error *err)
{
	enum store_state state = load_index(out, arena, kept, err);
	if (state != STORE_INTACT)
		return state;
	*layer->file = describe_blob(out);
	derived_read_stamps(kept, layer->file, 1);
	state = shared_file_check(layer->file, AT_FDCWD, layer->path, err);
	if (state == STORE_DAMAGED)
		log_warning(
			"the cache's layer '%s' was changed, perhaps through an image that shares it; writing it again",
			layer->path);
	return state;
}

static int reuse_layer(struct kept_layer *out, struct arena *arena, const struct assembly *assembly,
		       const struct locked_package *package, struct error *err)
{
	struct blob blob;
	if (source_fetch(&blob, arena, assembly->builder, assembly->lock, package, err) < 0)
		return -1;
	out->path = blob.path;
	out->file = arena_new(arena, struct shared_file);
	*out->file = (struct shared_file){ .size = blob.size, .sha256 = blob.sha256 };
	shared_file_trust(out->file, AT_FDCWD, blob.path);

	struct layout_layer *layer = &out->described;
	const char *media_type = pairs_get(&package->details, "media_type");
	layer->size = blob.size;
	layer->digest = arena_printf(arena, "sha256:%s", blob.sha256);
	layer->diff_id = pairs_get(&package->details, "diff_id");
	/* Docker's gzip layers are the same bytes under another name. */
	layer->media_type = str_starts(media_type, "application/vnd.oci.") ? media_type : LAYER_MEDIA_TYPE;
	if (!str_starts(layer->diff_id, "sha256:") || !digest_valid(layer->diff_id + strlen("sha256:")))
		return error_set(err, ERR_INPUT, "the lock has no valid diff_id for the layer '%s'", package->name);
	return 0;
}

static int find_or_write(struct kept_layer *out, struct arena *arena, struct lister *lister, const struct nodes *nodes,
			 const struct digest *key, struct error *err)
{
	AUTO(derived) struct derived kept = DERIVED_INIT;
	if (derived_claim(&kept, lister->arena, lister->assembly->builder->store, "layers", key->hex, err) < 0)
		return -1;
	out->path = path_join(arena, kept.dir, STORE_LAYER_FILE);
	out->file = arena_new(arena, struct shared_file);
	struct layout_layer *layer = &out->described;
	struct layer_digests digests;
	enum store_state state = load_layer(&digests, out, lister->arena, &kept, err);
	if (state == STORE_ERROR ||
	    (state == STORE_DAMAGED && write_layer(&digests, out->file, &kept, lister, nodes, err) < 0))
		return error_wrap(err, "writing the layer of %.200s", layer->description);
	if (state == STORE_INTACT)
		fold_into_kept(out->path, &digests, lister, nodes);
	derived_use(arena, &kept, out->file, 1);
	layer->media_type = LAYER_MEDIA_TYPE;
	layer->digest = arena_printf(arena, "sha256:%s", digests.blob.hex);
	layer->diff_id = arena_printf(arena, "sha256:%s", digests.diff_id.hex);
	layer->size = digests.size;
	return 0;
}

struct early_layer {
	struct digest key;
	struct kept_layer layer;
};

int layer_write_early(struct unit *unit, const struct assembly *assembly, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct merged_tree *alone = tree_new(&scratch);
	struct part *part;
	tree_reserve(alone, unit->entries.len);
	if (tree_merge(&part, alone, unit, err) < 0)
		return -1;
	const struct planned_layer *planned = layer_plan_make(&scratch, alone, 0).items;
	struct nodes nodes = nodes_of(&scratch, planned);
	struct lister lister = { &scratch, assembly, planned };
	struct early_layer *early = arena_new(unit->arena, struct early_layer);
	*early = (struct early_layer){ key_of(&scratch, &nodes), { .described.description = unit->name } };
	if (find_or_write(&early->layer, unit->arena, &lister, &nodes, &early->key, err) < 0)
		return -1;
	unit->early_layer = early;
	return 0;
}

/* It would be a third copy of its package. One that an image or a folded download shares is of use to them. */
static void discard_early_layer(const struct store *store, const struct early_layer *early)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(derived) struct derived kept = DERIVED_INIT;
	struct error ignored = ERROR_INIT;
	struct stat file;
	if (derived_claim(&kept, &scratch, store, "layers", early->key.hex, &ignored) == 0 &&
	    lstat(early->layer.path, &file) == 0 && file.st_nlink == 1)
		tree_discard(kept.dir);
}

int layer_obtain(struct kept_layer *out, struct arena *arena, const struct assembly *assembly,
		 const struct planned_layer *planned, struct error *err)
{
	const char *description = out->described.description = strlist_join(arena, &planned->names, ", ");
	if (planned->reused)
		return reuse_layer(out, arena, assembly, planned->reused, err);

	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct nodes nodes = nodes_of(&scratch, planned);
	struct digest key = key_of(&scratch, &nodes);
	/* Not through the cache, which has no stamp for it yet. */
	const struct unit *first = planned->parts.items[0]->unit;
	if (first && first->early_layer && str_is(first->early_layer->key.hex, key.hex)) {
		*out = first->early_layer->layer;
		out->described.description = description;
		return 0;
	}
	if (find_or_write(out, arena, &(struct lister){ &scratch, assembly, planned }, &nodes, &key, err) < 0)
		return -1;
	vec_each (part, &planned->parts) {
		if ((*part)->unit && (*part)->unit->early_layer)
			discard_early_layer(assembly->builder->store, (*part)->unit->early_layer);
	}
	return 0;
}

enum store_state layer_check_kept(const struct store *store, const char *key, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(derived) struct derived kept = DERIVED_INIT;
	if (derived_claim(&kept, &scratch, store, "layers", key, err) < 0)
		return STORE_ERROR;
	struct layer_digests digests;
	enum store_state state = load_index(&digests, &scratch, &kept, err);
	if (state == STORE_INTACT) {
		struct shared_file file = describe_blob(&digests);
		file.sha256 = digests.blob.hex;
		state = shared_file_check(&file, AT_FDCWD, path_join(&scratch, kept.dir, STORE_LAYER_FILE), err);
	}
	return state == STORE_DAMAGED && store_drop(store, kept.dir, err) < 0 ? STORE_ERROR : state;
}
