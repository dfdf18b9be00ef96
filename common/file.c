#include "common/file.h"
#include "common/path.h"
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum { COPY_CHUNK = 256 * 1024, MAX_READ_SIZE = 1 << 30 };

bool file_exists(const char *path)
{
	struct stat status;
	return path && stat(path, &status) == 0;
}

bool file_is_regular(const char *path)
{
	struct stat status;
	return path && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool dir_exists(const char *path)
{
	struct stat status;
	return path && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool dir_is_noexec(const char *path)
{
	struct statvfs status;
	return statvfs(path, &status) == 0 && (status.f_flag & ST_NOEXEC);
}

int fd_read_all(struct buf *out, int fd, const char *name, struct error *err)
{
	for (size_t chunk = 4096; out->len < MAX_READ_SIZE; chunk = chunk < COPY_CHUNK ? chunk * 4 : chunk) {
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, buf_reserve(out, chunk), chunk));
		if (got < 0)
			return error_sys(err, ERR_INPUT, "cannot read '%s'", name);
		if (got == 0)
			return 0;
		buf_resize(out, out->len + got);
	}
	return error_set(err, ERR_INPUT, "cannot read '%s': it is larger than 1 GiB", name);
}

int file_read(struct span *out, struct arena *arena, const char *path, struct error *err)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, ERR_INPUT, "cannot open '%s'", path);
	AUTO(buf) struct buf content = BUF_INIT;
	if (fd_read_all(&content, fd, path, err) < 0)
		return -1;
	*out = (struct span){ arena_span(arena, buf_span(&content)), content.len };
	return 0;
}

char *file_read_optional(struct arena *arena, const char *path)
{
	struct span content;
	struct error ignored;
	/* Opening a FIFO would block for ever. */
	return file_is_regular(path) && file_read(&content, arena, path, &ignored) == 0 ? (char *)content.data : NULL;
}

static void unmap(void *resource)
{
	const struct span *mapping = resource;
	munmap((void *)mapping->data, mapping->len);
}

int file_map(struct span *out, struct arena *arena, const char *path, struct error *err)
{
	struct stat status;
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_sys(err, ERR_INPUT, "cannot open '%s'", path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, ERR_INPUT, "'%s' is not a regular file", path);
	*out = span_of("");
	if (status.st_size == 0)
		return 0;
	void *data = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (data == MAP_FAILED)
		return error_sys(err, ERR_INPUT, "cannot map '%s'", path);
	struct span *mapping = arena_new(arena, struct span);
	*out = *mapping = (struct span){ data, status.st_size };
	arena_defer(arena, unmap, mapping);
	return 0;
}

void file_map_release(struct span part)
{
	size_t misalignment = (uintptr_t)part.data % (size_t)getpagesize();
	if (part.len)
		madvise((void *)(part.data - misalignment), part.len + misalignment, MADV_DONTNEED);
}

int fd_write_all(int fd, const void *data, size_t len, const char *name, struct error *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, len - done));
		if (written < 0)
			return error_sys(err, ERR_DISK, "cannot write '%s'", name);
		done += written;
	}
	return 0;
}

int fd_copy(int from, int to, const char *name, struct error *err)
{
	ssize_t copied;
	do
		copied = copy_file_range(from, NULL, to, NULL, MAX_READ_SIZE, 0);
	while (copied > 0);

	/* Takes over where the kernel cannot copy, and names the cause if writing is what failed. */
	AUTO(heap) char *chunk = xrealloc(NULL, COPY_CHUNK);
	while ((copied = TEMP_FAILURE_RETRY(read(from, chunk, COPY_CHUNK))) > 0) {
		if (fd_write_all(to, chunk, copied, name, err) < 0)
			return -1;
	}
	return copied < 0 ? error_sys(err, ERR_DISK, "cannot copy to '%s'", name) : 0;
}

/* A new inode each time: the old one may be linked into the store. */
static int create_file(const char *path, mode_t mode, struct error *err)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	AUTO(fd) int fd = open(path, flags, 0600);
	if (fd < 0 && errno == EEXIST && unlink(path) == 0)
		fd = open(path, flags, 0600);
	if (fd < 0 || fchmod(fd, mode) < 0)
		return error_sys(err, ERR_DISK, "cannot create '%s'", path);
	return take_fd(&fd);
}

static int close_written(int *fd, const char *path, struct error *err)
{
	return close(take_fd(fd)) < 0 ? error_sys(err, ERR_DISK, "cannot write '%s'", path) : 0;
}

int file_write(const char *path, struct span content, mode_t mode, struct error *err)
{
	AUTO(fd) int fd = create_file(path, mode, err);
	if (fd < 0 || fd_write_all(fd, content.data, content.len, path, err) < 0)
		return -1;
	return close_written(&fd, path, err);
}

int file_copy(const char *from, const char *to, mode_t mode, struct error *err)
{
	AUTO(fd) int source = open(from, O_RDONLY | O_CLOEXEC);
	if (source < 0)
		return error_sys(err, ERR_INPUT, "cannot open '%s'", from);
	AUTO(fd) int copy = create_file(to, mode, err);
	if (copy < 0 || fd_copy(source, copy, to, err) < 0)
		return -1;
	return close_written(&copy, to, err);
}

int file_link_or_copy(const char *from, const char *to, struct error *err)
{
	struct stat status;
	if (link(from, to) == 0)
		return 0;
	if (stat(from, &status) < 0)
		return error_sys(err, ERR_DISK, "cannot open '%s'", from);
	return file_copy(from, to, status.st_mode & 0777, err);
}

char *file_link_target(struct arena *arena, const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlink(path, target, sizeof(target));
	return len < 0 ? NULL : arena_span(arena, (struct span){ target, len });
}

int dir_make(const char *path, struct error *err)
{
	if (mkdir(path, 0777) == 0)
		return 0;
	if (errno == ENOENT) {
		AUTO(arena) struct arena scratch = ARENA_INIT;
		const char *parent = path_dir(&scratch, path);
		if (!str_is(parent, path) && dir_make(parent, err) < 0)
			return -1;
		if (mkdir(path, 0777) == 0)
			return 0;
	}
	int cause = errno;
	if (dir_exists(path))
		return 0;
	errno = cause;
	return error_sys(err, ERR_DISK, "cannot create the folder '%s'", path);
}

DEFINE_POINTER_CLEANUP(dir, DIR, closedir)

static const struct dirent *next_entry(DIR *dir)
{
	const struct dirent *entry;
	do
		entry = readdir(dir);
	while (entry && (str_is(entry->d_name, ".") || str_is(entry->d_name, "..")));
	return entry;
}

struct strlist dir_list(struct arena *arena, const char *path)
{
	struct strlist names = { 0 };
	AUTO(dir) DIR *dir = path ? opendir(path) : NULL;
	for (const struct dirent *entry; dir && (entry = next_entry(dir));)
		strlist_add(arena, &names, arena_str(arena, entry->d_name));
	strlist_sort(&names);
	return names;
}

static void remove_temporary(void *path)
{
	tree_discard(path);
}

int dir_make_temporary(const char **out, struct arena *arena, const char *parent, struct error *err)
{
	if (!parent)
		parent = dir_exists(getenv("TMPDIR")) ? getenv("TMPDIR") : "/tmp";
	char *path = path_join(arena, parent, ".envbuild-XXXXXX");
	if (!mkdtemp(path))
		return error_sys(err, ERR_DISK, "cannot create a folder in '%s'", parent);
	arena_defer(arena, remove_temporary, path);
	*out = path;
	return 0;
}
