#pragma once
/* Paths as text, and paths inside another root. */
#include "common/arena.h"

/* One slash between the two, also where `name` is absolute: path_join("/r", "/etc") is "/r/etc". */
char *path_join(struct arena *arena, const char *dir, const char *name);
/* `path` if it is absolute, else under `dir` (NULL: the working directory). Cleaned. */
char *path_absolute(struct arena *arena, const char *dir, const char *path);
const char *path_base(const char *path);
char *path_dir(struct arena *arena, const char *path);
/* Removes ".", ".." and repeated or final slashes, without looking at the disk. */
char *path_clean(struct arena *arena, const char *path);
/* How to reach `to` from the directory `from`; both absolute and clean. */
char *path_relative(struct arena *arena, const char *from, const char *to);
bool path_is_under(const char *path, const char *dir);
bool path_has_dotdot(const char *path);

/* Follows symlinks as a process chrooted to `root` would. Returns the real path as seen inside,
 * or NULL with errno set if it does not exist. */
char *path_resolve_in(struct arena *arena, const char *root, const char *path);
/* The same, as a path on this host. */
char *path_on_host(struct arena *arena, const char *root, const char *path);
