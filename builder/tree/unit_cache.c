/* The index holds the counts, then each entry as it lies in memory with its two strings, then the notes. */
#include "builder/tree/unit_cache.h"
#include "builder/tree/derived.h"
#include "common/digest.h"
#include "common/log.h"
#include "common/path.h"
#include <fcntl.h>

/* Change it when the index changes, or what any unpacker makes of a package. It does not follow the release, since an
 * upgrade would then unpack everything and run all steps again. */
#define UNIT_FORMAT "0.1.0 2"

struct index_header {
	uint64_t entry_count, note_count, size;
};

static void add_string(struct buf *index, const char *text)
{
	buf_add_span(index, span_of(text));
	buf_add_char(index, '\0');
}

static void write_index(struct buf *index, const struct unit *unit)
{
	struct index_header header = { unit->entries.len, unit->notes.len, unit->size };
	buf_add(index, &header, sizeof(header));
	vec_each (entry, &unit->entries) {
		buf_add(index, entry, sizeof(*entry));
		add_string(index, entry->item.path);
		add_string(index, entry->item.link);
	}
	vec_each (note, &unit->notes) {
		add_string(index, note->key);
		add_string(index, note->value);
	}
}

static bool take_bytes(struct span *rest, void *out, size_t len)
{
	if (rest->len < len)
		return false;
	memcpy(out, rest->data, len);
	*rest = span_slice(*rest, len, SIZE_MAX);
	return true;
}

/* One block for all strings, since thousands of small units would each leave half of an arena's last block empty. */
struct text_room {
	char *next;
	size_t left;
};

static bool take_string(struct span *rest, struct text_room *room, const char **out)
{
	size_t size = strnlen(rest->data, rest->len) + 1;
	*out = room->next;
	if (size > room->left || !take_bytes(rest, room->next, size))
		return false;
	*room = (struct text_room){ room->next + size, room->left - size };
	return true;
}

static bool read_index(struct unit *unit, struct span rest)
{
	struct index_header header;
	if (!take_bytes(&rest, &header, sizeof(header)) || header.entry_count > rest.len / sizeof(struct unit_entry))
		return false;
	size_t text_size = rest.len - header.entry_count * sizeof(struct unit_entry);
	struct text_room room = { arena_text(unit->arena, text_size), text_size };
	unit->size = header.size;
	unit->entries.items = arena_array(unit->arena, struct unit_entry, header.entry_count);
	unit->entries.len = unit->entries.capacity = header.entry_count;
	vec_each (entry, &unit->entries) {
		if (!take_bytes(&rest, entry, sizeof(*entry)) || !take_string(&rest, &room, &entry->item.path) ||
		    !take_string(&rest, &room, &entry->item.link))
			return false;
		if (entry->number >= header.entry_count)
			return false;
		if (entry->item.type != ENTRY_SYMLINK)
			entry->item.link = NULL;
	}
	unit->notes = (struct map){ 0 };
	for (uint64_t i = 0; i < header.note_count; i++) {
		const char *key, *text;
		if (!take_string(&rest, &room, &key) || !take_string(&rest, &room, &text))
			return false;
		map_put(unit->arena, &unit->notes, key, text);
	}
	return rest.len == 0;
}

static void describe_files(struct unit *unit)
{
	unit->files = arena_array(unit->arena, struct shared_file, unit->entries.len);
	vec_each (entry, &unit->entries) {
		struct shared_file *file = &unit->files[entry->number];
		file->size = entry->item.size;
		file->crc32 = entry->crc32;
		file->mode = unit_host_mode(&entry->item);
	}
}

/* These two return as shared_file_check does. */
static enum store_state load_index(struct unit *unit, struct derived *kept, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span index;
	enum store_state state = derived_read_index(&index, &scratch, kept, err);
	if (state != STORE_INTACT)
		return state;
	if (!read_index(unit, index))
		return STORE_DAMAGED;
	describe_files(unit);
	return STORE_INTACT;
}

