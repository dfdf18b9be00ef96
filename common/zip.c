/* A zip archive's directory. Anything that two readers could understand differently is refused. */
#include "common/map.h"
#include "common/zip_format.h"
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	END_SIZE = 22,
	LOCATOR64_SIZE = 20,
	END64_SIZE = 56,
	DIRECTORY_HEADER_SIZE = 46,
	USUAL_TAIL = 1024,
	MAX_TAIL_LENGTH = LOCATOR64_SIZE + END_SIZE + UINT16_MAX,
	EXTRA_ZIP64 = 1,
};

struct directory {
	uint64_t count, size, offset;
	uint64_t end_offset; /* of the record that follows it */
};

int zip_read_range(const struct zip_source *source, void *data, size_t len, uint64_t offset, struct error *err)
{
	if (offset > source->size || len > source->size - offset)
		return error_set(err, ERR_INTEGRITY, "the zip archive points past its own end");
	return len ? source->read_at(source->context, data, len, offset, err) : 0;
}

static int read_into(struct buf *out, const struct zip_source *source, size_t len, uint64_t offset, struct error *err)
{
	buf_resize(out, 0);
	if (zip_read_range(source, buf_reserve(out, len), len, offset, err) < 0)
		return -1;
	buf_resize(out, len);
	return 0;
}

/* The end record is the one whose comment reaches exactly to the end of the file. */
static bool find_end_record(struct span tail, size_t *position)
{
	for (size_t comment_len = 0; comment_len + END_SIZE <= tail.len; comment_len++) {
		*position = tail.len - END_SIZE - comment_len;
		struct span last_field = span_slice(tail, *position + END_SIZE - 2, 2);
		if (span_starts(span_slice(tail, *position, END_SIZE), "PK\5\6") &&
		    zip_take(&last_field, 2) == comment_len)
			return true;
	}
	return false;
}

static int read_end64(struct directory *directory, const struct zip_source *source, struct span locator,
		      struct error *err)
{
	zip_take(&locator, 4); /* disk */
	directory->end_offset = zip_take(&locator, 8);

	char bytes[END64_SIZE];
	if (zip_read_range(source, bytes, sizeof(bytes), directory->end_offset, err) < 0)
		return -1;
	struct span record = { bytes, sizeof(bytes) };
	if (!span_eat(&record, "PK\6\6"))
		return error_set(err, ERR_INTEGRITY, "the zip64 end record is missing");
	span_take(&record, 8 + 2 + 2 + 4 + 4 + 8); /* own size, versions, disks, members on this disk */
	directory->count = zip_take(&record, 8);
	directory->size = zip_take(&record, 8);
	directory->offset = zip_take(&record, 8);
	return 0;
}

static int locate_directory(struct directory *directory, const struct zip_source *source, struct error *err)
{
	static const size_t tail_sizes[] = { USUAL_TAIL, MAX_TAIL_LENGTH };
	AUTO(buf) struct buf tail = BUF_INIT;
	size_t position = 0;
	bool found = false;
	for (size_t i = 0; i < ARRAY_SIZE(tail_sizes) && (!found || position < LOCATOR64_SIZE); i++) {
		size_t len = MIN(source->size, tail_sizes[i]);
		if (read_into(&tail, source, len, source->size - len, err) < 0)
			return -1;
		found = find_end_record(buf_span(&tail), &position);
	}
	if (!found)
		return error_set(err, ERR_INTEGRITY,
				 "not a zip archive, or one that was truncated or has trailing data");

	if (position >= LOCATOR64_SIZE) {
		struct span locator = span_slice(buf_span(&tail), position - LOCATOR64_SIZE, LOCATOR64_SIZE);
		if (span_eat(&locator, "PK\6\7"))
			return read_end64(directory, source, locator, err);
	}
	struct span record = span_slice(buf_span(&tail), position, END_SIZE);
	span_take(&record, 4 + 2 + 2 + 2); /* signature, disks, members on this disk */
	directory->count = zip_take(&record, 2);
	directory->size = zip_take(&record, 4);
	directory->offset = zip_take(&record, 4);
	directory->end_offset = source->size - tail.len + position;
	return 0;
}

static int check_directory(const struct directory *directory, struct error *err)
{
	if (directory->count > ZIP_MAX_MEMBERS)
		return error_set(err, ERR_INTEGRITY, "the zip archive has more than the limit of %d entries",
				 ZIP_MAX_MEMBERS);
	if (directory->size > ZIP_MAX_DIRECTORY_BYTES)
		return error_set(err, ERR_INTEGRITY, "the zip directory is larger than the limit of %d MiB",
				 ZIP_MAX_DIRECTORY_BYTES >> 20);
	if (directory->offset > directory->end_offset || directory->end_offset - directory->offset != directory->size)
		return error_set(err, ERR_INTEGRITY, "the zip directory is not where its end record says");
	return 0;
}

bool zip_widen(struct zip_member *member, struct span extra)
{
	struct span wide = { "", 0 };
	while (extra.len) {
		uint64_t id = zip_take(&extra, 2);
		struct span record = span_take(&extra, zip_take(&extra, 2));
		if (id == EXTRA_ZIP64 && !wide.len)
			wide = record;
	}
	uint64_t *fields[] = { &member->size, &member->compressed_size, &member->header_offset };
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (*fields[i] != UINT32_MAX)
			continue;
		if (wide.len < sizeof(uint64_t))
			return false;
		*fields[i] = zip_take(&wide, sizeof(uint64_t));
	}
	return true;
}

