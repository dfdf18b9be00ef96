#include "builder/tree/tree.h"
#include "common/file.h"
#include "common/path.h"
#include "images/layer.h"
#include <sys/param.h>

enum { MAX_SYMLINKS = 40, IMPLIED_DIR_MODE = 0755 };

enum precedence { AS_PACKAGE, AS_REPLACEMENT };

void tree_release(struct merged_tree *tree)
{
	arena_cleanup(&tree->node_arena);
	*tree = (struct merged_tree){ 0 };
}

static void release_deferred(void *tree)
{
	tree_release(tree);
}

struct merged_tree *tree_new(struct arena *arena)
{
	struct merged_tree *tree = arena_new(arena, struct merged_tree);
	tree->arena = arena;
	arena_defer(arena, release_deferred, tree);
	tree->root.facts = (struct tree_node){ .path = "/", .type = ENTRY_DIR, .mode = IMPLIED_DIR_MODE };
	return tree;
}

void tree_reserve(struct merged_tree *tree, size_t entries)
{
	/* Wheels list no folders. */
	map_reserve(&tree->node_arena, &tree->paths, MIN(TREE_MAX_NODES, entries + entries / 2));
}

static void spell_child(struct buf *path, const struct node *dir, struct span name)
{
	if (dir->parent)
		buf_add_str(path, dir->facts.path);
	buf_add_char(path, '/');
	buf_add_span(path, name);
}

struct node *tree_child(const struct merged_tree *tree, const struct node *dir, struct span name)
{
	AUTO(buf) struct buf path = BUF_INIT;
	spell_child(&path, dir, name);
	return map_get_span(&tree->paths, buf_span(&path));
}

static void remove_node(struct merged_tree *tree, struct node *node);

static void remove_children(struct merged_tree *tree, struct node *dir)
{
	for (struct node *child = TAKE(dir->first_child); child; child = child->next_sibling)
		remove_node(tree, child);
}

static void remove_node(struct merged_tree *tree, struct node *node)
{
	if (!node || node->removed)
		return;
	remove_children(tree, node);
	node->removed = true;
	map_put(&tree->node_arena, &tree->paths, node->facts.path, NULL);
}

/* The node borrows `model`'s path if that is its real one. */
static struct node *attach(struct merged_tree *tree, struct node *dir, struct span name, const struct node *model)
{
	AUTO(buf) struct buf path = BUF_INIT;
	spell_child(&path, dir, name);
	remove_node(tree, map_get_span(&tree->paths, buf_span(&path)));

	struct node *node = arena_new(&tree->node_arena, struct node);
	*node = *model;
	if (!str_is(model->facts.path, path.data))
		node->facts.path = arena_span(tree->arena, buf_span(&path));
	node->parent = dir;
	node->next_sibling = dir->first_child;
	dir->first_child = node;
	map_put(&tree->node_arena, &tree->paths, node->facts.path, node);
	return node;
}

struct walk {
	struct merged_tree *tree;
	bool make_dirs; /* make what is missing, or is in the way, a directory */
	int links;
};

/* Follows `path` from `node` as the kernel would in a chroot, its last symlink included. */
static struct node *walk_from(struct walk *walk, struct node *node, struct span path)
{
	static const struct node implied_dir = { .facts = { .type = ENTRY_DIR, .mode = IMPLIED_DIR_MODE },
						 .implied = true };
	if (span_starts(path, "/"))
		node = &walk->tree->root;
	for (struct span name; node && span_next(&path, '/', &name);) {
		if (!name.len || span_is(name, "."))
			continue;
		if (node->facts.type != ENTRY_DIR)
			return NULL;
		struct node *dir = node;
		if (span_is(name, "..")) {
			node = dir->parent ? dir->parent : dir;
			continue;
		}
		node = tree_child(walk->tree, dir, name);
		if (node && node->facts.type == ENTRY_SYMLINK)
			node = ++walk->links > MAX_SYMLINKS ? NULL : walk_from(walk, dir, span_of(node->facts.link));
		if (walk->make_dirs && (!node || node->facts.type != ENTRY_DIR)) {
			walk->tree->overlong |= strlen(dir->facts.path) > UNIT_MAX_PATH;
			node = walk->tree->overlong ? NULL : attach(walk->tree, dir, name, &implied_dir);
		}
	}
	return node;
}

static struct node *walk_to(struct merged_tree *tree, struct span path, bool make_dirs)
{
	struct node *known = map_get_span(&tree->paths, path);
	if (known && known->facts.type == ENTRY_DIR)
		return known;
	return walk_from(&(struct walk){ tree, make_dirs, 0 }, &tree->root, path);
}

static struct span parent_path(const char *path)
{
	const char *name = path_base(path);
	return (struct span){ path, name > path ? name - path - 1 : 0 };
}

const struct node *tree_find(const struct merged_tree *tree, const char *path, bool follow)
{
	struct merged_tree *unchanged = (struct merged_tree *)tree;
	const char *name = path_base(path);
	if (follow || !*name || str_is(name, ".") || str_is(name, ".."))
		return walk_to(unchanged, span_of(path), false);
	const struct node *dir = walk_to(unchanged, parent_path(path), false);
	return dir ? tree_child(tree, dir, span_of(name)) : NULL;
}

static bool holds_anything(const struct node *dir)
{
	const struct node *child = dir->first_child;
	while (child && child->removed)
		child = child->next_sibling;
	return child != NULL;
}