static int check_files(const char **changed, const struct unit *unit, const struct derived *kept, struct error *err)
{
	vec_each (entry, &unit->entries) {
		if (entry->item.type != ENTRY_FILE)
			continue;
		int state = shared_file_check(&unit->files[entry->number], kept->dir_fd,
					      path_base(unit_file_path(unit, entry).text), err);
		*changed = entry->item.path;
		if (state != 0)
			return state < 0 ? error_wrap(err, "in '%s'", unit->dir) : state;
	}
	return 0;
}

static enum store_state load(struct unit *unit, struct derived *kept, struct error *err)
{
	enum store_state state = load_index(unit, kept, err);
	if (state != STORE_INTACT)
		return state;
	const char *changed = NULL;
	derived_read_stamps(kept, unit->files, unit->entries.len);
	state = check_files(&changed, unit, kept, err);
	if (state == STORE_DAMAGED)
		log_warning("the cache's copy of '%s' was changed, perhaps through a rootfs that shares it; "
			    "unpacking %s again",
			    changed, unit->name);
	return state;
}

/* The unit is read back from its index, which sheds whatever else the unpacker allocated. */
static int fill(struct unit *unit, struct derived *kept, const struct unit_recipe *recipe, int threads,
		struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(buf) struct buf index = BUF_INIT;
	struct unit draft = { .arena = &scratch, .dir = kept->staging, .threads = threads };
	if (derived_begin(kept, err) < 0 || recipe->fill(&draft, recipe->context, err) < 0)
		return -1;
	write_index(&index, &draft);
	arena_cleanup(&scratch);
	if (!read_index(unit, buf_span(&index)))
		BUG("cannot read a unit's new index");
	describe_files(unit);
	vec_each (entry, &unit->entries) {
		if (entry->item.type == ENTRY_FILE)
			shared_file_trust(&unit->files[entry->number], AT_FDCWD, unit_file_path(&draft, entry).text);
	}
	return derived_commit(kept, buf_span(&index), err);
}

static const char *key_of(struct arena *arena, const struct unit_recipe *recipe)
{
	AUTO(hasher) struct hasher hasher = HASHER_INIT;
	hasher_add_field(&hasher, UNIT_FORMAT);
	vec_each (field, &recipe->identity)
		hasher_add_field(&hasher, *field);
	return arena_str(arena, hasher_finish(&hasher).hex);
}

enum unit_result unit_obtain(struct unit *out, struct arena *arena, const struct builder *builder,
			     const struct unit_recipe *recipe, struct error *err)
{
	const char *key = key_of(arena, recipe);
	AUTO(derived) struct derived kept = DERIVED_INIT;
	if (derived_claim(&kept, arena, builder->store, "units", key, err) < 0)
		return UNIT_ERROR;
	*out = (struct unit){ .arena = arena, .dir = kept.dir, .key = key, .name = arena_str(arena, recipe->name) };
	enum store_state state = load(out, &kept, err);
	if (state == STORE_ERROR || (state == STORE_DAMAGED && fill(out, &kept, recipe, builder->jobs, err) < 0))
		return UNIT_ERROR;
	derived_use(arena, &kept, out->files, out->entries.len);
	return state == STORE_DAMAGED ? UNIT_FILLED : UNIT_CACHED;
}

enum store_state unit_check_kept(const struct store *store, const char *key, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(derived) struct derived kept = DERIVED_INIT;
	if (derived_claim(&kept, &scratch, store, "units", key, err) < 0)
		return STORE_ERROR;
	struct unit unit = { .arena = &scratch, .dir = kept.dir };
	const char *changed;
	enum store_state state = load_index(&unit, &kept, err);
	if (state == STORE_INTACT)
		state = check_files(&changed, &unit, &kept, err);
	return state == STORE_DAMAGED && store_drop(store, kept.dir, err) < 0 ? STORE_ERROR : state;
}
