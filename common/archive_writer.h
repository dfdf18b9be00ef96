#pragma once
/* Writes archives of regular files, through libarchive. They name no owner and no time. Failures are ERR_DISK. */
#include "common/error.h"
#include "common/span.h"

enum archive_format { ARCHIVE_TAR, ARCHIVE_TAR_GZIP, ARCHIVE_ZIP };

struct archive_writer;

/* `name` is for messages and must outlive the writer. */
MUST_CHECK int archive_writer_open(struct archive_writer **out, int fd, enum archive_format format, const char *name,
				   struct error *err);
MUST_CHECK int archive_writer_add(struct archive_writer *writer, const char *path, bool executable, struct span content,
				  struct error *err);
/* The archive is whole only after this. */
MUST_CHECK int archive_writer_finish(struct archive_writer *writer, struct error *err);
void archive_writer_free(struct archive_writer *writer);
DEFINE_POINTER_CLEANUP(archive_writer, struct archive_writer, archive_writer_free)
