#include "builder/tree/derived.h"
#include "builder/tree/unit_content.h"
#include "common/file.h"
#include "common/path.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/param.h>

enum { READ_CHUNK = 256 << 10, GIB_SHIFT = 30 };

static const char *path_fault(const char *path)
{
	if (strlen(path) > UNIT_MAX_PATH)
		return "is too long";
	int depth = 0;
	for (struct span rest = span_of(path), name; span_next(&rest, '/', &name);) {
		if (span_is(name, ".."))
			return "is outside the archive's root";
		if (name.len > NAME_MAX)
			return "has too long a name in it";
		if (name.len && ++depth > UNIT_MAX_DEPTH)
			return "is nested too deeply";
	}
	return NULL;
}

static int check_item(const struct unit *unit, const char *path, const struct archive_item *item, struct error *err)
{
	const char *fault = path_fault(path);
	if (fault)
		return error_set(err, ERR_INTEGRITY, "the path '%.300s' %s", path, fault);
	if (item->type == ENTRY_SYMLINK && (!item->link || !*item->link || strlen(item->link) > UNIT_MAX_PATH))
		return error_set(err, ERR_INTEGRITY, "the symlink '%s' has an empty or overlong target", path);
	if (unit->entries.len >= UNIT_MAX_ENTRIES)
		return error_set(err, ERR_INTEGRITY, "it has more than the limit of %d entries", UNIT_MAX_ENTRIES);
	const uint64_t limit = (uint64_t)UNIT_MAX_GIB << GIB_SHIFT;
	if (item->size > limit || unit->size + item->size > limit)
		return error_set(err, ERR_INTEGRITY, "it unpacks to more than the limit of %d GiB", UNIT_MAX_GIB);
	return 0;
}

void unit_reserve(struct unit *unit, size_t entries)
{
	vec_reserve(unit->arena, &unit->entries, entries);
	map_reserve(unit->arena, &unit->indexes, entries);
}

int unit_add_entry(struct unit_entry **out, struct unit *unit, const char *path, const struct archive_item *item,
		   struct error *err)
{
	if (check_item(unit, path, item, err) < 0)
		return -1;
	struct unit_entry entry = { .item = *item, .number = unit->entries.len };
	entry.item.path = path_absolute(unit->arena, "/", path);
	entry.item.link = item->type == ENTRY_SYMLINK ? arena_str(unit->arena, item->link) : NULL;
	entry.item.mode = item->type == ENTRY_SYMLINK ? ACCESSPERMS : item->mode & ALLPERMS;
	entry.item.size = item->type == ENTRY_FILE ? item->size : 0;
	unit->size += entry.item.size;

	size_t *index = arena_new(unit->arena, size_t);
	*index = unit->entries.len;
	map_put(unit->arena, &unit->indexes, entry.item.path, index);
	*out = vec_push(unit->arena, &unit->entries, entry);
	return 0;
}

struct host_path unit_file_path(const struct unit *unit, const struct unit_entry *entry)
{
	struct host_path path;
	snprintf(path.text, sizeof(path.text), "%s/%u", unit->dir, entry->number);
	return path;
}

mode_t unit_host_mode(const struct archive_item *item)
{
	if (item->type == ENTRY_DIR)
		return (item->mode & (ACCESSPERMS | S_ISVTX)) | S_IRUSR | S_IXUSR;
	return (item->mode & ACCESSPERMS) | S_IRUSR;
}

