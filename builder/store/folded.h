#pragma once
/* Internal to the store: the entries of folded/. An index is a header, the streams in the download's order, and the
 * bytes around them. It has no checksum, since the download's hash covers whatever is made from it. */
#include "builder/store/fold.h"
#include <sys/param.h>
#include <time.h>

#define FOLD_INDEX "index"

struct fold_header {
	uint64_t size, stream_count;
	struct folded_file file; /* if there are no streams */
	char unpacked[128];	 /* within the store */
};

static inline const char *fold_dir(struct arena *arena, const struct store *store, const char *sha256)
{
	return arena_printf(arena, "%s/folded/%s", store->dir, sha256);
}

/* How much of a stream is taken from the layer: all but its last byte, which the layer has changed. */
static inline uint64_t folded_length(const struct folded_stream *folded)
{
	return howmany(folded->stream.end_bit, NBBY) - 1;
}

/* Keeps blobs/HASH in place until the arena ends. The last to let go of a folded download removes that file. */
void store_hold(struct arena *arena, const struct store *store, const char *sha256);
/* As store_find, but only if blobs/ has it. */
bool store_find_whole(struct blob *out, struct arena *arena, const struct store *store, const char *sha256);
/* Puts a folded download back into blobs/. */
bool store_unfold(struct blob *out, struct arena *arena, const struct store *store, const char *sha256);
/* The download's size; 0 if it has no fold, or one whose layer is gone. Counts as a use. */
uint64_t store_folded_size(const struct store *store, const char *sha256);
/* When it was downloaded; zero if it is absent. Pruning tells by this time which unrecorded builds may need it, so
 * each of its forms passes it on to the next. */
struct timespec store_download_time(const struct store *store, const char *sha256);
