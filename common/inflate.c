/* Both buffers have a margin beyond their limit that is wider than any one step, so the steps check nothing and
 * make_room, which runs between them, does it all. */
#include "common/inflate.h"
#include "common/arena.h"
#include "common/huffman.h"
#include <endian.h>
#include <sys/param.h>

enum {
	WINDOW_SIZE = 32 << 10,
	INPUT_SIZE = 128 << 10,
	/* Whole, aligned writes let a filesystem use large pages. */
	WRITE_SIZE = 256 << 10,
	OUTPUT_SIZE = WRITE_SIZE + WINDOW_SIZE,
	/* A step is a block's header (under 600 bytes), or a few literals and a match (under 300). */
	MARGIN = 1024,
	COPY_STRIDE = 16,
	REFILLED_BITS = 56,

	LENGTH_INDEX_BITS = 11,
	DISTANCE_INDEX_BITS = 8,
	HEADER_INDEX_BITS = 7,
	LITERALS_PER_REFILL = REFILLED_BITS / LENGTH_INDEX_BITS - 1,
};

/* RFC 1951, 3.2.3 to 3.2.7 */
enum { BLOCK_STORED, BLOCK_FIXED, BLOCK_DYNAMIC };
enum { END_SYMBOL = 256, FIRST_LENGTH_SYMBOL = 257, LENGTH_SYMBOLS = 286, DISTANCE_SYMBOLS = 30, HEADER_SYMBOLS = 19 };
enum { FIXED_DISTANCE_SYMBOLS = 32, FIXED_DISTANCE_BITS = 5, REPEAT_PREVIOUS = 16 };

struct bit_reader {
	const uint8_t *next;
	/* `count` of them are taken from before `next`; any higher ones are a preview of what is there. */
	uint64_t bits;
	unsigned count;
};

struct inflater {
	const struct inflate_ends *ends;
	struct bit_reader reader;
	const uint8_t *input_end, *input_limit;
	uint64_t input_offset; /* of input[0] in the stream */
	bool input_exhausted;
	uint8_t *out;

	uint32_t lengths[HUFFMAN_TABLE_SIZE(LENGTH_INDEX_BITS, HUFFMAN_MOST_SYMBOLS)];
	uint32_t distances[HUFFMAN_TABLE_SIZE(DISTANCE_INDEX_BITS, FIXED_DISTANCE_SYMBOLS)];
	uint8_t input[INPUT_SIZE + MARGIN], output[OUTPUT_SIZE + MARGIN];
};

static int damaged(struct error *err, const char *how)
{
	return error_set(err, ERR_INTEGRITY, "its deflate stream is damaged: %s", how);
}

static inline void refill(struct bit_reader *reader)
{
	uint64_t word;
	memcpy(&word, reader->next, sizeof(word));
	reader->bits |= le64toh(word) << reader->count;
	reader->next += (63 - reader->count) / NBBY;
	reader->count |= REFILLED_BITS;
}

static inline void drop(struct bit_reader *reader, unsigned count)
{
	reader->bits >>= count;
	reader->count -= count;
}

static unsigned take(struct bit_reader *reader, unsigned count)
{
	refill(reader);
	unsigned value = huffman_low_bits(reader->bits, count);
	drop(reader, count);
	return value;
}

static void put_back_whole_bytes(struct bit_reader *reader)
{
	reader->next -= reader->count / NBBY;
	reader->count %= NBBY;
	reader->bits = huffman_low_bits(reader->bits, reader->count);
}

static uint64_t bit_position(const struct inflater *inflater)
{
	return (inflater->input_offset + (inflater->reader.next - inflater->input)) * NBBY - inflater->reader.count;
}

/* Negative once the zeros that pad the stream have been decoded. */
static int64_t bits_left(const struct inflater *inflater)
{
	return (inflater->input_end - inflater->reader.next) * NBBY + inflater->reader.count;
}

static int read_input(struct inflater *inflater, struct error *err)
{
	put_back_whole_bytes(&inflater->reader);
	size_t len = inflater->input_end - inflater->reader.next;
	inflater->input_offset += inflater->reader.next - inflater->input;
	inflater->reader.next = memmove(inflater->input, inflater->reader.next, len);
	while (len < INPUT_SIZE && !inflater->input_exhausted) {
		ssize_t got =
			inflater->ends->read(inflater->ends->context, inflater->input + len, INPUT_SIZE - len, err);
		if (got < 0)
			return -1;
		inflater->input_exhausted = got == 0;
		len += got;
	}
	memset(inflater->input + len, 0, MARGIN);
	inflater->input_end = inflater->input + len;
	inflater->input_limit =
		inflater->input_exhausted ? inflater->input_end + sizeof(uint64_t) : inflater->input_end - MARGIN;
	return 0;
}

