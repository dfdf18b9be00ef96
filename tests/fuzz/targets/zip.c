/* Zip archives, and deflate streams from their start and from their middle. */
#include "common/zip.h"
#include "builder/fit/deflate_tail.h"
#include "builder/fit/string_table.h"
#include "common/inflate.h"
#include "tests/fuzz/fuzz.h"
#include <zlib.h>

enum { MOST_CONTENT = 1 << 20, RAW_DEFLATE = -15 };

static int read_at(void *context, void *data, size_t len, uint64_t offset, struct error *err)
{
	struct span part = span_slice(*(const struct span *)context, offset, len);
	if (part.len < len)
		return error_set(err, ERR_INTEGRITY, "it ends early");
	memcpy(data, part.data, len);
	return 0;
}

static void read_members(struct arena *arena, const struct zip *zip)
{
	struct error err = ERROR_INIT;
	vec_each (member, &zip->members) {
		AUTO(buf) struct buf content = BUF_INIT;
		AUTO(buf) struct buf names = BUF_INIT;
		FUZZ_REQUIRE(zip_find(zip, member->name) == member);
		if (zip_read(&content, zip, member, MOST_CONTENT, &err) == 0)
			FUZZ_REQUIRE(content.len == member->size);
		if (string_table_read(&names, zip, member, &err) == STRING_TABLE_FOUND)
			fuzz_touch(buf_span(&names));
	}
}

struct stream {
	struct span rest;
	struct buf *content;
};

static ssize_t read_stream(void *context, void *data, size_t len, struct error *err)
{
	struct stream *stream = context;
	struct span part = span_slice(stream->rest, 0, len);
	memcpy(data, part.data, part.len);
	stream->rest = span_slice(stream->rest, part.len, SIZE_MAX);
	return (ssize_t)part.len;
}

static int write_content(void *context, const void *data, size_t len, struct error *err)
{
	struct stream *stream = context;
	buf_add(stream->content, data, len);
	return stream->content->len < MOST_CONTENT ? 0 : error_set(err, ERR_INPUT, "it is too long");
}

/* Streams are copied into layers, where other programs decode them, so we must read them exactly as zlib does. */
static void inflate_like_zlib(struct span input)
{
	static char expected[MOST_CONTENT - 1];
	z_stream theirs = { .next_in = (Bytef *)input.data, .avail_in = input.len };
	theirs.next_out = (Bytef *)expected;
	theirs.avail_out = sizeof(expected);
	FUZZ_REQUIRE(inflateInit2(&theirs, RAW_DEFLATE) == Z_OK);
	bool zlib_accepts = inflate(&theirs, Z_FINISH) == Z_STREAM_END;
	inflateEnd(&theirs);

	AUTO(buf) struct buf content = BUF_INIT;
	struct error err = ERROR_INIT;
	struct inflate_ends ends = { read_stream, write_content, &(struct stream){ input, &content } };
	struct inflate_marks marks;
	FUZZ_REQUIRE((inflate_stream(&marks, &ends, &err) == 0) == zlib_accepts);
	if (zlib_accepts) {
		FUZZ_REQUIRE(span_equal(buf_span(&content), (struct span){ expected, theirs.total_out }));
		FUZZ_REQUIRE((marks.end_bit + 7) / 8 == theirs.total_in);
	}
}

void fuzz_zip(struct arena *arena, struct span input)
{
	struct error err = ERROR_INIT;
	struct zip zip;
	if (zip_open(&zip, arena, &(struct zip_source){ input.len, read_at, &input }, &err) == 0)
		read_members(arena, &zip);
	if (span_starts(input, "PK"))
		return;
	AUTO(buf) struct buf tail = BUF_INIT;
	deflate_read_tail(&tail, input, MOST_CONTENT);
	FUZZ_REQUIRE(tail.len <= MOST_CONTENT);
	inflate_like_zlib(input);
}
