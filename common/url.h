#pragma once
#include "common/arena.h"
#include "common/buf.h"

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
/* Whether `to` is https on the host of `from`. */
bool url_is_upgrade(const char *from, const char *to);
/* Without its port. */
struct span url_host_name(const char *url);
/* Resolves a link as a browser would, leaving its percent escapes as they are. */
char *url_resolve(struct arena *arena, const char *base, const char *link);
/* Appends a relative path to a folder's URL, escaping what must be. */
char *url_append(struct arena *arena, const char *folder, const char *path);
char *url_decode(struct arena *arena, struct span text);
/* The last part of the path, decoded. */
char *url_file_name(struct arena *arena, const char *url);
/* Appends the parameters of a query that are known to be no secret. Returns whether those were all. */
bool url_add_public_query(struct buf *out, struct span query);
/* Without user, password, a conda channel's /t/TOKEN and whatever in the query may be a secret. */
char *url_without_credentials(struct arena *arena, const char *url);
/* Also without the rest of the query, and the fragment. */
char *url_for_message(struct arena *arena, const char *url);
char *url_from_path(struct arena *arena, const char *path);
/* NULL unless it is a file: URL. */
char *url_to_path(struct arena *arena, const char *url);
