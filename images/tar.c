#include "images/tar.h"
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <tar.h>

enum { EXTENDED_TYPE = 'x' };

struct ustar {
	char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], type, link[100];
	char magic[6], version[2], user[32], group[32], major[8], minor[8], prefix[155], padding[12];
};

_Static_assert(sizeof(struct ustar) == TAR_BLOCK, "a header is one block");

/* False, leaving zero, if the number does not fit. */
static bool put_octal(char *field, size_t width, uint64_t number)
{
	bool fits = number >> (3 * (width - 1)) == 0;
	for (size_t i = width - 1; i-- > 0; number >>= 3)
		field[i] = (char)('0' + (fits ? number & 7 : 0));
	return fits;
}

static bool put_text(char *field, size_t width, struct span text)
{
	memcpy(field, text.data, MIN(text.len, width));
	return text.len <= width;
}

/* A long path may be split at a slash over two fields. */
static bool put_path(struct ustar *header, struct span path)
{
	if (put_text(header->name, sizeof(header->name), path))
		return true;
	size_t earliest = path.len - sizeof(header->name) - 1;
	const char *slash = memchr(path.data + earliest, '/', path.len - earliest);
	if (!slash || (size_t)(slash - path.data) > sizeof(header->prefix))
		return false;
	size_t split = slash - path.data;
	memset(header->name, 0, sizeof(header->name));
	put_text(header->prefix, sizeof(header->prefix), span_slice(path, 0, split));
	return put_text(header->name, sizeof(header->name), span_slice(path, split + 1, SIZE_MAX));
}

/* A record begins with its own length, the digits of that length included. */
static void add_record(struct buf *records, const char *key, const char *value)
{
	size_t rest = strlen(" =\n") + strlen(key) + strlen(value);
	size_t len = rest + snprintf(NULL, 0, "%zu", rest);
	len = rest + snprintf(NULL, 0, "%zu", len);
	buf_printf(records, "%zu %s=%s\n", len, key, value);
}

static void put_number(char *field, size_t width, uint64_t number, struct buf *records, const char *key)
{
	if (put_octal(field, width, number))
		return;
	char decimal[sizeof("18446744073709551615")];
	snprintf(decimal, sizeof(decimal), "%" PRIu64, number);
	add_record(records, key, decimal);
}

static void add_block(struct buf *out, struct ustar *header)
{
	memcpy(header->magic, TMAGIC, TMAGLEN);
	memcpy(header->version, TVERSION, TVERSLEN);
	memset(header->checksum, ' ', sizeof(header->checksum));
	unsigned sum = 0;
	for (size_t i = 0; i < sizeof(*header); i++)
		sum += ((const unsigned char *)header)[i];
	put_octal(header->checksum, sizeof(header->checksum) - 1, sum);
	header->checksum[sizeof(header->checksum) - 2] = '\0';
	buf_add(out, header, sizeof(*header));
}

static void add_extended_header(struct buf *out, const struct ustar *real, struct span records)
{
	static const char zeros[TAR_BLOCK];
	struct ustar header = { .name = "PaxHeader", .type = EXTENDED_TYPE };
	memcpy(header.mode, real->mode, sizeof(header.mode));
	memcpy(header.mtime, real->mtime, sizeof(header.mtime));
	put_octal(header.uid, sizeof(header.uid), 0);
	put_octal(header.gid, sizeof(header.gid), 0);
	put_octal(header.size, sizeof(header.size), records.len);
	add_block(out, &header);
	buf_add_span(out, records);
	buf_add(out, zeros, tar_padded(records.len) - records.len);
}

void tar_add_header(struct buf *out, const struct archive_item *item, int64_t mtime)
{
	static const char types[] = {
		[ENTRY_FILE] = REGTYPE,	    [ENTRY_DIR] = DIRTYPE,	[ENTRY_SYMLINK] = SYMTYPE,
		[ENTRY_HARDLINK] = LNKTYPE, [ENTRY_SPECIAL] = FIFOTYPE,
	};
	struct ustar header = { .type = types[item->type] };
	AUTO(buf) struct buf records = BUF_INIT;
	if (!put_path(&header, span_of(item->path)))
		add_record(&records, "path", item->path);
	if (!put_text(header.link, sizeof(header.link), span_of(item->link)))
		add_record(&records, "linkpath", item->link);
	put_octal(header.mode, sizeof(header.mode), item->mode);
	put_octal(header.mtime, sizeof(header.mtime), mtime);
	put_number(header.uid, sizeof(header.uid), item->uid, &records, "uid");
	put_number(header.gid, sizeof(header.gid), item->gid, &records, "gid");
	put_number(header.size, sizeof(header.size), item->size, &records, "size");
	if (records.len)
		add_extended_header(out, &header, buf_span(&records));
	add_block(out, &header);
}
