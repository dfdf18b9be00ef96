#include "verify/model/assistance.h"
#include "common/path.h"
#include "verify/loader/symbols.h"

/* A module may keep the names of the libraries in a file of settings beside it. */
static const char *with_its_settings(struct inventory *inventory, const struct module *module, const char *text)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *dir = path_dir(&scratch, module->path);
	struct strlist kinds = STRLIST(&scratch, "*.json", "*.toml", "*.yaml", "*.yml", "*.txt", "*.cfg", "*.ini");
	struct strlist names = environment_list(inventory->environment, &scratch, dir);
	struct strlist texts = STRLIST(&scratch, text);
	vec_each (name, &names)
		if (strlist_matches(&kinds, *name) && strstr(text, *name))
			strlist_add(&scratch, &texts,
				    environment_read(inventory->environment, &scratch, path_join(&scratch, dir, *name))
					    ?: "");
	return strlist_join(inventory->arena, &texts, "\n");
}

/* The text of each module that opens native libraries. */
static const struct strlist *loaders_of(struct inventory *inventory, struct package *package)
{
	static const char *const calls[] = { "CDLL",
					     "LoadLibrary",
					     "dlopen",
					     "load_library",
					     "load_op_library",
					     "load_pjrt_plugin",
					     "load_nvidia_dynamic_lib",
					     NULL };
	if (package->loaders_known)
		return &package->loaders;
	package->loaders_known = true;
	vec_each (module, &package->sources) {
		AUTO(arena) struct arena scratch = ARENA_INIT;
		const char *text = environment_read(inventory->environment, &scratch, (*module)->path);
		if (text && str_contains_any(text, calls))
			strlist_add(inventory->arena, &package->loaders, with_its_settings(inventory, *module, text));
	}
	return &package->loaders;
}

bool package_loads_libraries(struct inventory *inventory, struct package *package)
{
	return loaders_of(inventory, package)->len > 0;
}

/* Through packages with no files of their own too, such as cuda-toolkit. */
static void add_requirements(struct inventory *inventory, struct package *package)
{
	struct strlist names = STRLIST(inventory->arena, package->owner->name);
	for (size_t i = 0; i < names.len; i++) {
		const struct distribution *distribution =
			environment_distribution(inventory->environment, names.items[i]);
		if (!distribution)
			continue;
		struct package *required = map_get(&inventory->packages, distribution->name);
		if (required && required != package)
			vec_push(inventory->arena, &package->requirements, required);
		/* Extras count for the package itself and for bare lists of requirements. Others' would reach
		 * everything. */
		bool extras = i == 0 || !required;
		struct declarations declared = environment_requirements(inventory->environment, distribution);
		vec_each (declaration, &declared)
			if (extras || !declaration->extra)
				strlist_add_once(inventory->arena, &names, declaration->name);
	}
}

const struct packages *package_requirements(struct inventory *inventory, struct package *package)
{
	if (!package->requirements_known && package->owner)
		add_requirements(inventory, package);
	package->requirements_known = true;
	return &package->requirements;
}

bool package_declares(const struct inventory *inventory, const struct package *package, const char *other)
{
	struct declarations declared = environment_requirements(inventory->environment, package->owner);
	vec_each (declaration, &declared)
		if (!declaration->extra && str_is(declaration->name, other))
			return true;
	return false;
}

/* Python runs the `import` lines of .pth files before any program. */
static bool runs_at_startup(struct inventory *inventory, struct package *package)
{
	if (package->startup_known || !package->owner)
		return package->runs_at_startup;
	package->startup_known = true;
	vec_each (file, &package->owner->files) {
		AUTO(arena) struct arena scratch = ARENA_INIT;
		if (!str_ends(*file, ".pth") || !str_is(path_dir(&scratch, *file), package->owner->site))
			continue;
		const char *text = environment_read(inventory->environment, &scratch, *file);
		package->runs_at_startup |= str_starts(text, "import ") || (text && strstr(text, "\nimport "));
	}
	return package->runs_at_startup;
}