static int parse_member(struct zip_member *member, struct arena *arena, struct span *rest, struct error *err)
{
	if (rest->len < DIRECTORY_HEADER_SIZE || !span_eat(rest, "PK\1\2"))
		return error_set(err, ERR_INTEGRITY, "the zip directory is damaged");
	zip_take(rest, 2 + 2); /* versions */
	uint64_t flags = zip_take(rest, 2);
	member->method = zip_take(rest, 2);
	zip_take(rest, 2 + 2); /* time and date */
	member->crc32 = zip_take(rest, 4);
	member->compressed_size = zip_take(rest, 4);
	member->size = zip_take(rest, 4);
	size_t name_len = zip_take(rest, 2);
	size_t extra_len = zip_take(rest, 2);
	size_t comment_len = zip_take(rest, 2);
	zip_take(rest, 2 + 2 + 2); /* disk, internal and DOS attributes */
	member->mode = zip_take(rest, 2);
	member->header_offset = zip_take(rest, 4);
	if (name_len + extra_len + comment_len > rest->len)
		return error_set(err, ERR_INTEGRITY, "the zip directory is cut short");

	member->name = arena_span(arena, span_take(rest, name_len));
	if (!name_len || strlen(member->name) != name_len)
		return error_set(err, ERR_INTEGRITY, "the name of zip entry '%s' is empty or contains a NUL",
				 member->name);
	if (!zip_widen(member, span_take(rest, extra_len)))
		return error_set(err, ERR_INTEGRITY, "zip entry '%s' lacks its zip64 sizes", member->name);
	if (flags & ZIP_FLAG_ENCRYPTED)
		return error_set(err, ERR_INTEGRITY, "zip entry '%s' is encrypted", member->name);
	span_take(rest, comment_len);
	return 0;
}

static int parse_members(struct zip *zip, struct arena *arena, const struct directory *directory, struct span rest,
			 struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct map names = { 0 };
	size_t most = MIN(directory->count, rest.len / DIRECTORY_HEADER_SIZE);
	map_reserve(&scratch, &names, most);
	vec_reserve(arena, &zip->members, most);
	for (uint64_t i = 0; i < directory->count; i++) {
		struct zip_member member = { 0 };
		if (parse_member(&member, arena, &rest, err) < 0)
			return -1;
		if (!map_put(&scratch, &names, member.name, member.name))
			return error_set(err, ERR_INTEGRITY, "the zip archive has two entries named '%s'", member.name);
		vec_push(arena, &zip->members, member);
	}
	if (rest.len)
		return error_set(err, ERR_INTEGRITY, "the zip directory holds more entries than it counts");
	return 0;
}

static int compare_offsets(const void *a, const void *b)
{
	const struct zip_member *left = a, *right = b;
	return (left->header_offset > right->header_offset) - (left->header_offset < right->header_offset);
}

/* Entries that share their bytes are how a small archive unpacks to terabytes. */
static int separate_members(struct zip *zip, uint64_t directory_offset, struct error *err)
{
	vec_sort(&zip->members, compare_offsets);
	uint64_t end = directory_offset;
	for (size_t i = zip->members.len; i-- > 0;) {
		struct zip_member *member = &zip->members.items[i];
		uint64_t room = end > member->header_offset ? end - member->header_offset : 0;
		if (room < ZIP_LOCAL_HEADER_SIZE || member->compressed_size > room - ZIP_LOCAL_HEADER_SIZE)
			return error_set(err, ERR_INTEGRITY, "zip entry '%s' overlaps what follows it", member->name);
		member->end_offset = end;
		end = member->header_offset;
	}
	return 0;
}

int zip_open(struct zip *out, struct arena *arena, const struct zip_source *source, struct error *err)
{
	*out = (struct zip){ .source = *source };
	struct directory directory = { 0 };
	AUTO(buf) struct buf bytes = BUF_INIT;
	if (locate_directory(&directory, source, err) < 0 || check_directory(&directory, err) < 0 ||
	    read_into(&bytes, source, directory.size, directory.offset, err) < 0 ||
	    parse_members(out, arena, &directory, buf_span(&bytes), err) < 0)
		return -1;
	return separate_members(out, directory.offset, err);
}

struct zip_file {
	int fd;
	const char *path;
};

static int read_file_at(void *context, void *data, size_t len, uint64_t offset, struct error *err)
{
	const struct zip_file *file = context;
	for (size_t done = 0; done < len;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(file->fd, (char *)data + done, len - done, offset + done));
		if (got < 0)
			return error_sys(err, ERR_DISK, "cannot read '%s'", file->path);
		if (got == 0)
			return error_set(err, ERR_INTEGRITY, "'%s' shrank while it was being read", file->path);
		done += got;
	}
	return 0;
}

int zip_open_file(struct zip *out, struct arena *arena, const char *path, struct error *err)
{
	struct zip_file *file = arena_new(arena, struct zip_file);
	*file = (struct zip_file){ open(path, O_RDONLY | O_CLOEXEC), arena_str(arena, path) };
	arena_defer_close(arena, file->fd);
	struct stat status;
	if (file->fd < 0 || fstat(file->fd, &status) < 0)
		return error_sys(err, ERR_INPUT, "cannot open '%s'", path);
	return zip_open(out, arena, &(struct zip_source){ status.st_size, read_file_at, file }, err);
}

const struct zip_member *zip_find(const struct zip *zip, const char *name)
{
	vec_each (member, &zip->members)
		if (str_is(member->name, name))
			return member;
	return NULL;
}
