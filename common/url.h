#pragma once
#include "common/arena.h"

/* The pieces of a URL or of a relative link. An absent one is empty. */
struct url_parts {
	struct span scheme;
	struct span credentials; /* user:password, still escaped */
	struct span host;	 /* with its port */
	struct span path;
	struct span query, fragment; /* with their '?' and '#' */
	bool has_authority;
};

struct url_parts url_split(const char *url);
char *url_join(struct arena *arena, const struct url_parts *parts);

/* Whether it begins like "https://", "git+ssh://" or "file:/". */
bool url_has_scheme(const char *text);
/* Whether scheme, host and port agree. */
bool url_same_origin(const char *a, const char *b);
/* Resolves a link as a browser would, leaving its percent escapes as they are. */
char *url_resolve(struct arena *arena, const char *base, const char *link);
/* Appends a relative path to a folder's URL, escaping what must be. */
char *url_append(struct arena *arena, const char *folder, const char *path);
char *url_decode(struct arena *arena, struct span text);
/* The last part of the path, decoded. */
char *url_file_name(struct arena *arena, const char *url);
/* Without user, password and a conda channel's /t/TOKEN. */
char *url_without_credentials(struct arena *arena, const char *url);
/* Also without the query, which may be a signature. */
char *url_for_message(struct arena *arena, const char *url);
char *url_from_path(struct arena *arena, const char *path);
/* NULL unless it is a file: URL. */
char *url_to_path(struct arena *arena, const char *url);
