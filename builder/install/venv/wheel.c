#include "builder/install/venv/wheel.h"
#include "builder/install/slim/slim.h"
#include "builder/install/toolkit/layout.h"
#include "builder/install/venv/venv.h"
#include "common/dotted.h"
#include "common/parallel.h"
#include "common/path.h"
#include "common/processors.h"
#include "common/python/requirement.h"
#include <sys/param.h>
#include <sys/stat.h>

enum { LARGEST_METADATA = 64 << 20, BYTES_PER_THREAD = 8 << 20, MOST_THREADS = 8, KNOWN_WHEEL_MAJOR = 1 };
/* Scripts and the installer's records. */
enum { USUAL_ADDED_FILES = 64 };

int wheel_read_metadata(struct buf *out, const struct wheel *wheel, const char *name, struct error *err)
{
	const struct zip_member *member = zip_find(&wheel->zip, path_join(wheel->arena, wheel->dist_info, name));
	return member ? zip_read(out, &wheel->zip, member, LARGEST_METADATA, err) : 0;
}

static bool names_project(const struct wheel *wheel, struct span dist_info)
{
	const char *project = project_name_normalise(wheel->arena, span_of(wheel->package->name));
	return str_starts(project_name_normalise(wheel->arena, dist_info), arena_printf(wheel->arena, "%s-", project));
}

static int find_dist_info(struct wheel *wheel, struct error *err)
{
	vec_each (member, &wheel->zip.members) {
		struct span top, rest;
		span_cut(span_of(member->name), "/", &top, &rest);
		if (!span_ends(top, ".dist-info") || !span_is(rest, "METADATA"))
			continue;
		if (wheel->dist_info)
			return error_set(err, ERR_INTEGRITY,
					 "it has two .dist-info folders, '%s' and '" SPAN_FORMAT "'", wheel->dist_info,
					 SPAN_ARGS(top));
		wheel->dist_info = arena_span(wheel->arena, top);
	}
	if (!wheel->dist_info)
		return error_set(err, ERR_INTEGRITY, "it has no .dist-info/METADATA, so it is not a wheel");
	if (!names_project(wheel, span_of(wheel->dist_info)))
		return error_set(err, ERR_INTEGRITY, "it contains '%s', which is not the project '%s'",
				 wheel->dist_info, wheel->package->name);
	return 0;
}

static int check_format(const struct wheel *wheel, struct error *err)
{
	AUTO(buf) struct buf text = BUF_INIT;
	if (wheel_read_metadata(&text, wheel, "WHEEL", err) < 0)
		return -1;
	for (struct span rest = buf_span(&text), line; span_next_line(&rest, &line);) {
		const char *version =
			span_eat(&line, "Wheel-Version:") ? arena_span(wheel->arena, span_trim(line)) : NULL;
		if (version && dotted_part(version, 0) > KNOWN_WHEEL_MAJOR)
			return error_set(err, ERR_INTEGRITY, "it has wheel format %s, and only %d.x is supported",
					 version, KNOWN_WHEEL_MAJOR);
	}
	return 0;
}

static const char *scheme_dir(const struct wheel *wheel, struct span scheme)
{
	if (span_is(scheme, "purelib") || span_is(scheme, "platlib"))
		return wheel->site_packages;
	if (span_is(scheme, "scripts"))
		return VENV_BIN;
	if (span_is(scheme, "headers"))
		return wheel->headers;
	return span_is(scheme, "data") ? IMAGE_VENV : NULL;
}

static bool is_installers_own(const struct wheel *wheel, struct span top, struct span rest)
{
	return span_is(top, wheel->dist_info) &&
	       (span_is(rest, "RECORD") || span_is(rest, "INSTALLER") || span_is(rest, "direct_url.json"));
}

/* Leaves `item->path` NULL for a member that is not installed. */
static int choose_destination(struct archive_item *item, struct arena *arena, const struct wheel *wheel,
			      const char *name, struct error *err)
{
	if (wheel->package->role == ROLE_TOOLKIT) {
		item->path = toolkit_wheel_path(arena, name);
		return 0;
	}
	struct span top, rest, scheme, inner;
	bool nested = span_cut(span_of(name), "/", &top, &rest);
	if (!nested || !span_ends(top, ".data")) {
		if (!is_installers_own(wheel, top, rest))
			item->path = path_join(arena, wheel->site_packages, name);
		return 0;
	}
	const char *dir = span_cut(rest, "/", &scheme, &inner) ? scheme_dir(wheel, scheme) : NULL;
	if (!dir)
		return error_set(err, ERR_INTEGRITY, "'%s' is in none of purelib, platlib, scripts, headers and data",
				 name);
	item->path = path_join(arena, dir, inner.data);
	if (span_is(scheme, "scripts"))
		item->mode = 0755;
	return 0;
}

