/* A record's fields each end in a NUL, since a path can hold any other byte. One that is torn or unreadable keeps all
 * that is older, as the builds of earlier versions do. */
#include "builder/store/needs.h"
#include "builder/store/in_use.h"
#include "builder/store/whereabouts.h"
#include "common/digest.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>

#define RECORDS "builds"
#define RESOLUTIONS "resolutions"
#define HEX_DIGITS "0123456789abcdef"
/* An empty file beside a record, from when its build was first found out of reach. */
#define AWAY_SUFFIX ".away"
/* An empty record, from when this version first met the content of an earlier one. */
#define EARLIER "earlier"

/* Longer than a holiday or a repair, and yet the builds of discarded CI machines do not stay for ever. */
enum { UNREACHABLE_SECONDS = 90 * 24 * 3600 };
enum { HASH_LENGTH = 64, PLACE_LENGTH = 16, MANY_RECORDS = 200 };

struct needs_record {
	const char *kind; /* build, fetch or carried */
	struct build_place place;
	struct strlist names;
};

static struct span record_text(struct arena *arena, const struct needs_record *record)
{
	const struct build_place *place = &record->place;
	const char *fields[] = { record->kind,
				 place->image,
				 place->host,
				 place->path,
				 place->mount,
				 strlist_join(arena, &place->layers, "\n"),
				 strlist_join(arena, &record->names, "\n") };
	AUTO(buf) struct buf text = BUF_INIT;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		buf_add_span(&text, span_of(fields[i]));
		buf_add_char(&text, '\0');
	}
	buf_add_str(&text, digest_of(buf_span(&text)).hex);
	return (struct span){ arena_span(arena, buf_span(&text)), text.len };
}

static bool read_record(struct needs_record *out, struct arena *arena, const char *path)
{
	struct error ignored;
	struct span text, field;
	if (file_read(&text, arena, path, &ignored) < 0 || text.len < HASH_LENGTH)
		return false;
	struct span body = span_take(&text, text.len - HASH_LENGTH);
	if (!span_is(text, digest_of(body).hex))
		return false;
	const char *layers, *names;
	struct build_place *place = &out->place;
	const char **fields[] = {
		&out->kind, &place->image, &place->host, &place->path, &place->mount, &layers, &names
	};
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!span_next(&body, '\0', &field))
			return false;
		*fields[i] = field.data;
	}
	place->layers = strlist_split(arena, layers, "\n");
	out->names = strlist_split(arena, names, "\n");
	return true;
}

static const char *record_path(struct arena *arena, const char *dir, const char *name)
{
	return arena_printf(arena, "%s/" RECORDS "/%s", dir, name);
}

/* `--cache .` may meet a `builds/` of the user's. */
static struct strlist list_records(struct arena *arena, const char *dir)
{
	struct strlist all = dir_list(arena, path_join(arena, dir, RECORDS)), records = { 0 };
	vec_each (name, &all)
		if (str_is(*name, EARLIER) ||
		    (strspn(*name, HEX_DIGITS) == HASH_LENGTH && strlen(*name) == HASH_LENGTH + 1 + PLACE_LENGTH))
			strlist_add(arena, &records, *name);
	return records;
}

/* It begins with the image's hash, by which a copy finds its original. */
static const char *record_name(struct arena *arena, const char *image, const char *path)
{
	struct digest place = digest_of(span_of(arena_printf(arena, "%s %s", build_place_host(arena), path)));
	return arena_printf(arena, "%s-%.*s", digest_of(span_of(image)).hex, PLACE_LENGTH, place.hex);
}

