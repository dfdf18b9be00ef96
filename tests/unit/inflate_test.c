/* The inflater against zlib: the same verdict, bytes and block positions, on good streams and on damaged ones. */
#include "common/buf.h"
#include "common/inflate.h"
#include <setjmp.h>
#include <sys/param.h>
#include <zlib.h>

#include <cmocka.h>

enum { UNUSED_BITS = 63, IN_LAST_BLOCK = 64, BETWEEN_BLOCKS = 128, ZLIB_CHUNK = 4096 };

struct decoding {
	struct span input;
	size_t read_limit;
	struct buf output;
	struct inflate_marks marks;
};

static uint32_t random_below(uint32_t bound)
{
	static uint64_t state = 1;
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (state >> 33) % bound;
}

static ssize_t read_input(void *context, void *data, size_t len, struct error *err)
{
	struct decoding *decoding = context;
	struct span part = span_slice(decoding->input, 0, MIN(len, decoding->read_limit));
	memcpy(data, part.data, part.len);
	decoding->input = span_slice(decoding->input, part.len, SIZE_MAX);
	return part.len;
}

static int write_output(void *context, const void *data, size_t len, struct error *err)
{
	buf_add(&((struct decoding *)context)->output, data, len);
	return 0;
}

static bool decode_with_zlib(struct decoding *decoding)
{
	z_stream stream = { .next_in = (unsigned char *)decoding->input.data, .avail_in = decoding->input.len };
	int status = inflateInit2(&stream, -MAX_WBITS);
	while (status == Z_OK) {
		stream.next_out = (unsigned char *)buf_reserve(&decoding->output, ZLIB_CHUNK);
		stream.avail_out = ZLIB_CHUNK;
		status = inflate(&stream, Z_BLOCK);
		buf_resize(&decoding->output, stream.total_out);
		uint64_t *mark =
			stream.data_type & IN_LAST_BLOCK ? &decoding->marks.end_bit : &decoding->marks.last_block_bit;
		if (stream.data_type & BETWEEN_BLOCKS)
			*mark = stream.total_in * NBBY - (stream.data_type & UNUSED_BITS);
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

/* Returns whether the stream is valid. */
static bool assert_agrees_with_zlib(struct span stream)
{
	struct decoding ours = { stream, 1 + random_below(200000) }, theirs = { stream };
	struct error err = ERROR_INIT;
	bool valid = decode_with_zlib(&theirs);
	assert_int_equal(inflate_stream(&ours.marks, &(struct inflate_ends){ read_input, write_output, &ours }, &err),
			 valid ? 0 : -1);
	if (valid) {
		assert_true(span_equal(buf_span(&ours.output), buf_span(&theirs.output)));
		assert_int_equal(ours.marks.last_block_bit, theirs.marks.last_block_bit);
		assert_int_equal(ours.marks.end_bit, theirs.marks.end_bit);
	} else {
		assert_int_equal(err.kind, ERR_INTEGRITY);
	}
	buf_cleanup(&ours.output);
	buf_cleanup(&theirs.output);
	return valid;
}

/* Skewed literals, for codes of every length, and matches of every length and distance. */
static void add_sample(struct buf *sample, size_t len)
{
	uint32_t literal_share = random_below(1000), alphabet = 1 + random_below(256);
	for (size_t end = sample->len + len; sample->len < end;) {
		if (!sample->len || random_below(1000) < literal_share) {
			buf_add_char(sample, (char)random_below(1 + random_below(1 + random_below(alphabet))));
			continue;
		}
		size_t reach = (size_t)1 << random_below(16), distance = 1 + random_below(MIN(sample->len, reach));
		for (size_t left = 3 + random_below(1 << random_below(10)); left; left--)
			buf_add_char(sample, sample->data[sample->len - distance]);
	}
}

/* A few sections, each with its own level, strategy and way of ending. */
static void make_stream(struct buf *out, size_t longest_section)
{
	static const int flushes[] = { Z_BLOCK, Z_PARTIAL_FLUSH, Z_SYNC_FLUSH };
	AUTO(buf) struct buf sample = BUF_INIT;
	z_stream stream = { 0 };
	assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, -MAX_WBITS, 1 + random_below(9), Z_DEFAULT_STRATEGY),
			 Z_OK);
	for (uint32_t left = 1 + random_below(4); left--;) {
		size_t start = sample.len;
		add_sample(&sample, random_below(longest_section));
		stream.avail_out = 2 * (sample.len - start) + ZLIB_CHUNK;
		stream.next_out = (unsigned char *)buf_reserve(out, stream.avail_out);
		deflateParams(&stream, random_below(7), random_below(Z_FIXED + 1));
		stream.next_in = (unsigned char *)buf_str(&sample) + start;
		stream.avail_in = sample.len - start;
		deflate(&stream, left ? flushes[random_below(ARRAY_SIZE(flushes))] : Z_FINISH);
		buf_resize(out, stream.total_out);
	}
	deflateEnd(&stream);
}

static void good_streams_decode_across_the_buffers_ends(void **state)
{
	for (int round = 0; round < 300; round++) {
		AUTO(buf) struct buf stream = BUF_INIT;
		make_stream(&stream, round % 10 ? 3000 : 700000);
		assert_true(assert_agrees_with_zlib(buf_span(&stream)));
	}
}

static void a_stream_cut_anywhere_is_refused(void **state)
{
	for (int round = 0; round < 30; round++) {
		AUTO(buf) struct buf stream = BUF_INIT;
		make_stream(&stream, 500);
		for (size_t len = 0; len < stream.len; len++)
			assert_false(assert_agrees_with_zlib((struct span){ stream.data, len }));
	}
}

static void damaged_streams_get_zlibs_verdict(void **state)
{
	int still_valid = 0;
	for (int round = 0; round < 400; round++) {
		AUTO(buf) struct buf stream = BUF_INIT;
		make_stream(&stream, 1000);
		for (int change = 0; change < 100; change++) {
			char *byte = &stream.data[random_below(change % 2 ? stream.len : MIN(stream.len, 40))];
			char original = *byte;
			*byte ^= (char)(1 << random_below(NBBY));
			bool valid = assert_agrees_with_zlib(buf_span(&stream));
			still_valid += valid;
			if (!valid)
				*byte = original;
		}
	}
	assert_in_range(still_valid, 1000, 39000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(good_streams_decode_across_the_buffers_ends),
		cmocka_unit_test(a_stream_cut_anywhere_is_refused),
		cmocka_unit_test(damaged_streams_get_zlibs_verdict),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
