#pragma once
/* Writes a tar archive to a descriptor, entry by entry. */
#include "common/archive.h"

struct tar_stream {
	int fd;
	const char *name;
};

/* A file's content is `content`; its size comes from there. */
MUST_CHECK int tar_stream_add(const struct tar_stream *tar, struct archive_item item, struct span content,
			      struct error *err);
MUST_CHECK int tar_stream_add_file(const struct tar_stream *tar, const char *path, const char *source,
				   struct error *err);
/* A file's content comes from `reader`. */
MUST_CHECK int tar_stream_copy(const struct tar_stream *tar, const struct archive_item *item,
			       struct archive_reader *reader, struct error *err);
MUST_CHECK int tar_stream_finish(const struct tar_stream *tar, struct error *err);
