#pragma once
#include "common/arena.h"

bool url_has_scheme(const char *text);
/* Resolves a link as a browser would, leaving its percent escapes as they are. */
char *url_resolve(struct arena *arena, const char *base, const char *link);
/* Appends a relative path to a folder's URL, escaping what must be. */
char *url_append(struct arena *arena, const char *folder, const char *path);
char *url_decode(struct arena *arena, struct span text);
char *url_without_credentials(struct arena *arena, const char *url);
char *url_from_path(struct arena *arena, const char *path);
/* NULL unless it is a file: URL. */
char *url_to_path(struct arena *arena, const char *url);
