#include "images/layer_piece.h"
#include "common/processors.h"
#include "images/tar.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/param.h>
#include <zlib.h>

enum {
	/* Smaller files compress better together, and the tar headers between them come almost free. */
	SMALLEST_COPIED = 4 << 10,
};

struct byte_range {
	uint64_t start, end;
};

static uint64_t stream_size(const struct zip_stream *stream)
{
	return howmany(stream->end_bit, NBBY);
}

bool layer_copies_stream(const struct zip_stream *stream, uint64_t size)
{
	/* A stream can be padded without limit, and a piece must fit in memory. */
	return size >= SMALLEST_COPIED && stream->end_bit && stream_size(stream) <= 2 * size;
}

const char *layer_format(struct arena *arena)
{
	return arena_printf(arena, "pieces of %d, %s, copies from %d", PIECE_SIZE, splice_compressor_name(arena),
			    SMALLEST_COPIED);
}

struct tar_plan tar_plan_make(struct arena *arena, const struct layer_entries *entries)
{
	struct tar_plan plan = { entries, arena_array(arena, struct tar_place, entries->len), 0 };
	AUTO(buf) struct buf header = BUF_INIT;
	for (size_t i = 0; i < entries->len; i++) {
		buf_resize(&header, 0);
		tar_add_header(&header, &entries->items[i].item, LAYER_MTIME);
		plan.places[i] = (struct tar_place){ plan.size, plan.size + header.len };
		plan.size += header.len + tar_padded(entries->items[i].item.size);
	}
	plan.size += TAR_END_SIZE;
	return plan;
}

/* The last entry that begins at or before `offset`. */
static size_t entry_at(const struct tar_plan *plan, uint64_t offset)
{
	size_t low = 0, high = plan->entries->len;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;
		if (plan->places[middle].header <= offset)
			low = middle;
		else
			high = middle;
	}
	return low;
}

/* The part of the `len` bytes at `offset` that is in the window, counted from `offset`. */
static struct byte_range part_within(struct byte_range window, uint64_t offset, uint64_t len)
{
	uint64_t start = MAX(window.start, offset), end = MIN(window.end, offset + len);
	return start < end ? (struct byte_range){ start - offset, end - offset } : (struct byte_range){ 0, 0 };
}

static int append_from_file(struct buf *out, const char *path, struct byte_range range, struct error *err)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, errno == ENOENT ? ERR_INTEGRITY : ERR_DISK, "cannot open '%s'", path);
	while (range.start < range.end) {
		size_t len = range.end - range.start;
		ssize_t got = TEMP_FAILURE_RETRY(pread(fd, buf_reserve(out, len), len, range.start));
		if (got < 0)
			return error_sys(err, ERR_DISK, "cannot read '%s'", path);
		if (got == 0)
			return error_set(err, ERR_INTEGRITY, "'%s' shrank during the build", path);
		buf_resize(out, out->len + got);
		range.start += got;
	}
	return 0;
}

static void pad_to(struct buf *buf, size_t len)
{
	memset(buf_reserve(buf, len - buf->len), 0, len - buf->len);
	buf_resize(buf, len);
}

static void pack_plain(struct piece *piece, size_t from, size_t to)
{
	splice_compress(&piece->compressor, &piece->packed, (struct span){ piece->plain.data + from, to - from });
}

static uint64_t scale(uint64_t value, uint64_t numerator, uint64_t denominator)
{
	return (unsigned __int128)value * numerator / denominator;
}

/* Copies the share of the stream that `part` is of the content. Only the whole must correspond, not each share. */
static int pack_copy(struct buf *packed, const struct layer_entry *entry, struct byte_range part, struct error *err)
{
	const struct zip_stream *stream = &entry->stream;
	uint64_t start = scale(part.start, stream_size(stream), entry->item.size);
	uint64_t end = scale(part.end, stream_size(stream), entry->item.size);
	size_t first = packed->len;
	if (append_from_file(packed, entry->archive,
			     (struct byte_range){ stream->offset + start, stream->offset + end }, err) < 0)
		return -1;

	uint64_t last_block = stream->last_block_bit / NBBY;
	if (start <= last_block && last_block < end)
		splice_unmark_last_block(packed->data + first + last_block - start, stream->last_block_bit);
	if (part.end == entry->item.size)
		splice_end_on_byte_boundary(packed, stream->end_bit);
	return 0;
}

