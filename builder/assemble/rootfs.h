#pragma once
/* Writes the merged tree to disk. Files are hard links into the store, or copies where that is impossible. */
#include "builder/tree/tree.h"

/* Makes `dir`. Sets the assembly's `edited` if that is why it fails. */
MUST_CHECK int rootfs_write(const char *dir, const struct assembly *assembly, struct error *err);
/* As rootfs_write, but these folders stay empty. */
MUST_CHECK int rootfs_write_without(const char *dir, const struct assembly *assembly, const struct strlist *left_empty,
				    struct error *err);
/* Removes a temporary rootfs, without making the next build read the shared files again. */
void rootfs_discard(const char *dir, const struct merged_tree *tree);
/* Turns the result of a check of `path` into 0 or a failure. */
MUST_CHECK int assembly_require_intact(const struct assembly *assembly, int state, const char *path, struct error *err);
bool rootfs_matches(const char *dir, const struct merged_tree *tree, int threads);
