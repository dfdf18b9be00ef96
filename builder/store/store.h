#pragma once
/* The cache: downloads by content, index pages by URL, and what was derived from them.
 * Safe across threads and processes.
 *
 *     lock            every user holds it shared (flock); whoever gets it exclusively may empty tmp/
 *     in-use*         the entries that running commands use (in_use.h)
 *     builds/         what existing builds need (needs.h)
 *     envbuild-sizes  what was last measured (bound.h)
 *     blobs/HASH      downloads and page bodies
 *     checked/HASH    the state in which that blob last matched its hash; its mtime is the blob's last use
 *     folded/HASH/    a download that is mostly kept in a layer (fold.h)
 *     held            locks on the blobs that are in use, so that folding them does not take them away
 *     partial/HASH    a download to be resumed
 *     facts/TOPIC/    what store_remember keeps
 *     derived/, tmp/  see store_area */
#include "common/arena.h"
#include "common/error.h"
#include "common/result.h"

struct store {
	const char *dir;
	bool offline;	/* nothing is asked of the network; file: URLs still work */
	bool impatient; /* for pages, as in struct http_request */
	struct store_uses *uses;
};

/* `dir` NULL: ENVBUILD_CACHE, else under XDG_CACHE_HOME. What is used is not pruned until the arena ends. */
MUST_CHECK int store_open(struct store *out, struct arena *arena, const char *dir, bool offline, struct error *err);
/* A folder of the store's, made if needed. "tmp" is for staging; those under "derived/" can be made again. */
MUST_CHECK int store_area(const char **path, struct arena *arena, const struct store *store, const char *name,
			  struct error *err);
/* A private folder in "tmp", by its absolute path, removed when the arena ends. */
MUST_CHECK int store_make_scratch(const char **path, struct arena *arena, const struct store *store, struct error *err);

struct blob {
	const char *path, *sha256;
	uint64_t size;
};

/* The file lasts as long as `arena`; a folded one is written out for that time. A damaged entry is dropped and counts
 * as absent. */
bool store_find(struct blob *out, struct arena *arena, const struct store *store, const char *sha256);
/* Whether store_find would find it, without writing out or checking a folded one. `size` may be NULL. */
bool store_has(uint64_t *size, const struct store *store, const char *sha256);
/* Never folds this one: it could not be downloaded again, or is read by every build. */
void store_keep_whole(const struct store *store, const struct blob *blob);
/* Hashes the entry whatever its state says, for when its content turned out unreadable. Returns whether it was
 * damaged and is now gone. */
bool store_drop_if_damaged(const struct store *store, const char *sha256);
/* Downloads unless present: resumed, retried, hashed while streaming, with progress. `sha256` may be NULL and `size`
 * 0. A wrong hash is ERR_INTEGRITY and leaves nothing behind. LOOKUP_MISSING, with `err` set, if the server has no such
 * file. */
MUST_CHECK enum lookup_result store_download(struct blob *out, struct arena *arena, const struct store *store,
					     const char *url, const char *sha256, uint64_t size, struct error *err);
/* Copies a local file in. `sha256` may be NULL. */
MUST_CHECK int store_import(struct blob *out, struct arena *arena, const struct store *store, const char *path,
			    const char *sha256, struct error *err);

struct page {
	bool found; /* false for 403, 404 and 410 */
	int status;
	const char *url;    /* after redirects, for resolving links */
	const char *type;   /* Content-Type, or "" */
	const char *path;   /* the body as a file */
	const char *sha256; /* of the body, as a key for what is derived from it */
	struct span body;   /* mapped, and not NUL-terminated */
};

/* An index page: revalidated each time, or the kept copy when offline. `accept` may be NULL.
 * A file: URL of a folder gives its index.html, else a listing in HTML. */
MUST_CHECK int store_page(struct page *out, struct arena *arena, const struct store *store, const char *url,
			  const char *accept, struct error *err);

/* Small facts that never change for their key, such as a wheel's METADATA by the wheel's hash. */
bool store_recall(struct span *out, struct arena *arena, const struct store *store, const char *topic, const char *key);
void store_remember(const struct store *store, const char *topic, const char *key, struct span value);
