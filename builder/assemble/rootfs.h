#pragma once
/* Writes the merged tree to disk. Files are hard links into the store, or copies where that is impossible. */
#include "builder/assemble/tree.h"

/* Makes `dir`. */
MUST_CHECK int rootfs_write(const char *dir, const struct merged_tree *tree, int threads, struct error *err);
bool rootfs_matches(const char *dir, const struct merged_tree *tree, int threads);