static void write_record(struct arena *arena, const struct store *store, struct needs_record *record)
{
	const char *name = record_name(arena, record->place.image, record->place.path);
	const char *path = record_path(arena, store->dir, name);
	/* Until this command ends, the record is not judged. */
	store_use(store, RECORDS, name);
	struct needs_record earlier;
	struct map names = { 0 };
	bool has_earlier = read_record(&earlier, arena, path);
	vec_each (used, &record->names)
		if (!str_starts(*used, RECORDS "/") && !str_starts(*used, "tmp/"))
			map_put(arena, &names, *used, NULL);
	/* A warm build does not ask again for all the facts that the first one made. */
	if (has_earlier)
		vec_each (used, &earlier.names)
			if (str_starts(*used, "facts/") && !map_has(&names, *used) &&
			    file_exists(path_join(arena, store->dir, *used)))
				map_put(arena, &names, *used, NULL);
	record->names = (struct strlist){ 0 };
	vec_each (used, &names)
		strlist_add(arena, &record->names, used->key);
	strlist_sort(&record->names);
	strlist_sort(&record->place.layers);

	struct error err = ERROR_INIT;
	struct span text = record_text(arena, record);
	unlink(arena_printf(arena, "%s" AWAY_SUFFIX, path));
	if (!(has_earlier && span_equal(text, record_text(arena, &earlier))) &&
	    store_write(store, path, span_of(""), text, &err) < 0 && access(store->dir, W_OK) == 0)
		log_warning("the cache may drop what this needs: %s", err.message);
}

void needs_record_build(const struct store *store, const char *path, const char *staged, const char *image)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(heap) char *parent = realpath(path_dir(&arena, path), NULL);
	struct strlist used = store_used(&arena, store);
	path = parent ? path_join(&arena, parent, path_base(path)) : path;
	write_record(&arena, store,
		     &(struct needs_record){ "build", build_place_of(&arena, store->dir, path, staged, image, &used),
					     used });
}

void needs_adopt_build(const struct store *store, const char *path, const char *image)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(heap) char *real = realpath(path, NULL);
	const char *records = path_join(&arena, store->dir, RECORDS);
	/* A build that is being made lies in a hidden staging folder, and records itself. */
	if (!real || strstr(real, "/.envbuild-") || access(records, W_OK) < 0)
		return;
	const char *own = record_name(&arena, image, real);
	if (file_exists(path_join(&arena, records, own))) {
		unlink(arena_printf(&arena, "%s/%s" AWAY_SUFFIX, records, own));
		return;
	}
	struct strlist names = list_records(&arena, store->dir);
	struct needs_record record;
	vec_each (name, &names) {
		if (str_common_prefix(*name, own) < HASH_LENGTH ||
		    !read_record(&record, &arena, path_join(&arena, records, *name)))
			continue;
		record.place = build_place_of(&arena, store->dir, real, real, image, &record.names);
		write_record(&arena, store, &record);
		return;
	}
}

static const char *hash_of_file(struct arena *arena, const char *path)
{
	struct digest digest;
	struct error ignored;
	return file_is_regular(path) && digest_of_file(&digest, path, &ignored) == 0 ? arena_str(arena, digest.hex)
										     : "";
}

void needs_record_fetch(const struct store *store, const char *lock)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct needs_record record = { lock ? "fetch" : "carried", .names = store_used(&arena, store) };
	strlist_sort(&record.names);
	record.place.path = lock ? path_absolute(&arena, NULL, lock) : "";
	record.place.image =
		lock ? hash_of_file(&arena, lock)
		     : arena_str(&arena, digest_of(span_of(strlist_join(&arena, &record.names, "\n"))).hex);
	write_record(&arena, store, &record);
}

void needs_remember_resolution(const struct store *store, const char *manifest)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct strlist used = store_used(&arena, store);
	store_remember(store, RESOLUTIONS, path_absolute(&arena, NULL, manifest),
		       span_of(strlist_join(&arena, &used, "\n")));
}

void needs_use_resolution(const struct store *store, const char *manifest)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct span text, line;
	if (manifest && store_recall(&text, &arena, store, RESOLUTIONS, path_absolute(&arena, NULL, manifest)))
		while (span_next_line(&text, &line))
			store_use(store, arena_span(&arena, line), NULL);
}

void needs_note_earlier_version(const char *dir)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	if (!file_exists(path_join(&arena, dir, STORE_IN_USE_FILE)) && dir_exists(path_join(&arena, dir, "blobs")) &&
	    (dir_make(path_join(&arena, dir, RECORDS), &err) < 0 ||
	     file_write(record_path(&arena, dir, EARLIER), span_of(""), 0644, &err) < 0))
		log_debug("%s", err.message);
}

void needs_follow_fact(struct map *names, struct arena *arena, const char *path)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *text = file_read_optional(&scratch, path);
	for (size_t len; text && *text; text += MAX(len, 1)) {
		len = strspn(text, HEX_DIGITS);
		if (len == HASH_LENGTH)
			map_put(arena, names, arena_printf(arena, "blobs/%.*s", HASH_LENGTH, text), NULL);
	}
}