static bool is_related(const struct helper *helper, const struct package *other)
{
	return other == helper->package || packages_have(&helper->plan->hosts, other) ||
	       packages_have(&helper->plan->reached, other) ||
	       packages_have(package_requirements(helper->inventory, helper->package), other);
}

/* Whether some module of `package` that holds `word` names this library, or goes through whole folders. */
static bool opens(struct inventory *inventory, struct package *package, const struct object *library, const char *word)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span name = span_of(library_stem(&scratch, object_name(library)));
	span_eat(&name, "lib");
	const char *const signs[] = { name.data, "glob(", "listdir(", "iterdir(", "pathfinder", NULL };
	vec_each (text, loaders_of(inventory, package))
		if (strstr(*text, word) && str_contains_any(*text, signs))
			return true;
	return false;
}

/* Whether it is a dependency of something that its package loads in a way that we did not follow. */
static bool comes_with_its_package(struct inventory *inventory, struct package *owner, const struct object *library)
{
	if (!owner->described && library_is_of_framework(object_name(library)))
		return true;
	vec_each (object, &owner->objects)
		if (strlist_has(&(*object)->elf.needed, object_name(library)) &&
		    ((*object)->module || (!owner->described && opens(inventory, owner, *object, ""))))
			return true;
	return false;
}

static bool is_preloaded(const struct helper *helper, const struct object *library)
{
	struct package *owner = inventory_package_of(helper->inventory, library);
	bool imported = packages_have(&helper->plan->hosts, owner) || packages_have(&helper->plan->reached, owner);
	if (owner != helper->package && imported && comes_with_its_package(helper->inventory, owner, library))
		return true;
	if (opens(helper->inventory, helper->package, library, object_name(library)))
		return true;
	if (runs_at_startup(helper->inventory, owner) && opens(helper->inventory, owner, library, object_name(library)))
		return true;
	if (owner == helper->package && helper->on_demand && package_loads_libraries(helper->inventory, owner))
		return true;
	return is_related(helper, owner) && (opens(helper->inventory, helper->package, library, "") ||
					     (!owner->described && opens(helper->inventory, owner, library, "")));
}

static struct object *supply_library(void *context, const char *soname)
{
	const struct helper *helper = context;
	struct objects copies = inventory_copies(helper->inventory, soname);
	struct object *supplied = NULL;
	vec_each (copy, &copies) {
		bool own = inventory_package_of(helper->inventory, *copy) == helper->package;
		if (!(*copy)->damage && (!supplied || own) && (helper->plugin || is_preloaded(helper, *copy)))
			supplied = *copy;
	}
	return supplied;
}

/* Where we saw which of its libraries a package makes global, the others need signs of their own. */
static bool makes_global(const struct helper *helper, struct package *owner, const struct object *library)
{
	vec_each (step, &helper->plan->steps)
		if (step->global && inventory_package_of(helper->inventory, step->object) == owner)
			return opens(helper->inventory, owner, library, "RTLD_GLOBAL");
	vec_each (text, loaders_of(helper->inventory, owner))
		if (strstr(*text, "RTLD_GLOBAL"))
			return true;
	return false;
}

static bool is_made_global(const struct helper *helper, const struct object *library)
{
	struct package *owner = inventory_package_of(helper->inventory, library);
	if (helper->plugin && owner == helper->package)
		return true;
	if (!owner->described && (helper->plugin || is_related(helper, owner)) && makes_global(helper, owner, library))
		return true;
	return !helper->package->described && is_related(helper, owner) &&
	       opens(helper->inventory, helper->package, library, "RTLD_GLOBAL");
}

static bool supply_symbol(void *context, const struct elf_query *query)
{
	const struct helper *helper = context;
	if (helper->assume_python && symbol_is_pythons(query->name))
		return true;
	vec_each (object, &helper->inventory->objects)
		if (elf_satisfies(&(*object)->elf, query) && is_made_global(helper, *object))
			return true;
	return false;
}

struct assistance assistance_of(struct helper *helper)
{
	return (struct assistance){ supply_library, supply_symbol, helper };
}
