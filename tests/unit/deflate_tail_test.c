#include "builder/fit/deflate_tail.h"
#include <setjmp.h>
#include <stdarg.h>
#include <zlib.h>

#include <cmocka.h>

enum { LINES = 60000, NOISE_SIZE = 100000, NO_LIMIT = 64 << 20 };

static void add_names(struct buf *content, unsigned seed)
{
	for (int i = 0; i < LINES; i++)
		buf_printf(content, "_ZN3c106detail%dEv\n", rand_r(&seed));
}

static void add_noise(struct buf *content, unsigned seed)
{
	for (int i = 0; i < NOISE_SIZE; i++)
		buf_add_char(content, (char)(rand_r(&seed) >> 8));
}

static void deflate_raw(struct buf *out, const struct buf *content)
{
	z_stream stream = { .next_in = (unsigned char *)content->data,
			    .avail_in = content->len,
			    .avail_out = content->len };
	assert_int_equal(deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, 8, Z_DEFAULT_STRATEGY),
			 Z_OK);
	stream.next_out = (unsigned char *)buf_reserve(out, content->len);
	assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
	buf_resize(out, stream.total_out);
	deflateEnd(&stream);
}

static void what_follows_noise_is_recovered_and_nothing_is_wrong(void **state)
{
	AUTO(buf) struct buf content = BUF_INIT;
	AUTO(buf) struct buf compressed = BUF_INIT;
	AUTO(buf) struct buf tail = BUF_INIT;
	add_names(&content, 1);
	add_noise(&content, 2);
	size_t table_start = content.len;
	add_names(&content, 3);
	deflate_raw(&compressed, &content);

	for (size_t tenths = 1; tenths < 10; tenths++) {
		deflate_read_tail(&tail, span_slice(buf_span(&compressed), compressed.len * tenths / 10, SIZE_MAX),
				  NO_LIMIT);
		assert_true(
			span_equal(buf_span(&tail), span_slice(buf_span(&content), content.len - tail.len, tail.len)));
		assert_true(tenths > 3 || tail.len >= content.len - table_start);
	}
	deflate_read_tail(&tail, buf_span(&compressed), NOISE_SIZE);
	assert_int_equal(tail.len, 0);
}

static void other_bytes_yield_nothing(void **state)
{
	AUTO(buf) struct buf noise = BUF_INIT;
	AUTO(buf) struct buf tail = BUF_INIT;
	deflate_read_tail(&tail, buf_span(&noise), NO_LIMIT);
	add_noise(&noise, 4);
	deflate_read_tail(&tail, buf_span(&noise), NO_LIMIT);
	assert_int_equal(tail.len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_follows_noise_is_recovered_and_nothing_is_wrong),
		cmocka_unit_test(other_bytes_yield_nothing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