/* Like pip, makes every member a regular file: a wheel cannot hold a symlink. */
static int add_member(struct wheel *wheel, const struct zip_member *member, struct arena *scratch, struct map *names,
		      struct error *err)
{
	if (member->name[0] == '/' || path_has_dotdot(member->name))
		return error_set(err, ERR_INTEGRITY, "the path '%s' is outside the archive's root", member->name);
	const char *name = path_clean(scratch, member->name);
	if (str_ends(member->name, "/") || str_is(name, "."))
		return 0;
	if (!map_put(scratch, names, name, member))
		return error_set(err, ERR_INTEGRITY, "it has two entries for '%s'", name);

	bool executable = !S_ISLNK(member->mode) && member->mode & (S_IXUSR | S_IXGRP | S_IXOTH);
	struct archive_item item = { .type = ENTRY_FILE, .mode = executable ? 0755 : 0644, .size = member->size };
	if (choose_destination(&item, scratch, wheel, name, err) < 0)
		return -1;
	if (!item.path)
		return 0;
	struct unit_entry *entry;
	vec_push(wheel->arena, &wheel->members, member);
	return unit_add_entry(&entry, wheel->unit, item.path, &item, err);
}

static int add_members(struct wheel *wheel, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct map names = { 0 };
	size_t count = wheel->zip.members.len;
	map_reserve(&scratch, &names, count);
	vec_reserve(wheel->arena, &wheel->members, count);
	unit_reserve(wheel->unit, count + USUAL_ADDED_FILES);
	vec_each (member, &wheel->zip.members) {
		if (add_member(wheel, member, &scratch, &names, err) < 0)
			return -1;
	}
	return 0;
}

struct extraction {
	const struct wheel *wheel;
	VEC(struct unit_entry *) queue;
};

static int extract_member(void *context, size_t index, struct error *err)
{
	const struct extraction *extraction = context;
	const struct wheel *wheel = extraction->wheel;
	struct unit_entry *entry = extraction->queue.items[index];
	AUTO(processor) struct processor processor = processor_take();
	const struct zip_member *member = wheel->members.items[entry->number];
	AUTO(unit_writer) struct unit_writer writer = { .fd = -1, .crc32 = member->crc32, .crc32_is_given = true };
	if (unit_writer_open(&writer, wheel->unit, entry, err) < 0 ||
	    zip_extract_stream(&entry->stream, &wheel->zip, member, unit_writer_add, &writer, err) < 0)
		return -1;
	return unit_writer_commit(&writer, err);
}

static int largest_first(const void *a, const void *b)
{
	const struct unit_entry *left = *(struct unit_entry *const *)a, *right = *(struct unit_entry *const *)b;
	return left->item.size != right->item.size ? (left->item.size < right->item.size ? 1 : -1)
						   : (left > right) - (left < right);
}

static int extract_members(struct wheel *wheel, struct error *err)
{
	if (add_members(wheel, err) < 0)
		return -1;
	struct extraction extraction = { wheel };
	vec_reserve(wheel->arena, &extraction.queue, wheel->unit->entries.len);
	vec_each (entry, &wheel->unit->entries)
		vec_push(wheel->arena, &extraction.queue, entry);
	vec_sort(&extraction.queue, largest_first);
	int useful_threads = MIN(MOST_THREADS, howmany(wheel->unit->size, BYTES_PER_THREAD));
	return parallel_for(extraction.queue.len, MIN(wheel->unit->threads, useful_threads), extract_member,
			    &extraction, err);
}

static int unpack(struct unit *unit, const struct lock *lock, const struct locked_package *package, const char *file,
		  struct error *err)
{
	struct wheel wheel = { .arena = unit->arena, .unit = unit, .package = package };
	if (zip_open_file(&wheel.zip, wheel.arena, file, err) < 0)
		return -1;
	if (package->role == ROLE_TOOLKIT)
		return extract_members(&wheel, err);

	if (!lock->python)
		return error_set(err, ERR_INPUT, "the lock has no Python to install it for");
	wheel.site_packages = venv_site_packages(wheel.arena, lock);
	wheel.headers = arena_printf(wheel.arena, IMAGE_VENV "/include/site/%s/%s", venv_python_name(wheel.arena, lock),
				     project_name_normalise(wheel.arena, span_of(package->name)));
	if (find_dist_info(&wheel, err) < 0 || check_format(&wheel, err) < 0 || extract_members(&wheel, err) < 0 ||
	    wheel_install_scripts(&wheel, err) < 0)
		return -1;
	const char *dist_info = path_join(wheel.arena, wheel.site_packages, wheel.dist_info);
	if (unit->slim_for && slim_wheel(unit, package, wheel.site_packages, dist_info, err) < 0)
		return -1;
	return wheel_record_installation(&wheel, err);
}

static const char *variant(struct arena *arena, const struct lock *lock, const struct locked_package *package)
{
	if (package->role == ROLE_TOOLKIT || !lock->python)
		return NULL;
	const char *origin = wheel_direct_url(arena, package);
	return arena_printf(arena, "%s %s %s", package->name, venv_python_name(arena, lock), origin ? origin : "");
}

const struct unpacker wheel_unpacker = { variant, unpack };
