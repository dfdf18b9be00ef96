#pragma once
/* The image's whole tree, in memory. The rootfs and the layers are both written from it, so they cannot differ, and
 * since every node's parents are real directories of this tree, nothing is ever written through a symlink. */
#include "builder/tree/assembly.h"
#include "builder/tree/unit_content.h"

enum { TREE_MAX_NODES = 2000000 };

struct node {
	struct tree_node facts;
	uint32_t uid, gid;
	/* A file's content is a unit's, or else in memory. */
	const struct unit *unit;
	const struct unit_entry *entry;
	const char *content;

	struct node *parent, *first_child, *next_sibling;
	const struct node *twin; /* the identical node that took its place */
	bool removed;
	bool implied; /* a directory that is so far only someone's parent */
};

struct nodes {
	VEC_FIELDS(struct node *);
};

/* What one unit, or all the finishers, put into the tree. */
struct part {
	const struct unit *unit;
	struct nodes nodes;
};

struct merged_tree {
	struct arena *arena;
	struct arena node_arena; /* the nodes and the lists of them; their paths outlive it */
	struct map paths;	 /* a removed path's value is NULL */
	struct node root;
	VEC(struct part *) parts;
	struct part generated;
	bool sealed;   /* the layers of `parts` are written, and `generated` has started afresh */
	bool overlong; /* symlinks have led a path past UNIT_MAX_PATH */
};

struct merged_tree *tree_new(struct arena *arena);
/* Frees the nodes before the arena ends. The tree is of no use afterwards. */
void tree_release(struct merged_tree *tree);
/* Makes room for units with so many entries together. */
void tree_reserve(struct merged_tree *tree, size_t entries);
/* Adds a unit's entries. A later file wins a conflict, but no package displaces a directory that holds anything, and
 * a directory leaves a symlink to one alone. An image's layer follows the OCI's rules instead, with whiteouts. */
MUST_CHECK int tree_merge(struct part **out, struct merged_tree *tree, const struct unit *unit, struct error *err);
/* Replaces whatever is at item->path with a node of `generated`. The tree borrows `content` and item->link. */
void tree_generate(struct merged_tree *tree, const struct archive_item *item, const char *content);
const struct node *tree_find(const struct merged_tree *tree, const char *path, bool follow);
struct node *tree_child(const struct merged_tree *tree, const struct node *dir, struct span name);
mode_t node_host_mode(const struct node *node);
/* NULL unless it is a file of a unit. */
struct shared_file *node_file(const struct node *node);
/* Whether the node's layer holds it. One that was replaced by its twin stays, so that a package's layer does not
 * depend on which others share its empty __init__.py. */
bool node_is_shipped(const struct node *node);
