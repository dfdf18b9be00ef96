#include "images/splice.h"
#include "common/inflate.h"
#include <libdeflate.h>
#include <sys/param.h>

enum { LEVEL = 1, BLOCK_HEADER_BITS = 3 };

const char *splice_compressor_name(struct arena *arena)
{
	return arena_printf(arena, "libdeflate %s level %d", LIBDEFLATE_VERSION_STRING, LEVEL);
}

void splice_unmark_last_block(char *byte, uint64_t last_block_bit)
{
	*byte &= (char)~(1 << last_block_bit % NBBY);
}

/* A stream ends at any bit; an empty stored block carries on to the next byte boundary (RFC 1951, 3.2.4). */
void splice_end_on_byte_boundary(struct buf *packed, uint64_t end_bit)
{
	static const char empty_length[] = { 0, 0, (char)0xff, (char)0xff };
	unsigned used_bits = end_bit % NBBY;
	if (!used_bits)
		return;
	packed->data[packed->len - 1] &= (char)((1 << used_bits) - 1);
	if (NBBY - used_bits < BLOCK_HEADER_BITS)
		buf_add_char(packed, 0);
	buf_add(packed, empty_length, sizeof(empty_length));
}

static ssize_t read_span(void *context, void *data, size_t len, struct error *err)
{
	struct span *rest = context;
	struct span taken = span_take(rest, MIN(len, rest->len));
	memcpy(data, taken.data, taken.len);
	return (ssize_t)taken.len;
}

static int discard(void *context, const void *data, size_t len, struct error *err)
{
	return 0;
}

/* libdeflate writes only whole streams. Decoding one again to find its end still leaves it twice as fast as zlib. */
void splice_compress(struct splice_compressor *compressor, struct buf *packed, struct span plain)
{
	if (!plain.len)
		return;
	if (!compressor->state && !(compressor->state = libdeflate_alloc_compressor(LEVEL)))
		BUG("libdeflate is out of memory");
	size_t room = libdeflate_deflate_compress_bound(compressor->state, plain.len);
	char *stream = buf_reserve(packed, room);
	struct span rest = { stream,
			     libdeflate_deflate_compress(compressor->state, plain.data, plain.len, stream, room) };

	struct inflate_marks marks;
	struct error err = ERROR_INIT;
	if (inflate_stream(&marks, &(struct inflate_ends){ read_span, discard, &rest }, &err) < 0)
		BUG("libdeflate wrote no valid stream");
	splice_unmark_last_block(stream + marks.last_block_bit / NBBY, marks.last_block_bit);
	buf_resize(packed, packed->len + howmany(marks.end_bit, NBBY));
	splice_end_on_byte_boundary(packed, marks.end_bit);
}

void splice_compressor_cleanup(struct splice_compressor *compressor)
{
	libdeflate_free_compressor(TAKE(compressor->state));
}