/* A CRC can be forged, so the bytes decide. */
static bool have_same_content(const struct node *a, const struct node *b)
{
	if (!a->entry || !b->entry || !a->unit->dir || a->facts.size != b->facts.size ||
	    a->entry->crc32 != b->entry->crc32)
		return false;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct error ignored;
	struct span first, second;
	return file_map(&first, &scratch, unit_file_path(a->unit, a->entry).text, &ignored) == 0 &&
	       file_map(&second, &scratch, unit_file_path(b->unit, b->entry).text, &ignored) == 0 &&
	       span_equal(first, second);
}

static bool are_twins(const struct node *a, const struct node *b)
{
	return a->facts.type == ENTRY_FILE && b->facts.type == ENTRY_FILE && a->facts.mode == b->facts.mode &&
	       a->uid == b->uid && a->gid == b->gid && have_same_content(a, b);
}

/* The directory that a directory's entry describes, if it exists. Its first description holds. */
static struct node *reuse_dir(struct merged_tree *tree, struct node *old, const struct node *model,
			      enum precedence precedence)
{
	if (old->facts.type == ENTRY_SYMLINK && precedence == AS_PACKAGE) {
		struct node *target = walk_to(tree, span_of(old->facts.path), false);
		return target && target->facts.type == ENTRY_DIR ? target : NULL;
	}
	if (old->facts.type != ENTRY_DIR)
		return NULL;
	if (old->implied || precedence == AS_REPLACEMENT) {
		old->facts.mode = model->facts.mode;
		old->facts.package = model->facts.package;
		old->uid = model->uid;
		old->gid = model->gid;
		old->implied = false;
	}
	return old;
}

static void place(struct merged_tree *tree, struct part *part, const struct node *model, enum precedence precedence)
{
	struct span name = span_of(path_base(model->facts.path));
	if (!name.len)
		return;
	struct node *dir = walk_to(tree, parent_path(model->facts.path), true);
	if (!dir)
		return;
	struct node *old = tree_child(tree, dir, name), *node = NULL;
	if (old && model->facts.type == ENTRY_DIR)
		node = reuse_dir(tree, old, model, precedence);
	else if (old && precedence == AS_PACKAGE && holds_anything(old))
		return;
	if (!node) {
		node = attach(tree, dir, name, model);
		if (old && are_twins(old, node))
			old->twin = node;
	}
	vec_push(&tree->node_arena, &part->nodes, node);
}

static struct node node_of(const struct archive_item *item)
{
	return (struct node){
		.facts = { .path = item->path,
			   .type = item->type,
			   .mode = item->mode,
			   .size = item->size,
			   .link = item->link },
		.uid = item->uid,
		.gid = item->gid,
	};
}

void tree_generate(struct merged_tree *tree, const struct archive_item *item, const char *content)
{
	struct node model = node_of(item);
	model.facts.path = path_absolute(tree->arena, "/", item->path);
	model.content = content;
	place(tree, &tree->generated, &model, AS_REPLACEMENT);
}

static bool is_whiteout(const struct unit_entry *entry)
{
	return str_starts(path_base(entry->item.path), WHITEOUT_PREFIX);
}

/* They hide only what lower layers hold, wherever they stand in their own. So does a device, which no rootfs has. */
static void apply_whiteouts(struct merged_tree *tree, const struct unit *layer)
{
	vec_each (entry, &layer->entries) {
		if (!is_whiteout(entry) && entry->item.type != ENTRY_SPECIAL)
			continue;
		struct node *dir = walk_to(tree, parent_path(entry->item.path), false);
		struct span name = span_of(path_base(entry->item.path));
		if (!dir)
			continue;
		if (span_is(name, WHITEOUT_OPAQUE)) {
			remove_children(tree, dir);
			continue;
		}
		span_eat(&name, WHITEOUT_PREFIX);
		remove_node(tree, tree_child(tree, dir, name));
	}
}

int tree_merge(struct part **out, struct merged_tree *tree, const struct unit *unit, struct error *err)
{
	struct part *part = *out = arena_new(tree->arena, struct part);
	part->unit = unit;
	vec_push(tree->arena, &tree->parts, part);
	vec_reserve(&tree->node_arena, &part->nodes, unit->entries.len);
	bool is_layer = unit->package && unit->package->kind == KIND_IMAGE_LAYER;
	if (is_layer)
		apply_whiteouts(tree, unit);

	vec_each (entry, &unit->entries) {
		if (entry->item.type == ENTRY_SPECIAL || (is_layer && is_whiteout(entry)))
			continue;
		struct node model = node_of(&entry->item);
		model.facts.package = unit->package;
		model.unit = unit;
		model.entry = entry;
		place(tree, part, &model, is_layer ? AS_REPLACEMENT : AS_PACKAGE);
		if (tree->overlong)
			return error_set(err, ERR_INTEGRITY, "through symlinks, '%.300s' is nested too deeply",
					 entry->item.path);
		if (tree->paths.len > TREE_MAX_NODES)
			return error_set(err, ERR_INTEGRITY, "the image would have more than the limit of %d paths",
					 TREE_MAX_NODES);
	}
	return 0;
}

bool node_is_shipped(const struct node *node)
{
	while (node->twin)
		node = node->twin;
	return !node->removed;
}

mode_t node_host_mode(const struct node *node)
{
	return unit_host_mode(&(struct archive_item){ .type = node->facts.type, .mode = node->facts.mode });
}

struct shared_file *node_file(const struct node *node)
{
	return node->unit && node->facts.type == ENTRY_FILE ? &node->unit->files[node->entry->number] : NULL;
}