static int write_output(struct inflater *inflater, size_t len, struct error *err)
{
	return inflater->ends->write(inflater->ends->context, inflater->output, len, err);
}

static int make_room(struct inflater *inflater, struct error *err)
{
	if (inflater->reader.next >= inflater->input_limit && !inflater->input_exhausted &&
	    read_input(inflater, err) < 0)
		return -1;
	if (bits_left(inflater) < 0)
		return damaged(err, "it is cut short");
	if (inflater->out < inflater->output + OUTPUT_SIZE)
		return 0;
	if (write_output(inflater, WRITE_SIZE, err) < 0)
		return -1;
	inflater->out -= WRITE_SIZE;
	memcpy(inflater->output, inflater->output + WRITE_SIZE, inflater->out - inflater->output);
	return 0;
}

static int copy_stored_block(struct inflater *inflater, struct error *err)
{
	struct bit_reader *reader = &inflater->reader;
	drop(reader, reader->count % NBBY);
	size_t left = take(reader, 16);
	if (take(reader, 16) != (~left & UINT16_MAX))
		return damaged(err, "a stored block's two lengths disagree");
	put_back_whole_bytes(reader);
	while (left) {
		if (make_room(inflater, err) < 0)
			return -1;
		size_t len = MIN(left, (size_t)MIN(inflater->input_end - reader->next,
						   inflater->output + OUTPUT_SIZE - inflater->out));
		if (!len)
			return damaged(err, "it is cut short");
		inflater->out = mempcpy(inflater->out, reader->next, len);
		reader->next += len;
		left -= len;
	}
	return 0;
}

/* After the first few, lengths and distances come in groups of 2^group_bits, each with one more extra bit. */
static uint32_t range_meaning(unsigned index, unsigned group_bits, unsigned smallest)
{
	unsigned group = index >> group_bits, extra_bits = group ? group - 1 : 0;
	unsigned start = group ? ((1U << group_bits) + huffman_low_bits(index, group_bits)) << extra_bits : index;
	return (smallest + start) << HUFFMAN_VALUE_SHIFT | extra_bits;
}

static uint32_t length_meaning(unsigned symbol)
{
	enum { SHORTEST_MATCH = 3, LONGEST_MATCH = 258 };
	if (symbol <= END_SYMBOL)
		return symbol == END_SYMBOL ? HUFFMAN_END : symbol << HUFFMAN_VALUE_SHIFT | HUFFMAN_LITERAL;
	if (symbol == LENGTH_SYMBOLS - 1)
		return LONGEST_MATCH << HUFFMAN_VALUE_SHIFT;
	return symbol < LENGTH_SYMBOLS ? range_meaning(symbol - FIRST_LENGTH_SYMBOL, 2, SHORTEST_MATCH)
				       : HUFFMAN_INVALID;
}

static uint32_t distance_meaning(unsigned symbol)
{
	return symbol < DISTANCE_SYMBOLS ? range_meaning(symbol, 1, 1) : HUFFMAN_INVALID;
}

static uint32_t header_meaning(unsigned symbol)
{
	return symbol << HUFFMAN_VALUE_SHIFT;
}

static bool build_tables(struct inflater *inflater, const uint8_t *code_lengths, unsigned lengths, unsigned distances)
{
	static const struct huffman_alphabet length_alphabet = { LENGTH_INDEX_BITS, length_meaning, true };
	static const struct huffman_alphabet distance_alphabet = { DISTANCE_INDEX_BITS, distance_meaning, true };
	return code_lengths[END_SYMBOL] && huffman_build(inflater->lengths, &length_alphabet, code_lengths, lengths) &&
	       huffman_build(inflater->distances, &distance_alphabet, code_lengths + lengths, distances);
}

static bool use_fixed_codes(struct inflater *inflater)
{
	static const uint8_t code_lengths[HUFFMAN_MOST_SYMBOLS + FIXED_DISTANCE_SYMBOLS] = {
		[0 ... 143] = 8,
		[144 ... 255] = 9,
		[256 ... 279] = 7,
		[280 ... 287] = 8,
		[288 ... 319] = FIXED_DISTANCE_BITS,
	};
	return build_tables(inflater, code_lengths, HUFFMAN_MOST_SYMBOLS, FIXED_DISTANCE_SYMBOLS);
}