static void add_names(struct needs *needs, struct arena *arena, const char *dir, const struct strlist *names)
{
	vec_each (name, names) {
		if (map_has(&needs->names, *name))
			continue;
		map_put(arena, &needs->names, arena_str(arena, *name), NULL);
		/* These name a URL's latest content, which another project may have renewed. */
		if (str_starts(*name, "facts/pages/") || str_starts(*name, "facts/downloads/"))
			needs_follow_fact(&needs->names, arena, path_join(arena, dir, *name));
	}
}

/* Notes the record's version, and returns its time in nanoseconds. 0 if that version was seen, or it is no record. */
static int64_t see_record(struct needs *needs, struct arena *arena, const char *name, const char *path)
{
	struct stat status;
	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return 0;
	int64_t time = store_nanoseconds(status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
	char version[HASH_LENGTH];
	snprintf(version, sizeof(version), "%ju %jd", (uintmax_t)status.st_ino, (intmax_t)time);
	if (str_is(map_get(&needs->seen, name), version))
		return 0;
	map_put(arena, &needs->seen, arena_str(arena, name), arena_str(arena, version));
	return time;
}

void needs_refresh(struct needs *needs, struct arena *arena, const char *dir)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct strlist names = list_records(&scratch, dir);
	struct needs_record record;
	vec_each (name, &names) {
		const char *path = record_path(&scratch, dir, *name);
		int64_t time = see_record(needs, arena, *name, path);
		if (time && read_record(&record, &scratch, path))
			add_names(needs, arena, dir, &record.names);
		else
			needs->unrecorded_until = MAX(needs->unrecorded_until, time);
	}
}

struct needs_judge {
	struct arena *arena;
	const char *dir;
	struct store_uses *probe;
	struct needs needs;
	struct map entries; /* by name */
	struct map images;  /* of the builds that were found */
};

/* Hard links follow a build wherever it is moved on the store's filesystem, and all machines see them. */
static enum whereabouts find_build(const struct needs_judge *judge, const struct build_place *place)
{
	size_t linked = 0, unlinked = 0;
	vec_each (name, &place->layers) {
		const struct store_entry *layer = map_get(&judge->entries, *name);
		linked += layer && layer->linked;
		unlinked += layer && !layer->linked;
	}
	enum whereabouts found = build_place_look(place, unlinked);
	return found != BUILD_PRESENT && linked && linked == place->layers.len ? BUILD_MOVED : found;
}

static enum whereabouts find_keeper(const struct needs_judge *judge, const struct needs_record *record)
{
	if (str_is(record->kind, "build"))
		return find_build(judge, &record->place);
	bool has_entries = false;
	vec_each (name, &record->names)
		has_entries |= map_has(&judge->entries, *name);
	if (!has_entries)
		return BUILD_GONE;
	bool wanted =
		!*record->place.path || str_is(record->place.image, hash_of_file(judge->arena, record->place.path));
	return wanted ? BUILD_PRESENT : BUILD_UNREACHABLE;
}

static bool is_long_ago(const char *path)
{
	struct stat status;
	return lstat(path, &status) == 0 && time(NULL) - status.st_mtime > UNREACHABLE_SECONDS;
}

static void add_keeper(struct needs_judge *judge, const char *name, const struct needs_record *record,
		       enum whereabouts found)
{
	static const char *const states[] = { "present", "moved", "unreachable" };
	const struct build_place *place = &record->place;
	add_names(&judge->needs, judge->arena, judge->dir, &record->names);
	if (found != BUILD_UNREACHABLE)
		map_put(judge->arena, &judge->images, arena_str(judge->arena, place->image), NULL);
	vec_push(judge->arena, &judge->needs.keepers,
		 (struct keeper){ str_is(record->kind, "build") ? states[found] : "fetched",
				  arena_str(judge->arena, str_unless_empty(place->path)), name });
}

