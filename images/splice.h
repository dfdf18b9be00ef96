#pragma once
/* Deflate data that can be joined: no block is marked as the last, and each part ends on a byte boundary. */
#include "common/arena.h"
#include "common/buf.h"

/* For one thread. */
struct splice_compressor {
	struct libdeflate_compressor *state;
};

/* Changes whenever the same input could give other bytes. */
const char *splice_compressor_name(struct arena *arena);

/* Appends blocks that refer to nothing before them. */
void splice_compress(struct splice_compressor *compressor, struct buf *packed, struct span plain);
void splice_compressor_cleanup(struct splice_compressor *compressor);

/* These two make a whole stream joinable. The bits are those of struct inflate_marks. */
void splice_unmark_last_block(char *byte, uint64_t last_block_bit);
/* `packed` ends with the stream's last byte. */
void splice_end_on_byte_boundary(struct buf *packed, uint64_t end_bit);
