#pragma once
/* A layer copies a wheel's deflate streams, so the store need not keep them twice. A folded download is the wheel's
 * other bytes and a hard link to that layer, from which store_find puts it together again. A download that is itself
 * a file of the layer needs only the link. */
#include "builder/store/upkeep.h"
#include "common/zip.h"

/* Smaller downloads are not worth it. */
enum { SMALLEST_FOLDED = 4 << 20 };

struct folded_stream {
	struct zip_stream stream;
	uint64_t copied_to;	/* as in struct layer_entry */
	uint32_t number, crc32; /* of the unpacked file, which can replace a damaged copy */
};

struct fold {
	const char *sha256;
	const char *unpacked; /* the store's folder that has the files, by number */
	VEC(struct folded_stream) streams;
};

struct folded_file {
	uint64_t position; /* among the layer's entries */
	uint64_t number;   /* of the unpacked file */
};

/* Where a download lies while it is whole. */
const char *store_blob_path(struct arena *arena, const struct store *store, const char *sha256);
/* Whether the download is here whole, large enough, and not meant to stay so. */
bool store_may_fold(const struct store *store, const char *sha256);
/* Ignores `copied_to`. */
bool store_fold_saves_enough(const struct store *store, const struct fold *fold);
/* Replaces an earlier fold of that download. The whole file goes once nobody holds it. Sorts the streams.
 * Returns false, having changed nothing, if it cannot be done. */
bool store_fold(const struct store *store, struct fold *fold, const char *layer);
/* The same for a download that is a file of the layer. It need not be here whole. */
void store_fold_file(const struct store *store, const struct blob *download, const char *unpacked,
		     struct folded_file file, const char *layer);
/* Also removes a whole file that a killed run has left beside it. */
bool store_is_folded(const struct store *store, const char *sha256);
/* Hashes the download that a fold gives. A damaged fold is dropped, and leaves the whole file if it can be mended. */
MUST_CHECK enum store_state store_check_fold(const struct store *store, const char *sha256, struct error *err);
