#pragma once
/* Writes an image layer: a tar archive in one gzip member. The same entries always give the same bytes. */
#include "common/archive.h"
#include "common/digest.h"
#include "common/zip.h"

#define LAYER_MEDIA_TYPE "application/vnd.oci.image.layer.v1.tar+gzip"
#define WHITEOUT_PREFIX ".wh."
#define WHITEOUT_OPAQUE ".wh..wh..opq"

/* The time of every entry: 1980-01-02, which is within zip's range in every time zone. */
enum { LAYER_MTIME = 315619200 };

struct layer_entry {
	struct archive_item item;
	/* A file's content is at this path on the host, or else in memory. */
	const char *file, *content;
	uint32_t crc32; /* what `file` must have */
	/* If set, this zip archive holds the content deflated, and `stream` is copied instead of compressing again. */
	const char *archive;
	struct zip_stream stream;
	/* Set by layer_write: where the copy begins in the gzip file. It is in one piece, and differs from the stream
	 * only in the mark of the last block and in the last byte. */
	uint64_t copied_to;
};

struct layer_entries {
	VEC_FIELDS(struct layer_entry);
};

struct layer_digests {
	struct digest blob, diff_id; /* of the gzip file, and of the tar archive in it */
	uint64_t size;
	uint32_t crc32; /* of the gzip file */
};

/* Whether copying this stream makes a better layer than compressing its `size` bytes along with their neighbours. */
bool layer_copies_stream(const struct zip_stream *stream, uint64_t size);
/* Changes whenever the same entries could give other bytes. */
const char *layer_format(struct arena *arena);
/* Uses up to `threads` threads. `path` is for messages. ERR_INTEGRITY means that a file is changed or gone. */
MUST_CHECK int layer_write(struct layer_digests *out, int fd, const char *path, const struct layer_entries *entries,
			   int threads, struct error *err);