static bool read_code_lengths(uint8_t *code_lengths, unsigned count, struct bit_reader *reader, const uint32_t *table)
{
	static const struct {
		uint8_t extra_bits, fewest;
	} repeats[] = { { 2, 3 }, { 3, 3 }, { 7, 11 } };
	for (unsigned done = 0; done < count;) {
		refill(reader);
		uint32_t entry = table[huffman_low_bits(reader->bits, HEADER_INDEX_BITS)];
		drop(reader, huffman_width(entry));
		unsigned symbol = entry >> HUFFMAN_VALUE_SHIFT;
		if (symbol < REPEAT_PREVIOUS) {
			code_lengths[done++] = symbol;
			continue;
		}
		unsigned times = repeats[symbol - REPEAT_PREVIOUS].fewest +
				 take(reader, repeats[symbol - REPEAT_PREVIOUS].extra_bits);
		if (times > count - done || (symbol == REPEAT_PREVIOUS && !done))
			return false;
		memset(code_lengths + done, symbol == REPEAT_PREVIOUS ? code_lengths[done - 1] : 0, times);
		done += times;
	}
	return true;
}

static bool read_dynamic_codes(struct inflater *inflater)
{
	static const struct huffman_alphabet header_alphabet = { HEADER_INDEX_BITS, header_meaning, false };
	static const uint8_t order[HEADER_SYMBOLS] = {
		16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15
	};
	struct bit_reader *reader = &inflater->reader;
	unsigned lengths = FIRST_LENGTH_SYMBOL + take(reader, 5);
	unsigned distances = 1 + take(reader, 5);
	unsigned given = 4 + take(reader, 4);
	uint8_t header_lengths[HEADER_SYMBOLS] = { 0 }, code_lengths[LENGTH_SYMBOLS + DISTANCE_SYMBOLS] = { 0 };
	for (unsigned i = 0; i < given; i++)
		header_lengths[order[i]] = take(reader, 3);

	uint32_t table[1 << HEADER_INDEX_BITS];
	return lengths <= LENGTH_SYMBOLS && distances <= DISTANCE_SYMBOLS &&
	       huffman_build(table, &header_alphabet, header_lengths, HEADER_SYMBOLS) &&
	       read_code_lengths(code_lengths, lengths + distances, reader, table) &&
	       build_tables(inflater, code_lengths, lengths, distances);
}

/* Writes up to two strides too far. */
static inline void copy_match(uint8_t *out, unsigned distance, unsigned length)
{
	const uint8_t *from = out - distance, *end = out + length;
	if (distance >= COPY_STRIDE) {
		do {
			memcpy(out, from, COPY_STRIDE);
			memcpy(out + COPY_STRIDE, from + COPY_STRIDE, COPY_STRIDE);
			out += 2 * COPY_STRIDE;
			from += 2 * COPY_STRIDE;
		} while (out < end);
		return;
	}
	/* The match overlaps itself: each stride gets `distance` bytes right, which doubles the pattern at hand. */
	for (; out < end && out - from < COPY_STRIDE; out += out - from)
		memmove(out, from, COPY_STRIDE);
	for (; out < end; out += COPY_STRIDE, from += COPY_STRIDE)
		memcpy(out, from, COPY_STRIDE);
}

/* Returns the entry that follows. */
static inline uint32_t put_literal(uint8_t *out, uint32_t entry, struct bit_reader *reader, const uint32_t *lengths)
{
	*out = entry >> HUFFMAN_VALUE_SHIFT;
	drop(reader, huffman_width(entry));
	return lengths[huffman_low_bits(reader->bits, LENGTH_INDEX_BITS)];
}

enum outcome { NEEDS_ROOM, BLOCK_ENDED, INVALID_CODE, TOO_FAR_BACK };

