#include "verify/environment/distributions.h"
#include "common/buf.h"
#include "common/csv.h"
#include "common/json.h"
#include "common/path.h"
#include "common/python/requirement.h"
#include "verify/environment/conda_record.h"
#include <sys/stat.h>

static bool file_has_size(const struct environment *environment, const char *path, int64_t size)
{
	struct stat status;
	const char *host = environment_file(environment, path);
	return host && stat(host, &status) == 0 && status.st_size == size;
}

static const char *listed_path(struct arena *arena, const char *dir, struct span name)
{
	if (!span_starts(name, "/") && !span_find(name, "./"))
		return arena_printf(arena, "%s/" SPAN_FORMAT, dir, SPAN_ARGS(name));
	return path_absolute(arena, dir, arena_span(arena, name));
}

/* A wheel's RECORD lists paths from the site; an egg's installed-files.txt lists them from its own folder. */
static void read_files(struct environment *environment, struct distribution *distribution)
{
	struct arena *arena = environment->arena;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(buf) struct buf storage = BUF_INIT;
	bool egg = str_ends(distribution->dist_info, ".egg-info");
	const char *record = path_join(&scratch, distribution->dist_info, egg ? "installed-files.txt" : "RECORD");
	struct span rest = span_of(environment_read(environment, &scratch, record)), line, digits;
	vec_reserve(arena, &distribution->files, span_count(rest, '\n'));
	vec_reserve(arena, &distribution->sizes, distribution->files.capacity);
	while (span_next_line(&rest, &line)) {
		struct span name = csv_take_field(&line, &storage);
		if (!name.len)
			continue;
		const char *path = listed_path(arena, egg ? distribution->dist_info : distribution->site, name);
		uint64_t number;
		span_cut(line, ",", NULL, &digits);
		int64_t size = span_to_u64(digits, &number) && number <= INT64_MAX ? (int64_t)number : -1;
		strlist_add(arena, &distribution->files, path);
		vec_push(arena, &distribution->sizes, size);
	}
	const char *installer = path_join(&scratch, distribution->dist_info, "INSTALLER");
	distribution->installer = str_unless_empty(
		arena_span(arena, span_trim(span_of(environment_read(environment, &scratch, installer)))));
	distribution->conda = str_starts(distribution->installer, "conda");
	distribution->requested =
		environment_file(environment, path_join(&scratch, distribution->dist_info, "REQUESTED")) != NULL;
}

static void claim_files(struct environment *environment, const struct distribution *distribution)
{
	for (size_t i = 0; i < distribution->files.len; i++) {
		const char *path = distribution->files.items[i];
		if (!map_has(&environment->owners, path) ||
		    file_has_size(environment, path, distribution->sizes.items[i]))
			map_put(environment->arena, &environment->owners, path, distribution);
	}
}

/* "name-version.dist-info", or "name[-version[-pyX.Y]].egg-info". */
static void add_distribution(struct environment *environment, const char *site, const char *folder)
{
	struct arena *arena = environment->arena;
	struct span stem = { folder, strrchr(folder, '.') - folder }, name, version;
	span_cut(stem, "-", &name, &version);
	span_cut(version, "-", &version, NULL);
	vec_push(arena, &environment->distributions,
		 (struct distribution){ .name = project_name_normalise(arena, name),
					.version = arena_span(arena, version),
					.site = site,
					.dist_info = path_join(arena, site, folder) });
}

/* "numpy" in "conda-forge::numpy >=1.26" and in "numpy[version='>=1.26']". */
static const char *conda_spec_name(struct arena *arena, struct span spec)
{
	if (span_find(spec, "::"))
		span_cut(spec, "::", NULL, &spec);
	return arena_span(arena, span_slice(spec, 0, project_name_length(spec)));
}

/* conda and mamba log each request as "# update specs: ['numpy', 'python=3.11']". */
static void mark_conda_requests(struct environment *environment, const char *history)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span rest = span_of(environment_read(environment, &scratch, history)), line;
	while (span_next_line(&rest, &line)) {
		if (!span_starts(line, "#") || !span_cut(line, " specs: [", NULL, &line))
			continue;
		struct strlist specs = strlist_split(&scratch, arena_span(&scratch, line), "'\"");
		vec_each (spec, &specs) {
			const char *name = conda_spec_name(&scratch, span_of(*spec));
			vec_each (package, &environment->conda_packages)
				package->requested |= str_is(package->name, name);
		}
	}
}

/* A conda package lists the metadata of the Python packages in it. */
static void link_python_packages(struct environment *environment, const struct distribution *package)
{
	vec_each (file, &package->files) {
		if (!str_ends(*file, "-info/METADATA") && !str_ends(*file, "-info/PKG-INFO") &&
		    !str_ends(*file, ".egg-info"))
			continue;
		vec_each (distribution, &environment->distributions) {
			bool replaced = distribution->installer && !distribution->conda;
			if (path_is_under(*file, distribution->dist_info) && !replaced) {
				distribution->conda_package = package;
				distribution->conda = true;
			}
		}
	}
}