static void add_header(struct piece *piece, struct byte_range window, const struct layer_entry *entry,
		       struct tar_place place)
{
	struct byte_range part = part_within(window, place.header, place.content - place.header);
	if (part.start == part.end)
		return;
	buf_resize(&piece->header, 0);
	tar_add_header(&piece->header, &entry->item, LAYER_MTIME);
	pad_to(&piece->plain, place.header + part.start - window.start);
	buf_add(&piece->plain, piece->header.data + part.start, part.end - part.start);
}

int piece_make(struct piece *piece, const struct tar_plan *plan, uint64_t start, struct error *err)
{
	struct byte_range window = { start, MIN(start + PIECE_SIZE, plan->size) };
	AUTO(processor) struct processor processor = processor_take();
	size_t packed_up_to = 0;
	buf_resize(&piece->plain, 0);
	buf_resize(&piece->packed, 0);

	for (size_t i = entry_at(plan, start); i < plan->entries->len && plan->places[i].header < window.end; i++) {
		struct layer_entry *entry = &plan->entries->items[i];
		add_header(piece, window, entry, plan->places[i]);
		struct byte_range part = part_within(window, plan->places[i].content, entry->item.size);
		if (part.start == part.end)
			continue;
		size_t content_start = piece->plain.len;
		if (!entry->file)
			buf_add(&piece->plain, entry->content + part.start, part.end - part.start);
		else if (append_from_file(&piece->plain, entry->file, part, err) < 0)
			return -1;
		if (!entry->archive)
			continue;
		pack_plain(piece, packed_up_to, content_start);
		if (part.start == 0)
			entry->copied_to = piece->packed.len;
		if (pack_copy(&piece->packed, entry, part, err) < 0)
			return -1;
		packed_up_to = piece->plain.len;
	}
	pad_to(&piece->plain, window.end - window.start);
	pack_plain(piece, packed_up_to, piece->plain.len);
	piece->crc32 = libdeflate_crc32(0, piece->plain.data, piece->plain.len);
	return 0;
}

void piece_locate_copies(const struct tar_plan *plan, uint64_t start, uint64_t file_offset)
{
	uint64_t end = start + PIECE_SIZE;
	for (size_t i = entry_at(plan, start); i < plan->entries->len && plan->places[i].content < end; i++) {
		if (plan->entries->items[i].archive && plan->places[i].content >= start)
			plan->entries->items[i].copied_to += file_offset;
	}
}

int piece_check(const struct piece *piece, const struct tar_plan *plan, uint64_t start, uint32_t *crc,
		struct error *err)
{
	struct byte_range window = { start, start + piece->plain.len };
	for (size_t i = entry_at(plan, start); i < plan->entries->len && plan->places[i].header < window.end; i++) {
		const struct layer_entry *entry = &plan->entries->items[i];
		struct byte_range part = part_within(window, plan->places[i].content, entry->item.size);
		if (!entry->file || part.start == part.end)
			continue;
		const char *bytes = piece->plain.data + (plan->places[i].content + part.start - start);
		uint32_t before = part.start ? *crc : 0;
		size_t len = part.end - part.start;
		*crc = len == piece->plain.len ? crc32_combine(before, piece->crc32, len)
					       : libdeflate_crc32(before, bytes, len);
		if (part.end == entry->item.size && *crc != entry->crc32)
			return error_set(err, ERR_INTEGRITY, "'/%s' was changed during the build", entry->item.path);
	}
	return 0;
}

void piece_cleanup(struct piece *piece)
{
	buf_cleanup(&piece->plain);
	buf_cleanup(&piece->packed);
	buf_cleanup(&piece->header);
	splice_compressor_cleanup(&piece->compressor);
}