/* Nearly all the time is spent here. The state is in locals because any byte written could alias the struct. */
static inline __attribute__((always_inline)) enum outcome decode_symbols(struct inflater *inflater)
{
	struct bit_reader reader = inflater->reader;
	const uint8_t *input_limit = inflater->input_limit;
	const uint32_t *lengths = inflater->lengths, *distances = inflater->distances;
	uint8_t *out = inflater->out;
	enum outcome outcome = NEEDS_ROOM;

	refill(&reader);
	uint32_t entry = lengths[huffman_low_bits(reader.bits, LENGTH_INDEX_BITS)];
	do {
		/* Each entry is looked up before the refill or the copy that precedes its use, to hide the latency. */
		if (entry & HUFFMAN_LITERAL) {
			int run = 0;
			do
				entry = put_literal(out++, entry, &reader, lengths);
			while ((entry & HUFFMAN_LITERAL) && ++run < LITERALS_PER_REFILL);
			refill(&reader);
			if (entry & HUFFMAN_LITERAL)
				continue;
		}
		if (entry & (HUFFMAN_LINK | HUFFMAN_END | HUFFMAN_INVALID)) {
			if (entry & HUFFMAN_LINK)
				entry = huffman_follow(lengths, LENGTH_INDEX_BITS, entry, reader.bits);
			if (entry & (HUFFMAN_END | HUFFMAN_INVALID)) {
				drop(&reader, huffman_width(entry));
				outcome = entry & HUFFMAN_END ? BLOCK_ENDED : INVALID_CODE;
				break;
			}
			if (entry & HUFFMAN_LITERAL) {
				entry = put_literal(out++, entry, &reader, lengths);
				refill(&reader);
				continue;
			}
		}
		unsigned length = huffman_value(entry, reader.bits);
		drop(&reader, huffman_width(entry));
		entry = distances[huffman_low_bits(reader.bits, DISTANCE_INDEX_BITS)];
		if (entry & HUFFMAN_LINK)
			entry = huffman_follow(distances, DISTANCE_INDEX_BITS, entry, reader.bits);
		unsigned distance = huffman_value(entry, reader.bits);
		if ((entry & HUFFMAN_INVALID) || distance > out - inflater->output) {
			outcome = entry & HUFFMAN_INVALID ? INVALID_CODE : TOO_FAR_BACK;
			break;
		}
		drop(&reader, huffman_width(entry));
		entry = lengths[huffman_low_bits(reader.bits, LENGTH_INDEX_BITS)];
		refill(&reader);
		copy_match(out, distance, length);
		out += length;
	} while (reader.next < input_limit && out < inflater->output + OUTPUT_SIZE);
	inflater->reader = reader;
	inflater->out = out;
	return outcome;
}

#ifdef __x86_64__
/* The same code, with shifts and masks of one instruction each. */
static __attribute__((target("bmi2"))) enum outcome decode_symbols_bmi2(struct inflater *inflater)
{
	return decode_symbols(inflater);
}
#endif

static enum outcome decode_until_room_is_needed(struct inflater *inflater)
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("bmi2"))
		return decode_symbols_bmi2(inflater);
#endif
	return decode_symbols(inflater);
}

static int decode_block(struct inflater *inflater, struct error *err)
{
	unsigned type = take(&inflater->reader, 2);
	if (type == BLOCK_STORED)
		return copy_stored_block(inflater, err);
	if (!(type == BLOCK_FIXED ? use_fixed_codes(inflater) : type == BLOCK_DYNAMIC && read_dynamic_codes(inflater)))
		return damaged(err, "a block's header is invalid");
	enum outcome outcome = NEEDS_ROOM;
	while (outcome == NEEDS_ROOM) {
		if (make_room(inflater, err) < 0)
			return -1;
		outcome = decode_until_room_is_needed(inflater);
	}
	if (outcome != BLOCK_ENDED)
		return damaged(err, outcome == INVALID_CODE ? "it uses an invalid code"
							    : "it refers to data before its start");
	return 0;
}

int inflate_stream(struct inflate_marks *out, const struct inflate_ends *ends, struct error *err)
{
	AUTO(heap) struct inflater *inflater = xrealloc(NULL, sizeof(*inflater));
	memset(inflater, 0, offsetof(struct inflater, lengths));
	inflater->ends = ends;
	inflater->reader.next = inflater->input_end = inflater->input_limit = inflater->input;
	inflater->out = inflater->output;

	if (make_room(inflater, err) < 0)
		return -1;
	for (bool last = false; !last;) {
		out->last_block_bit = bit_position(inflater);
		last = take(&inflater->reader, 1);
		if (decode_block(inflater, err) < 0 || make_room(inflater, err) < 0)
			return -1;
	}
	out->end_bit = bit_position(inflater);
	return write_output(inflater, inflater->out - inflater->output, err);
}