static void add_conda_package(struct environment *environment, const char *record_path)
{
	struct arena *arena = environment->arena;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct error ignored = ERROR_INIT;
	json_t *record;
	if (json_parse(&record, &scratch, span_of(environment_read(environment, &scratch, record_path)), &ignored) <
		    0 ||
	    !json_get_str(record, "name"))
		return;
	struct distribution package = { .name = arena_str(arena, json_get_str(record, "name")),
					.version = arena_str(arena, json_get_str(record, "version") ?: ""),
					.conda = true,
					.conda_record = record_path };
	struct strlist depends = json_get_strlist(&scratch, record, "depends");
	vec_each (depend, &depends)
		strlist_add(arena, &package.conda_depends, conda_spec_name(arena, span_of(*depend)));
	struct strlist files = json_get_strlist(&scratch, record, "files");
	struct map entries = conda_record_entries(&scratch, record);
	vec_each (file, &files) {
		const json_t *size = json_object_get(conda_entry_as_packed(&entries, *file), "size_in_bytes");
		strlist_add(arena, &package.files, listed_path(arena, environment->prefix, span_of(*file)));
		vec_push(arena, &package.sizes, json_is_integer(size) ? json_integer_value(size) : -1);
	}
	vec_push(arena, &environment->conda_packages, package);
}

static void read_conda_packages(struct environment *environment)
{
	struct arena *arena = environment->arena;
	const char *dir = path_join(arena, environment->prefix, "conda-meta");
	struct strlist names = environment_list(environment, arena, dir);
	vec_each (name, &names)
		if (str_ends(*name, ".json"))
			add_conda_package(environment, path_join(arena, dir, *name));
	vec_each (package, &environment->conda_packages) {
		link_python_packages(environment, package);
		vec_each (file, &package->files)
			if (!map_has(&environment->owners, *file))
				map_put(arena, &environment->owners, *file, package);
	}
	mark_conda_requests(environment, path_join(arena, dir, "history"));
}

void distributions_read(struct environment *environment)
{
	environment->declarations = arena_new(environment->arena, struct map);
	vec_each (site, &environment->sites) {
		struct strlist names = environment_list(environment, environment->arena, *site);
		vec_each (name, &names)
			if (str_ends(*name, ".dist-info") || str_ends(*name, ".egg-info"))
				add_distribution(environment, *site, *name);
	}
	size_t files = 0;
	vec_each (distribution, &environment->distributions) {
		read_files(environment, distribution);
		files += distribution->files.len;
	}
	map_reserve(environment->arena, &environment->owners, files);
	/* Only now do the distributions stay where they are, for `owners` to point at. */
	vec_each (distribution, &environment->distributions)
		claim_files(environment, distribution);
	if (environment->prefix)
		read_conda_packages(environment);
}

const struct distribution *environment_distribution(const struct environment *environment, const char *name)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *normal = project_name_normalise(&scratch, span_of(name));
	vec_each (distribution, &environment->distributions)
		if (str_is(distribution->name, normal))
			return distribution;
	return NULL;
}

bool distribution_is_from_system(const struct distribution *distribution)
{
	return str_is(distribution->site, "/usr/lib/python3/dist-packages") || str_is(distribution->installer, "rpm");
}

bool conda_package_was_replaced(const struct environment *environment, const struct distribution *package)
{
	vec_each (distribution, &environment->distributions)
		if (distribution->conda_package == package)
			return false;
	vec_each (path, &package->files) {
		struct span rest, top;
		if (span_cut(span_of(*path), "/site-packages/", NULL, &rest) && span_next(&rest, '/', &top) &&
		    span_ends(top, "-info"))
			return true;
	}
	return false;
}

const struct distribution *environment_owner(const struct environment *environment, const char *path)
{
	return map_get(&environment->owners, path);
}

bool declaration_applies(const struct environment *environment, const struct declaration *declaration,
			 const struct strlist *extras)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	/* The files do not show the patch release, and a late one is the likeliest. */
	const struct python_target target = { arena_printf(&scratch, "%s.99", environment->python_version ?: "3.11"),
					      environment->glibc, environment->platform };
	return requirement_applies(&(struct requirement){ .marker = declaration->marker }, &target, extras);
}

/* Installers skip a malformed one too. */
static void add_declaration(const struct environment *environment, struct declarations *declared, struct span text)
{
	struct arena *arena = environment->arena;
	struct error ignored = ERROR_INIT;
	struct requirement parsed;
	struct span marker;
	if (requirement_parse(&parsed, arena, arena_span(arena, text), &ignored) < 0)
		return;
	span_cut(text, ";", NULL, &marker);
	struct declaration declaration = { parsed.name, parsed.specifier.text ?: "", span_find(marker, "extra") != NULL,
					   .extras = parsed.extras, .marker = parsed.marker };
	declaration.applies = declaration_applies(environment, &declaration, &(struct strlist){ 0 });
	vec_push(arena, declared, declaration);
}

struct declarations environment_requirements(const struct environment *environment,
					     const struct distribution *distribution)
{
	if (!distribution || !distribution->dist_info)
		return (struct declarations){ 0 };
	struct declarations *declared = map_get(environment->declarations, distribution->dist_info);
	if (declared)
		return *declared;

	struct arena *arena = environment->arena;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = path_join(&scratch, distribution->dist_info, "METADATA");
	struct span rest = span_of(environment_read(environment, &scratch, path)), line;
	declared = arena_new(arena, struct declarations);
	while (span_next_line(&rest, &line) && line.len)
		if (span_eat(&line, "Requires-Dist:"))
			add_declaration(environment, declared, span_trim(line));
	map_put(arena, environment->declarations, distribution->dist_info, declared);
	return *declared;
}

struct strlist environment_wheel_tags(const struct environment *environment, const struct distribution *distribution)
{
	struct strlist tags = { 0 };
	if (!distribution || !distribution->dist_info)
		return tags;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = path_join(&scratch, distribution->dist_info, "WHEEL");
	struct span rest = span_of(environment_read(environment, &scratch, path)), line;
	while (span_next_line(&rest, &line))
		if (span_eat(&line, "Tag:"))
			strlist_add(environment->arena, &tags, arena_span(environment->arena, span_trim(line)));
	return tags;
}
