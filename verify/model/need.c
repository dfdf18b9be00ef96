/* Decides which entries a package needs for its ordinary use. docs/static-checks.md gives the rules in order. */
#include "common/dotted.h"
#include "common/path.h"
#include "verify/loader/symbols.h"
#include "verify/model/assistance.h"
#include "verify/model/entry.h"
#include "verify/model/knowledge.h"

#define DIGITS "0123456789"

struct group {
	VEC_FIELDS(struct entry *);
};

/* What is known of a package's entries as a whole. */
struct survey {
	const struct entry *largest;
	size_t count, failing;
	size_t core_size; /* of the largest file of its own that importing it loads, apart from any framework */
	bool any_loads;
	bool imports_native_code;
	bool first_choice_loads; /* something that it tries to load, so that its fallback is not needed */
	bool has_native_file;
};

static bool loads(const struct entry *entry)
{
	return load_succeeded(&entry->load);
}

static bool misses(const struct entry *entry, bool (*is_kind)(const char *soname))
{
	vec_each (fault, &entry->load.faults)
		if (fault->kind == FAULT_MISSING_LIBRARY && (!is_kind || is_kind(fault->library)))
			return true;
	return false;
}

static void add_to_group(struct arena *arena, struct map *groups, const char *key, struct entry *entry)
{
	if (!map_has(groups, key))
		map_put(arena, groups, key, arena_new(arena, struct group));
	vec_push(arena, (struct group *)map_get(groups, key), entry);
}

static bool has_number(const char *text, const char *digits)
{
	for (size_t len; *(text += strcspn(text, DIGITS)); text += len) {
		len = strspn(text, DIGITS);
		if (span_is((struct span){ text, len }, digits))
			return true;
	}
	return false;
}

/* "128" in libbitsandbytes_cuda128.so where it loads the runtime of CUDA 12.8; "29" where it loads torch 2.9. */
static bool is_named_for_what_it_loads(const struct entry *entry)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	vec_each (member, &entry->load.scope) {
		const struct distribution *owner = (*member)->object->owner;
		const char *name = object_name((*member)->object);
		if (!owner || !(str_starts(name, "libcudart.") || library_is_of_framework(name)))
			continue;
		const char *digits =
			arena_printf(&scratch, "%d%d", dotted_part(owner->version, 0), dotted_part(owner->version, 1));
		if (has_number(path_base(entry->object->path), digits))
			return true;
	}
	return false;
}

/* Lower is better. */
static size_t unfitness(const struct entry *entry)
{
	if (is_named_for_what_it_loads(entry))
		return 0;
	return loads(entry) ? 1 : 2 + entry->load.faults.len;
}

static bool links_other_version(const struct entry *entry, const char *soname)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	vec_each (needed, &entry->object->elf.needed)
		if (!str_is(*needed, soname) && str_is(library_stem(&scratch, *needed), library_stem(&scratch, soname)))
			return true;
	return false;
}

/* Builds of one thing differ in the release of a library that they need. m1.so and m2.so may just be two modules. */
static bool fails_for_its_release(const struct entry *entry, const struct entry *chosen)
{
	vec_each (fault, &entry->load.faults)
		if (fault->kind == FAULT_MISSING_LIBRARY &&
		    (library_is_of_toolkit(fault->library) || links_other_version(chosen, fault->library)))
			return true;
	return entry->extends_host && entry->package == chosen->package && !entry->object->module;
}

static bool is_alternative_to(const struct entry *entry, const struct entry *chosen)
{
	if (entry->package != chosen->package)
		return loads(chosen) && !loads(entry) && fails_for_its_release(entry, chosen);
	if (entry->certainty == RUNS_ALWAYS)
		return false;
	if (loads(entry))
		return !entry->object->module && unfitness(chosen) < unfitness(entry);
	return fails_for_its_release(entry, chosen);
}

static void set_alternatives_aside(const struct group *variants)
{
	struct entry *chosen = variants->items[0];
	vec_each (entry, variants)
		if (unfitness(*entry) <= unfitness(chosen))
			chosen = *entry;
	vec_each (entry, variants) {
		if ((*entry)->object == chosen->object || !is_alternative_to(*entry, chosen))
			continue;
		(*entry)->need = NEED_UNUSED;
		/* A package with a build for each release of a framework has a way to do without for the others. */
		if (chosen->extends_host && chosen->certainty != RUNS_ALWAYS && !loads(chosen) &&
		    !misses(chosen, NULL) && !is_named_for_what_it_loads(chosen))
			chosen->need = NEED_OPTIONAL;
	}
}

static bool is_backend(const struct entry *entry)
{
	return misses(entry, library_is_backend) ||
	       (!entry->object->module && !entry->extends_host && !loads(entry) && object_links_backend(entry->object));
}

static size_t largest_own_file(const struct entry *entry, size_t so_far)
{
	vec_each (member, &entry->load.scope) {
		const struct object *object = (*member)->object;
		if (object->owner && object->owner == entry->package->owner && object->bytes.len > so_far)
			so_far = object->bytes.len;
	}
	return so_far;
}

static struct survey survey_of(const struct group *entries)
{
	struct survey survey = { 0 };
	vec_each (member, entries) {
		const struct entry *entry = *member;
		survey.has_native_file |= !entry->object->damage;
		if (entry->need == NEED_UNUSED || !entry->object->entry)
			continue;
		if (!survey.largest || entry->object->bytes.len > survey.largest->object->bytes.len)
			survey.largest = entry;
		survey.count++;
		survey.first_choice_loads |= entry->certainty == RUNS_GUARDED && loads(entry);
		survey.failing += !loads(entry) && !is_backend(entry);
		survey.imports_native_code |= entry->certainty == RUNS_ALWAYS;
		survey.any_loads |= loads(entry);
		if (entry->certainty == RUNS_ALWAYS && !entry->extends_host)
			survey.core_size = largest_own_file(entry, survey.core_size);
	}
	return survey;
}

