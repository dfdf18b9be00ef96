#pragma once
/* The files that a rootfs may share with the cache, by folder. It outlives the tree, in a tenth of the memory. */
#include "builder/tree/tree.h"

struct rootfs_links {
	VEC_FIELDS(struct linked_folder);
};

struct rootfs_links rootfs_links_of(struct arena *arena, const struct merged_tree *tree);
/* Fails, and sets the assembly's `edited`, if one of them in `dir` is no longer what its package holds. */
MUST_CHECK int rootfs_links_check(const struct rootfs_links *links, const char *dir, const struct assembly *assembly,
				  struct error *err);
/* Adds them all to `files`. */
void rootfs_links_list(struct shared_files *files, struct arena *arena, const struct rootfs_links *links);