/* Returns false for one that must wait for the second round. */
static bool judge_record(struct needs_judge *judge, const char *name, bool second_round)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = record_path(&scratch, judge->dir, name), *use = path_join(&scratch, RECORDS, name);
	const char *away = arena_printf(&scratch, "%s" AWAY_SUFFIX, path);
	struct needs_record record;
	int64_t time = see_record(&judge->needs, judge->arena, name, path);
	if (!time)
		return true;
	bool readable = read_record(&record, &scratch, path);
	enum whereabouts found = readable ? find_keeper(judge, &record) : BUILD_UNREACHABLE;
	if (found == BUILD_MOVED && !second_round) {
		map_put(judge->arena, &judge->needs.seen, name, NULL);
		return false;
	}
	/* What was found may be another build of the same image, whose own record keeps the same. */
	if (found == BUILD_MOVED && map_has(&judge->images, record.place.image))
		found = BUILD_GONE;
	bool gone = found == BUILD_GONE || (found == BUILD_UNREACHABLE && is_long_ago(readable ? away : path));
	bool tidy = judge->probe;
	if (gone && tidy) {
		/* A build that is running may not have reached its place yet, or may have replaced the record. */
		gone = in_use_try_lock(judge->probe, use) && !see_record(&judge->needs, judge->arena, name, path);
		if (gone)
			unlink(path);
		else
			readable = read_record(&record, &scratch, path);
		in_use_unlock(judge->probe);
		found = gone ? BUILD_GONE : BUILD_PRESENT;
	}
	struct error ignored;
	if (tidy && found != BUILD_UNREACHABLE)
		unlink(away);
	else if (tidy && readable && !file_exists(away))
		(void)!file_write(away, span_of(""), 0644, &ignored);
	if (!gone && readable)
		add_keeper(judge, name, &record, found);
	else if (!gone)
		judge->needs.unrecorded_until = MAX(judge->needs.unrecorded_until, time);
	return true;
}

struct needs needs_read(struct arena *arena, const char *dir, const struct store_entries *entries,
			struct store_uses *probe)
{
	struct needs_judge judge = { arena, dir, probe };
	struct strlist names = list_records(arena, dir), later = { 0 };
	vec_each (entry, entries)
		map_put(arena, &judge.entries, entry->name, entry);
	vec_each (name, &names)
		if (!judge_record(&judge, *name, false))
			strlist_add(arena, &later, *name);
	vec_each (name, &later)
		judge_record(&judge, *name, true);

	/* A linked layer that no record explains belongs to a build of an earlier version, which needs nothing newer.
	 */
	struct needs *needs = &judge.needs;
	vec_each (entry, entries)
		if (entry->linked && str_is(entry->area, STORE_LAYERS) && !map_has(&needs->names, entry->name) &&
		    !(probe && in_use_by_others(probe, entry->name)))
			needs->unrecorded_until = MAX(needs->unrecorded_until, entry->changed);
	bool keeps_any = false;
	vec_each (entry, entries)
		keeps_any |= !map_has(&needs->names, entry->name) && needs_entry(needs, entry);
	if (keeps_any)
		vec_push(arena, &needs->keepers, (struct keeper){ "unrecorded" });
	return *needs;
}

void needs_lose_track(const struct needs *needs, const char *dir)
{
	vec_each (keeper, &needs->keepers) {
		AUTO(arena) struct arena scratch = ARENA_INIT;
		struct needs_record record;
		const char *path = str_is(keeper->state, "moved") ? record_path(&scratch, dir, keeper->record) : NULL;
		if (!path || !read_record(&record, &scratch, path))
			continue;
		bool lost = false;
		vec_each (layer, &record.place.layers)
			lost |= !dir_exists(path_join(&scratch, dir, *layer));
		/* As if on an unknown machine, where its absence proves nothing. */
		record.place.host = "";
		record.place.layers.len = 0;
		struct error err = ERROR_INIT;
		if (lost &&
		    store_write(&(struct store){ dir }, path, span_of(""), record_text(&scratch, &record), &err) < 0)
			log_debug("%s", err.message);
	}
}

bool needs_have_piled_up(const char *dir)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	return list_records(&scratch, dir).len > MANY_RECORDS;
}

bool needs_entry(const struct needs *needs, const struct store_entry *entry)
{
	bool is_leftover = str_is(entry->area, "tmp") || str_is(entry->area, "partial");
	return !is_leftover && (map_has(&needs->names, entry->name) ||
				(entry->made <= needs->unrecorded_until && !str_starts(entry->area, "derived/")));
}
