#pragma once
/* What zip.c and zip_member.c share of the format (PKWARE's APPNOTE, section 4). */
#include "common/zip.h"

enum { ZIP_LOCAL_HEADER_SIZE = 30, ZIP_FLAG_ENCRYPTED = 1 << 0, ZIP_FLAG_SIZES_FOLLOW = 1 << 3 };

/* Takes a little-endian number off the front. Bytes that are missing read as zero. */
static inline uint64_t zip_take(struct span *rest, size_t width)
{
	uint64_t value = 0;
	for (size_t i = 0; i < width && i < rest->len; i++)
		value |= (uint64_t)(unsigned char)rest->data[i] << (8 * i);
	*rest = span_slice(*rest, width, SIZE_MAX);
	return value;
}

/* Replaces the member's saturated 32-bit fields from the zip64 record among `extra`. False if it lacks one. */
bool zip_widen(struct zip_member *member, struct span extra);
/* Fails if the range is not within the source. */
MUST_CHECK int zip_read_range(const struct zip_source *source, void *data, size_t len, uint64_t offset,
			      struct error *err);
