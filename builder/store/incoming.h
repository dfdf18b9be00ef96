#pragma once
/* Internal to the store: a file that will become a blob. It is removed unless committed or `resumable`. */
#include "builder/store/store.h"
#include "common/buf.h"
#include "common/digest.h"
#include <time.h>

struct incoming {
	int fd;
	const char *path;
	struct hasher hasher;
	struct buf unwritten; /* counted in `size` and hashed already */
	uint64_t size;
	bool resumable;
	struct timespec made; /* the blob's time, if that is not now */
};

#define INCOMING_INIT ((struct incoming){ .fd = -1 })

/* An empty file of our own. */
MUST_CHECK int incoming_open(struct incoming *file, struct arena *arena, const struct store *store, struct error *err);
/* The one partial download of this hash, with what it already holds. Waits while another has it open. */
MUST_CHECK int incoming_resume(struct incoming *file, struct arena *arena, const struct store *store,
			       const char *sha256, struct error *err);
/* An http_request's sink and restart. */
int incoming_write(void *file, const void *data, size_t len, struct error *err);
int incoming_restart(void *file, struct error *err);
/* Makes it the blob of its hash. Fails with ERR_INTEGRITY if `sha256` is given and differs; `name` is for that. */
MUST_CHECK int incoming_commit(struct blob *out, struct arena *arena, const struct store *store, struct incoming *file,
			       const char *sha256, const char *name, struct error *err);
void incoming_cleanup(struct incoming *file);

/* What is kept of a URL is kept under this. It has the whole query, which may pick the file; only its hash is stored.
 */
const char *store_url_key(struct arena *arena, const char *url);
/* Fails, as a request for `url` must when the store is offline. */
int store_refuse_offline(const char *url, struct error *err);
