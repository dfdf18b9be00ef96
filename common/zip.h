#pragma once
/* Zip archives (zip64 too) over anything that can be read at an offset, such as a remote wheel.
 * Damage, duplicate names and headers that disagree are ERR_INTEGRITY. */
#include "common/buf.h"
#include "common/error.h"
#include "common/vec.h"

enum { ZIP_MAX_MEMBERS = 500000, ZIP_MAX_DIRECTORY_BYTES = 64 << 20 };
enum { ZIP_STORED = 0, ZIP_DEFLATED = 8 };

struct zip_source {
	uint64_t size;
	/* Fills `data` completely. */
	int (*read_at)(void *context, void *data, size_t len, uint64_t offset, struct error *err);
	void *context;
};

struct zip_member {
	const char *name;
	uint64_t size, compressed_size, header_offset;
	uint64_t end_offset; /* where the next member, or the directory, begins */
	uint32_t crc32;
	uint32_t mode; /* st_mode, 0 if the archive has none */
	uint16_t method;
};

struct zip {
	struct zip_source source;
	VEC(struct zip_member) members;
};

MUST_CHECK int zip_open(struct zip *out, struct arena *arena, const struct zip_source *source, struct error *err);
/* Open until the arena ends. */
MUST_CHECK int zip_open_file(struct zip *out, struct arena *arena, const char *path, struct error *err);
const struct zip_member *zip_find(const struct zip *zip, const char *name);
/* Streams the member's content and checks its size and CRC. */
MUST_CHECK int zip_extract(const struct zip *zip, const struct zip_member *member,
			   int (*sink)(void *context, const void *data, size_t len, struct error *err), void *context,
			   struct error *err);
/* Where a deflated member's stream lies in the archive, and what it takes to continue it with other blocks. */
struct zip_stream {
	uint64_t offset;
	uint64_t last_block_bit, end_bit; /* counted from `offset`; both 0 for a stored member */
};

/* As zip_extract, and describes the stream. */
MUST_CHECK int zip_extract_stream(struct zip_stream *out, const struct zip *zip, const struct zip_member *member,
				  int (*sink)(void *context, const void *data, size_t len, struct error *err),
				  void *context, struct error *err);
MUST_CHECK int zip_read(struct buf *out, const struct zip *zip, const struct zip_member *member, uint64_t limit,
			struct error *err);
