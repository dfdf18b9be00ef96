#include "common/huffman.h"

/* Codes are packed from their most significant bit, and everything else in the stream from the least. */
static unsigned reversed(unsigned code, unsigned length)
{
	code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
	code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
	code = (code & 0x0f0f) << 4 | (code >> 4 & 0x0f0f);
	return __builtin_bswap16(code) >> (16 - length);
}

static void fill(uint32_t *table, unsigned index_bits, unsigned code, unsigned length, uint32_t entry)
{
	for (unsigned index = code; index < 1U << index_bits; index += 1U << length)
		table[index] = entry;
}

/* RFC 1951, 3.2.2 */
static bool assign_first_codes(unsigned first_codes[], const struct huffman_alphabet *alphabet, const uint8_t *lengths,
			       unsigned count)
{
	unsigned counts[HUFFMAN_LONGEST_CODE + 1] = { 0 }, next = 0;
	for (unsigned symbol = 0; symbol < count; symbol++)
		counts[lengths[symbol]]++;
	for (unsigned length = 1; length <= HUFFMAN_LONGEST_CODE; length++) {
		first_codes[length] = next << 1;
		next = first_codes[length] + counts[length];
	}
	unsigned used = count - counts[0];
	return next == 1U << HUFFMAN_LONGEST_CODE || (alphabet->may_be_sparse && used <= 1 && used == counts[1]);
}

bool huffman_build(uint32_t *table, const struct huffman_alphabet *alphabet, const uint8_t *lengths, unsigned count)
{
	unsigned next_codes[HUFFMAN_LONGEST_CODE + 1];
	if (!assign_first_codes(next_codes, alphabet, lengths, count))
		return false;

	const unsigned index_bits = alphabet->index_bits, subtable_bits = HUFFMAN_LONGEST_CODE - index_bits;
	unsigned next_subtable = 1U << index_bits;
	for (unsigned index = 0; index < next_subtable; index++)
		table[index] = HUFFMAN_INVALID;
	for (unsigned symbol = 0; symbol < count; symbol++) {
		unsigned length = lengths[symbol];
		if (!length)
			continue;
		unsigned code = reversed(next_codes[length]++, length);
		uint32_t entry = alphabet->meaning(symbol) + length + (length << HUFFMAN_LENGTH_SHIFT);
		if (length <= index_bits) {
			fill(table, index_bits, code, length, entry);
			continue;
		}
		uint32_t *link = &table[huffman_low_bits(code, index_bits)];
		if (!(*link & HUFFMAN_LINK)) {
			*link = HUFFMAN_LINK | next_subtable << HUFFMAN_VALUE_SHIFT;
			next_subtable += 1U << subtable_bits;
		}
		fill(table + (*link >> HUFFMAN_VALUE_SHIFT), subtable_bits, code >> index_bits, length - index_bits,
		     entry);
	}
	return true;
}
