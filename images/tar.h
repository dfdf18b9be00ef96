#pragma once
/* POSIX tar headers. Layers need each header's bytes apart from the content, which libarchive does not offer. */
#include "common/archive.h"

enum { TAR_BLOCK = 512, TAR_END_SIZE = 2 * TAR_BLOCK };

/* Appends the item's header, after an extended one if a field needs it. */
void tar_add_header(struct buf *out, const struct archive_item *item, int64_t mtime);

static inline uint64_t tar_padded(uint64_t size)
{
	return (size + TAR_BLOCK - 1) / TAR_BLOCK * TAR_BLOCK;
}
