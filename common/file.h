#pragma once
/* Files and directories. Errors name the path. A failed read is ERR_INPUT, a failed write ERR_DISK. */
#include "common/buf.h"
#include "common/error.h"
#include "common/strlist.h"
#include <sys/types.h>

bool file_exists(const char *path); /* these three follow symlinks */
bool file_is_regular(const char *path);
bool dir_exists(const char *path);
/* Whether its filesystem is mounted so that nothing there can be run. */
bool dir_is_noexec(const char *path);

/* NUL-terminated. Reads pipes and /proc as well. */
MUST_CHECK int file_read(struct span *out, struct arena *arena, const char *path, struct error *err);
/* NULL if `path` is NULL or cannot be read: for files that may well be absent. */
char *file_read_optional(struct arena *arena, const char *path);
/* Maps a regular file read-only until the arena ends. */
MUST_CHECK int file_map(struct span *out, struct arena *arena, const char *path, struct error *err);
/* Takes a part of what file_map gave out of the resident set. It stays readable. Any other memory would be zeroed. */
void file_map_release(struct span part);
MUST_CHECK int fd_read_all(struct buf *out, int fd, const char *name, struct error *err);
MUST_CHECK int fd_write_all(int fd, const void *data, size_t len, const char *name, struct error *err);
/* Copies `from` from its offset to its end. */
MUST_CHECK int fd_copy(int from, int to, const char *name, struct error *err);
/* Plainly, with exactly `mode`: for files inside a staged directory. */
MUST_CHECK int file_write(const char *path, struct span content, mode_t mode, struct error *err);
MUST_CHECK int file_copy(const char *from, const char *to, mode_t mode, struct error *err);
MUST_CHECK int file_link_or_copy(const char *from, const char *to, struct error *err);
/* A symlink's target, or NULL. */
char *file_link_target(struct arena *arena, const char *path);

/* With its parents; fine if it exists. */
MUST_CHECK int dir_make(const char *path, struct error *err);
/* Sorted names; empty if `path` is NULL or cannot be read. */
struct strlist dir_list(struct arena *arena, const char *path);
/* Removes a file or a tree, never following symlinks or entering mounts; fine if absent. */
MUST_CHECK int tree_remove(const char *path, struct error *err);
/* As tree_remove, but ignores failures. */
void tree_discard(const char *path);
/* A private directory under `parent` (NULL: TMPDIR), removed when the arena ends unless it was renamed. */
MUST_CHECK int dir_make_temporary(const char **out, struct arena *arena, const char *parent, struct error *err);
