#include "common/archive_writer.h"

#include "common/arena.h"
#include <archive.h>
#include <archive_entry.h>

/* 2 January 1980, which zip can express in every time zone. */
enum { FIXED_TIME = 315619200 };

struct archive_writer {
	struct archive *archive;
	const char *name;
};

DEFINE_POINTER_CLEANUP(entry, struct archive_entry, archive_entry_free)

static int fail(const struct archive_writer *writer, struct error *err)
{
	int cause = archive_errno(writer->archive);
	return error_set(err, ERR_DISK, "cannot write '%s': %s", writer->name,
			 cause > 0 ? strerror(cause) : span_of(archive_error_string(writer->archive)).data);
}

int archive_writer_open(struct archive_writer **out, int fd, enum archive_format format, const char *name,
			struct error *err)
{
	struct archive_writer *writer = *out = xcalloc(1, sizeof(*writer));
	*writer = (struct archive_writer){ archive_write_new(), name };
	if (!writer->archive)
		BUG("libarchive is out of memory");
	if (format == ARCHIVE_ZIP)
		archive_write_set_format_zip(writer->archive);
	else
		archive_write_set_format_gnutar(writer->archive);
	if (format == ARCHIVE_TAR_GZIP)
		archive_write_add_filter_gzip(writer->archive);
	return archive_write_open_fd(writer->archive, fd) == ARCHIVE_OK ? 0 : fail(writer, err);
}

int archive_writer_add(struct archive_writer *writer, const char *path, bool executable, struct span content,
		       struct error *err)
{
	AUTO(entry) struct archive_entry *entry = archive_entry_new();
	archive_entry_copy_pathname(entry, path);
	archive_entry_set_mode(entry, AE_IFREG | (executable ? 0755 : 0644));
	archive_entry_set_size(entry, content.len);
	archive_entry_set_mtime(entry, FIXED_TIME, 0);
	if (archive_write_header(writer->archive, entry) < ARCHIVE_WARN)
		return fail(writer, err);
	while (content.len) {
		la_ssize_t written = archive_write_data(writer->archive, content.data, content.len);
		if (written <= 0)
			return fail(writer, err);
		content = span_slice(content, written, content.len);
	}
	return 0;
}

int archive_writer_finish(struct archive_writer *writer, struct error *err)
{
	return archive_write_close(writer->archive) == ARCHIVE_OK ? 0 : fail(writer, err);
}

void archive_writer_free(struct archive_writer *writer)
{
	archive_write_free(writer->archive);
	free(writer);
}
