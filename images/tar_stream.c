#include "images/tar_stream.h"
#include "common/file.h"
#include "images/layer.h"
#include "images/tar.h"
#include <fcntl.h>
#include <sys/stat.h>

enum { CHUNK = 256 << 10 };

static const char zeros[TAR_END_SIZE];

static int write_header(const struct tar_stream *tar, const struct archive_item *item, struct error *err)
{
	AUTO(buf) struct buf header = BUF_INIT;
	tar_add_header(&header, item, item->mtime ? item->mtime : LAYER_MTIME);
	return fd_write_all(tar->fd, header.data, header.len, tar->name, err);
}

static int write_padding(const struct tar_stream *tar, uint64_t size, struct error *err)
{
	return fd_write_all(tar->fd, zeros, tar_padded(size) - size, tar->name, err);
}

int tar_stream_add(const struct tar_stream *tar, struct archive_item item, struct span content, struct error *err)
{
	item.size = content.len;
	if (write_header(tar, &item, err) < 0 || fd_write_all(tar->fd, content.data, content.len, tar->name, err) < 0)
		return -1;
	return write_padding(tar, item.size, err);
}

int tar_stream_add_file(const struct tar_stream *tar, const char *path, const char *source, struct error *err)
{
	struct stat status;
	AUTO(fd) int fd = open(source, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_sys(err, ERR_INPUT, "cannot open '%s'", source);
	struct archive_item item = { .path = path, .type = ENTRY_FILE, .mode = 0644, .size = status.st_size };
	if (write_header(tar, &item, err) < 0 || fd_copy(fd, tar->fd, tar->name, err) < 0)
		return -1;
	return write_padding(tar, item.size, err);
}

int tar_stream_copy(const struct tar_stream *tar, const struct archive_item *item, struct archive_reader *reader,
		    struct error *err)
{
	if (write_header(tar, item, err) < 0)
		return -1;
	AUTO(heap) char *chunk = item->size ? xrealloc(NULL, CHUNK) : NULL;
	for (uint64_t left = item->size; left;) {
		ssize_t got = archive_read(reader, chunk, left < CHUNK ? left : CHUNK, err);
		if (got == 0)
			return error_set(err, ERR_INTEGRITY, "'%s' ends early", item->path);
		if (got < 0 || fd_write_all(tar->fd, chunk, got, tar->name, err) < 0)
			return -1;
		left -= got;
	}
	return write_padding(tar, item->size, err);
}

int tar_stream_finish(const struct tar_stream *tar, struct error *err)
{
	return fd_write_all(tar->fd, zeros, sizeof(zeros), tar->name, err);
}
