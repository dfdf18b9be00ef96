#pragma once
/* Any range of a layer's tar archive can be made independently, as plain bytes and as deflate data, so threads can
 * share a layer and the result does not depend on how many there are. */
#include "images/layer.h"
#include "images/splice.h"

enum { PIECE_SIZE = 512 << 10 };

/* Where each entry lies in the tar archive. */
struct tar_plan {
	const struct layer_entries *entries;
	struct tar_place {
		uint64_t header, content;
	} * places;
	uint64_t size;
};

/* One thread's buffers, used for piece after piece. */
struct piece {
	struct buf plain, packed;
	uint32_t crc32; /* of `plain` */
	struct buf header;
	struct splice_compressor compressor;
};

#define PIECE_INIT ((struct piece){ 0 })

struct tar_plan tar_plan_make(struct arena *arena, const struct layer_entries *entries);
/* Fills the piece for the PIECE_SIZE bytes from `start`. The packed pieces, joined in order, are deflate blocks of
 * which none is marked as the last, ending on a byte boundary. */
MUST_CHECK int piece_make(struct piece *piece, const struct tar_plan *plan, uint64_t start, struct error *err);
/* Completes `copied_to` of the copies that begin in the piece, once it is known where that lies in the gzip file. */
void piece_locate_copies(const struct tar_plan *plan, uint64_t start, uint64_t file_offset);
/* Checks each file's bytes against its CRC. Call it for the pieces in order; `crc` carries a file over to the next. */
MUST_CHECK int piece_check(const struct piece *piece, const struct tar_plan *plan, uint64_t start, uint32_t *crc,
			   struct error *err);
void piece_cleanup(struct piece *piece);