int unit_writer_open(struct unit_writer *writer, const struct unit *unit, struct unit_entry *entry, struct error *err)
{
	writer->entry = entry;
	if (!unit->dir)
		return 0;
	writer->path = unit_file_path(unit, entry);
	writer->fd = open(writer->path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	return writer->fd < 0 ? error_sys(err, ERR_DISK, "cannot create '%s'", writer->path.text) : 0;
}

int unit_writer_add(void *context, const void *data, size_t len, struct error *err)
{
	struct unit_writer *writer = context;
	if (len > writer->entry->item.size - writer->size)
		return error_set(err, ERR_INTEGRITY, "'%s' is longer than its stated size", writer->entry->item.path);
	writer->size += len;
	if (!writer->crc32_is_given)
		writer->crc32 = libdeflate_crc32(writer->crc32, data, len);
	return writer->fd < 0 ? 0 : fd_write_all(writer->fd, data, len, writer->path.text, err);
}

int unit_writer_commit(struct unit_writer *writer, struct error *err)
{
	struct unit_entry *entry = writer->entry;
	if (writer->size != entry->item.size)
		return error_set(err, ERR_INTEGRITY, "'%s' is shorter than its stated size", entry->item.path);
	entry->crc32 = writer->crc32;
	return writer->fd < 0 ? 0
			      : derived_finish_file(&writer->fd, writer->path.text, unit_host_mode(&entry->item), err);
}

void unit_writer_cleanup(struct unit_writer *writer)
{
	fd_cleanup(&writer->fd);
}

static int copy_from_archive(const struct unit *unit, struct unit_entry *entry, struct archive_reader *reader,
			     struct error *err)
{
	AUTO(unit_writer) struct unit_writer writer = UNIT_WRITER_INIT;
	if (unit_writer_open(&writer, unit, entry, err) < 0)
		return -1;
	size_t capacity = MIN(READ_CHUNK, entry->item.size + 1);
	AUTO(heap) char *chunk = xrealloc(NULL, capacity);
	for (ssize_t got; (got = archive_read(reader, chunk, capacity, err)) != 0;) {
		if (got < 0 || unit_writer_add(&writer, chunk, got, err) < 0)
			return -1;
	}
	return unit_writer_commit(&writer, err);
}

static int add_hard_link(struct unit *unit, const char *path, const char *target, struct error *err)
{
	const size_t *index = map_get(&unit->indexes, path_absolute(unit->arena, "/", target));
	if (!index || unit->entries.items[*index].item.type == ENTRY_DIR)
		return error_set(err, ERR_INTEGRITY,
				 "'%s' is a hard link to '%s', which is not a file of the same package", path, target);
	unit->entries.items[*index].hard_linked = true;
	struct unit_entry original = unit->entries.items[*index], *entry;
	if (unit_add_entry(&entry, unit, path, &original.item, err) < 0)
		return -1;
	original.item.path = entry->item.path;
	*entry = original;
	return 0;
}

int unit_add_item(struct unit *unit, const char *path, const struct archive_item *item, struct archive_reader *reader,
		  struct error *err)
{
	if (item->type == ENTRY_HARDLINK)
		return add_hard_link(unit, path, item->link, err);
	struct unit_entry *entry;
	if (unit_add_entry(&entry, unit, path, item, err) < 0)
		return -1;
	return item->type == ENTRY_FILE ? copy_from_archive(unit, entry, reader, err) : 0;
}

int unit_add_file(struct unit *unit, const char *path, mode_t mode, struct span content, struct error *err)
{
	struct archive_item item = { .type = ENTRY_FILE, .mode = mode, .size = content.len };
	struct unit_entry *entry;
	AUTO(unit_writer) struct unit_writer writer = UNIT_WRITER_INIT;
	if (unit_add_entry(&entry, unit, path, &item, err) < 0 || unit_writer_open(&writer, unit, entry, err) < 0 ||
	    unit_writer_add(&writer, content.data, content.len, err) < 0)
		return -1;
	return unit_writer_commit(&writer, err);
}

int unit_add_host_file(struct unit *unit, const char *path, mode_t mode, const char *from, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span content;
	return file_map(&content, &scratch, from, err) < 0 ? -1 : unit_add_file(unit, path, mode, content, err);
}

void unit_set_note(struct unit *unit, const char *key, struct span text)
{
	map_put(unit->arena, &unit->notes, arena_str(unit->arena, key), arena_span(unit->arena, text));
}
