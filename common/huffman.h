#pragma once
/* Decoding tables for deflate's Huffman codes. */
#include "common/scope.h"

enum { HUFFMAN_LONGEST_CODE = 15, HUFFMAN_MOST_SYMBOLS = 288 };

/* A table is indexed by the next bits of the stream. An entry holds, from its lowest byte up: how many bits to drop
 * (the code and its extra bits), the code's own length with the flags, and a 16-bit value. */
enum {
	HUFFMAN_LENGTH_SHIFT = 8,
	HUFFMAN_VALUE_SHIFT = 16,
	HUFFMAN_LITERAL = 1 << 15,
	HUFFMAN_END = 1 << 14,
	HUFFMAN_INVALID = 1 << 13,
	HUFFMAN_LINK = 1 << 12, /* the code is longer than the index; the value is where its subtable begins */
};

/* In a complete code each subtable serves at least two symbols. */
#define HUFFMAN_TABLE_SIZE(index_bits, symbols) \
	((1 << (index_bits)) + ((symbols) / 2 << (HUFFMAN_LONGEST_CODE - (index_bits))))

struct huffman_alphabet {
	unsigned index_bits;
	/* The symbol's entry without its code: value, flags and the number of extra bits. */
	uint32_t (*meaning)(unsigned symbol);
	bool may_be_sparse; /* whether it may have no code at all, or a single one of one bit */
};

/* False unless the lengths form a complete code. */
bool huffman_build(uint32_t *table, const struct huffman_alphabet *alphabet, const uint8_t *lengths, unsigned count);

static inline uint64_t huffman_low_bits(uint64_t bits, unsigned count)
{
	return bits & (((uint64_t)1 << count) - 1);
}

/* The entry for a code that is longer than the index. */
static inline uint32_t huffman_follow(const uint32_t *table, unsigned index_bits, uint32_t link, uint64_t bits)
{
	return table[(link >> HUFFMAN_VALUE_SHIFT) + (huffman_low_bits(bits, HUFFMAN_LONGEST_CODE) >> index_bits)];
}

static inline unsigned huffman_width(uint32_t entry)
{
	return entry & UINT8_MAX;
}

/* With the extra bits added. `bits` begin with the code. */
static inline unsigned huffman_value(uint32_t entry, uint64_t bits)
{
	unsigned code_length = entry >> HUFFMAN_LENGTH_SHIFT & HUFFMAN_LONGEST_CODE;
	return (entry >> HUFFMAN_VALUE_SHIFT) + (huffman_low_bits(bits, huffman_width(entry)) >> code_length);
}
