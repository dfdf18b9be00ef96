#include "builder/install/slim/slim.h"
#include "builder/install/slim/cuts.h"
#include "builder/install/slim/permission.h"
#include "builder/tree/derived.h"
#include "common/file.h"
#include "common/path.h"
#include "common/processors.h"
#include "verify/fatbin/slim_record.h"
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/param.h>

/* Raise it when other code is kept, or the record changes. */
#define SLIM_FORMAT "2"
#define NOTE_RECORD "slim"
#define NOTE_REFUSAL "slim-refusal"

static int oldest_first(const void *a, const void *b)
{
	return ((const struct gpu *)a)->sm - ((const struct gpu *)b)->sm;
}

/* Neither their names nor their order changes the result. */
static struct strlist capabilities_of(struct arena *arena, const struct gpus *gpus)
{
	struct gpus distinct = gpus_distinct(arena, gpus);
	struct strlist names = { 0 };
	vec_sort(&distinct, oldest_first);
	vec_each (gpu, &distinct)
		strlist_add(arena, &names, arena_printf(arena, "sm_%d", gpu->sm));
	return names;
}

const char *slim_variant(struct arena *arena, const struct locked_package *package, const struct gpus *gpus)
{
	if (!gpus->len || !permission_licence(package))
		return NULL;
	struct strlist names = capabilities_of(arena, gpus);
	return arena_printf(arena, "slim " SLIM_FORMAT " for %s by %s", strlist_join(arena, &names, " "),
			    permission_rules(arena));
}

/* A hole saves the disk, where the filesystem has them. */
static int write_zeros(int fd, off_t offset, size_t len, const char *path, struct error *err)
{
	static const char zeros[4096];
	if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, (off_t)len) == 0)
		return 0;
	for (size_t done = 0; done < len; done += sizeof(zeros))
		if (fd_write_all(fd, zeros, MIN(sizeof(zeros), len - done), path, err) < 0)
			return -1;
	return 0;
}

static int apply_cuts(struct unit_entry *entry, const char *path, const struct cuts *cuts, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(buf) struct buf container = BUF_INIT;
	AUTO(fd) int fd = open(path, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, ERR_DISK, "cannot open '%s'", path);
	vec_each (cut, cuts) {
		cut_write(&container, cut);
		if (lseek(fd, (off_t)cut->offset, SEEK_SET) < 0)
			return error_sys(err, ERR_DISK, "cannot write '%s'", path);
		if (fd_write_all(fd, container.data, container.len, path, err) < 0 ||
		    write_zeros(fd, (off_t)(cut->offset + container.len), cut->fatbin.bytes.len - container.len, path,
				err) < 0)
			return -1;
	}
	struct span content;
	if (derived_finish_file(&fd, path, unit_host_mode(&entry->item), err) < 0 ||
	    file_map(&content, &scratch, path, err) < 0)
		return -1;
	entry->crc32 = libdeflate_crc32(0, content.data, content.len);
	entry->stream = (struct zip_stream){ 0 };
	return 0;
}

/* Opening each of torch's ten thousand headers would only cost time. */
static bool may_be_binary(const struct unit_entry *entry)
{
	const struct archive_item *item = &entry->item;
	return item->type == ENTRY_FILE && item->size && (item->mode & S_IXUSR || strstr(path_base(item->path), ".so"));
}

static int slim_file(json_t *record, const struct unit *unit, struct unit_entry *entry, const char *site_packages,
		     struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct host_path path = unit_file_path(unit, entry);
	struct span content;
	if (file_map(&content, &scratch, path.text, err) < 0)
		return -1;
	struct cuts cuts = cuts_plan(&scratch, content, unit->slim_for);
	if (!cuts.len && !cuts.refusal)
		return 0;
	AUTO(json) json_t *name = json_text(path_relative(&scratch, site_packages, entry->item.path));
	const char *refusal = permission_check_file(&scratch, entry->item.path, content) ?: cuts.refusal;
	if (refusal) {
		json_set_str(json_object_get(record, "left"), json_string_value(name), refusal);
		return 0;
	}
	json_object_set(json_object_get(record, "files"), json_string_value(name), cuts.groups);
	json_object_set_new(record, "dropped-bytes",
			    json_integer(json_get_int(record, "dropped-bytes") + (json_int_t)cuts.dropped_bytes));
	return apply_cuts(entry, path.text, &cuts, err);
}

/* As in a wheel that `capture` packed. Its record could not be added to. */
static const char *check_not_slimmed(const struct unit *unit, const char *record_path)
{
	vec_each (entry, &unit->entries)
		if (str_is(entry->item.path, record_path))
			return "it was slimmed before";
	return NULL;
}

int slim_wheel(struct unit *unit, const struct locked_package *package, const char *site_packages,
	       const char *dist_info, struct error *err)
{
	struct arena *arena = unit->arena;
	const char *licence = permission_licence(package), *record_path = path_join(arena, dist_info, SLIM_RECORD);
	const char *refusal = permission_check_wheel(unit, dist_info, licence) ?: check_not_slimmed(unit, record_path);
	if (refusal) {
		unit_set_note(unit, NOTE_REFUSAL, span_of(refusal));
		return 0;
	}
	AUTO(processor) struct processor processor = processor_take();
	struct strlist gpus = capabilities_of(arena, unit->slim_for);
	AUTO(json)
	json_t *record = json_pack("{s:o, s:o, s:i, s:{}, s:{}}", "gpus", json_from_strlist(&gpus), "licence",
				   json_text(licence), "dropped-bytes", 0, "files", "left");
	vec_each (entry, &unit->entries)
		if (may_be_binary(entry) && slim_file(record, unit, entry, site_packages, err) < 0)
			return error_wrap(err, "slimming '%s'", entry->item.path);
	struct span text = json_pretty(arena, record);
	unit_set_note(unit, NOTE_RECORD, text);
	if (!json_get_int(record, "dropped-bytes"))
		return 0;
	return unit_add_file(unit, record_path, 0644, text, err);
}

static bool has_device_code(const struct unit *unit)
{
	vec_each (entry, &unit->entries) {
		AUTO(arena) struct arena scratch = ARENA_INIT;
		struct error ignored = ERROR_INIT;
		struct span content;
		if (may_be_binary(entry) &&
		    file_map(&content, &scratch, unit_file_path(unit, entry).text, &ignored) == 0 &&
		    file_has_device_code(content))
			return true;
	}
	return false;
}

json_t *slim_outcome(const struct unit *unit)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const json_t *record = slim_record_parse(&scratch, map_get(&unit->notes, NOTE_RECORD));
	if (!record) {
		if (!has_device_code(unit))
			return NULL;
		const char *reason = map_get(&unit->notes, NOTE_REFUSAL) ?: permission_why_unlisted(unit->package);
		return json_pack("{s:i, s:[{s:o}]}", "dropped-bytes", 0, "left", "reason", json_text(reason));
	}
	struct pairs files = json_get_pairs(&scratch, record, "left");
	json_t *left = json_array();
	vec_each (file, &files)
		json_array_append_new(left, json_pack("{s:s, s:s}", "file", file->key, "reason", file->value));
	return json_pack("{s:I, s:o}", "dropped-bytes", (json_int_t)json_get_int(record, "dropped-bytes"), "left",
			 left);
}