/* An entry that lacks a library is either an optional part or a broken package. The rest of the package tells which. */
static bool is_optional_part(const struct entry *entry, const struct survey *survey)
{
	bool largest = entry == survey->largest;
	if (largest && (misses(entry, library_is_of_framework) || misses(entry, library_is_of_toolkit)))
		return false;
	return survey->imports_native_code || (!largest && survey->failing * 2 < survey->count);
}

/* A plain library that the package's users, or code that we did not follow, must be meant to open. Wheels with many
 * libraries and no Python are toolkits, like NVIDIA's, whose users may need none of them. */
static bool is_main_library(const struct entry *entry, const struct survey *survey, struct inventory *inventory)
{
	if (entry != survey->largest)
		return false;
	if (survey->count == 1 && !str_starts(entry->package->name, "nvidia-"))
		return true;
	return (survey->failing == survey->count && entry->package->sources.len) ||
	       package_loads_libraries(inventory, entry->package);
}

static bool path_has_any(const struct object *object, const char *const *parts)
{
	const char *site = object->owner ? object->owner->site : NULL;
	const char *path =
		site && path_is_under(object->path, site) ? object->path + strlen(site) : path_base(object->path);
	for (; *parts; parts++)
		if (strstr(path, *parts))
			return true;
	return false;
}

static bool is_sample(const struct object *object)
{
	static const char *const folders[] = { "/tests/", "/test/", "/testdata/", "/examples/", NULL };
	return path_has_any(object, folders);
}

/* Some wheels carry a helper for every machine. */
static bool is_for_other_machines(const struct object *object, const struct survey *survey)
{
	static const char *const machines[] = { "arm", "aarch64", "x86", "amd64", "i386", "ppc", "s390", NULL };
	return object->foreign && !strstr(object->path, ".cpython-") &&
	       (survey->has_native_file || path_has_any(object, machines));
}

/* It uses a framework without linking it, so as to work with whichever release the user has imported. */
static bool is_bridge(const struct entry *entry)
{
	vec_each (fault, &entry->load.faults)
		if (fault->kind != FAULT_SYMBOL || !symbol_is_of_framework(fault->symbol))
			return false;
	return !entry->extends_host && entry->load.faults.len;
}

/* A package that stands on its own, and adds operators for whoever has a framework. */
static bool is_add_on(const struct entry *entry, const struct survey *survey, const struct inventory *inventory)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	if (entry->object->bytes.len >= survey->core_size)
		return false;
	vec_each (soname, &entry->object->elf.needed) {
		const char *framework = library_is_of_framework(*soname) ? library_wheel(&scratch, *soname, 0) : NULL;
		if (framework)
			return !str_is(framework, entry->package->name) &&
			       !package_declares(inventory, entry->package, framework);
	}
	return false;
}

/* The bindings of a back end, such as MPI's, have nothing to offer without it. */
static bool is_only_bindings(const struct entry *entry, const struct survey *survey)
{
	return entry == survey->largest && !survey->any_loads && entry->certainty != RUNS_GUARDED &&
	       is_extension_name(path_base(entry->object->path));
}

static enum need need_of(const struct entry *entry, const struct survey *survey, struct inventory *inventory)
{
	const struct object *object = entry->object;
	bool largest = entry == survey->largest;
	if (knowledge_names_file(entry->package->name, "optional", object->path))
		return NEED_OPTIONAL;
	if (entry->certainty == RUNS_ALWAYS)
		return NEED_IMPORTED;
	if (knowledge_names_file(entry->package->name, "required", object->path))
		return NEED_EXPECTED;
	if (is_for_other_machines(object, survey))
		return NEED_UNUSED;
	if (is_sample(object) || (entry->fallback && survey->first_choice_loads))
		return NEED_OPTIONAL;
	if (entry->package->application || (!largest && is_bridge(entry)) || is_add_on(entry, survey, inventory))
		return NEED_OPTIONAL;
	if (is_backend(entry))
		return is_only_bindings(entry, survey) ? NEED_EXPECTED : NEED_OPTIONAL;
	/* Packages that extend a framework swallow the failure of their main library, and fail later and less clearly.
	 */
	if (entry->certainty == RUNS_GUARDED)
		return largest && entry->extends_host ? NEED_EXPECTED : NEED_OPTIONAL;
	if (!object->module && !is_extension_name(path_base(object->path)) && !object->other_python &&
	    !entry->extends_host && !is_main_library(entry, survey, inventory))
		return NEED_OPTIONAL;
	return misses(entry, NULL) && is_optional_part(entry, survey) ? NEED_OPTIONAL : NEED_EXPECTED;
}

void entries_judge(struct entries *entries, struct inventory *inventory)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct map variants = { 0 }, packages = { 0 };
	vec_each (entry, entries) {
		add_to_group(&scratch, &variants, object_variant_key(&scratch, entry->object), entry);
		add_to_group(&scratch, &packages, entry->package->name, entry);
	}
	vec_each (group, &variants)
		set_alternatives_aside(group->value);
	vec_each (package, &packages) {
		const struct group *members = package->value;
		struct survey survey = survey_of(members);
		vec_each (entry, members)
			if ((*entry)->need < NEED_OPTIONAL) /* not settled as an alternative */
				(*entry)->need = need_of(*entry, &survey, inventory);
	}
}
