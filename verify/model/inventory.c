#include "verify/model/inventory.h"
#include "common/dotted.h"
#include "common/file.h"
#include "common/path.h"
#include "verify/loader/symbols.h"
#include <dirent.h>

enum { DEEPEST_FOLDER = 32, LONGEST_PLACEHOLDER = 1024 };
/* The order in which Python tries them. */
enum { RANK_FOLDER, RANK_EXTENSION, RANK_SOURCE, RANK_FOR_OTHER_PYTHON };

struct place {
	const char *root;   /* on sys.path */
	const char *dir;    /* at or below the root */
	const char *prefix; /* of its modules' names: "" or "torch.nn."; NULL where nothing can be imported */
	int depth;
};

bool packages_have(const struct packages *packages, const struct package *package)
{
	vec_each (member, packages)
		if (*member == package)
			return true;
	return false;
}

bool is_shared_object_name(const char *name)
{
	return str_ends(name, ".so") || dotted_valid(library_version(name));
}

struct package *inventory_package_of(const struct inventory *inventory, const struct object *object)
{
	return map_get(&inventory->files, object->path);
}

struct objects inventory_copies(const struct inventory *inventory, const char *name)
{
	const struct objects *copies = map_get(&inventory->libraries, name);
	return copies ? *copies : (struct objects){ 0 };
}

static struct package *package_for(struct inventory *inventory, const char *root, const char *path)
{
	const struct distribution *owner = environment_owner(inventory->environment, path);
	struct span name = span_of(owner ? owner->name : path + strlen(root) + strlen("/"));
	if (!owner)
		name.len = strcspn(name.data, "/.");
	struct package *package = map_get_span(&inventory->packages, name);
	if (!package) {
		package = arena_new(inventory->arena, struct package);
		package->name = arena_span(inventory->arena, name);
		map_put(inventory->arena, &inventory->packages, package->name, package);
	}
	package->owner = package->owner ?: owner;
	return package;
}

static struct module *add_module(struct inventory *inventory, struct module module)
{
	const struct module *earlier = map_get(&inventory->modules, module.name);
	if (earlier && (earlier->root != module.root || earlier->rank <= module.rank))
		return NULL;
	struct module *added = arena_new(inventory->arena, struct module);
	*added = module;
	map_put(inventory->arena, &inventory->modules, added->name, added);
	return added;
}

static void add_source(struct inventory *inventory, const struct place *place, const char *file)
{
	struct arena *arena = inventory->arena;
	const char *path = path_join(arena, place->dir, file);
	bool is_folder = str_is(file, "__init__.py") && *place->prefix;
	const char *name =
		is_folder ? arena_span(arena, (struct span){ place->prefix, strlen(place->prefix) - 1 })
			  : arena_printf(arena, "%s%.*s", place->prefix, (int)(strlen(file) - strlen(".py")), file);
	struct module *module =
		add_module(inventory, (struct module){ .name = name,
						       .path = path,
						       .package = package_for(inventory, place->root, path),
						       .rank = is_folder ? RANK_FOLDER : RANK_SOURCE,
						       .root = place->root,
						       .is_folder = is_folder });
	if (module)
		vec_push(arena, &module->package->sources, module);
}

/* `suffix` is what follows the module's name: ".cpython-311-x86_64-linux-gnu.so". */
static bool suffix_suits(const struct environment *environment, const char *suffix)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *version = environment->python_version;
	if (!version || str_is(suffix, ".so"))
		return true;
	if (str_starts(suffix, ".abi3"))
		return !environment->free_threaded || str_starts(suffix, ".abi3t");
	const char *tag = arena_printf(&scratch, ".cpython-%d%d%s", dotted_part(version, 0), dotted_part(version, 1),
				       environment->free_threaded ? "t" : "");
	return str_starts(suffix, tag) && strchr("-m.", suffix[strlen(tag)]);
}

static bool is_extension(const struct object *object, const char *name, const char *suffix)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	bool tagged = str_starts(suffix, ".cpython-") || str_starts(suffix, ".abi3") || str_starts(suffix, ".pypy");
	if (!str_ends(suffix, ".so") || (!tagged && !str_is(suffix, ".so")))
		return false;
	if (object->damage) /* only its name is left to tell */
		return tagged || !str_starts(name, "lib");
	return elf_find_export(&object->elf, arena_printf(&scratch, "PyInit_%s", name), NULL) ||
	       elf_find_export(&object->elf, arena_printf(&scratch, "PyModExport_%s", name), NULL);
}

static void add_if_extension(struct inventory *inventory, const struct place *place, const char *file,
			     struct object *object)
{
	struct arena *arena = inventory->arena;
	const char *suffix = strchr(file, '.');
	const char *last = arena_span(arena, (struct span){ file, suffix - file });
	if (!place->prefix || !is_extension(object, last, suffix))
		return;
	bool suits = suffix_suits(inventory->environment, suffix);
	struct module module = { .name = arena_printf(arena, "%s%s", place->prefix, last),
				 .path = object->path,
				 .package = inventory_package_of(inventory, object),
				 .object = object,
				 .rank = suits ? RANK_EXTENSION : RANK_FOR_OTHER_PYTHON,
				 .root = place->root };
	module.package->has_extensions = true;
	if (!suits)
		object->other_python = arena_span(arena, (struct span){ suffix + 1, strlen(suffix) - strlen("..so") });
	add_module(inventory, module);
}

static void add_copy(struct inventory *inventory, const char *name, struct object *object)
{
	struct objects *copies = map_get(&inventory->libraries, name);
	if (!copies) {
		copies = arena_new(inventory->arena, struct objects);
		map_put(inventory->arena, &inventory->libraries, name, copies);
	}
	if (!objects_have(copies, object))
		vec_push(inventory->arena, copies, object);
}

/* A linker script, or a symlink that a zip file turned into its text. */
static bool is_placeholder(const struct object *object)
{
	return !elf_has_magic(object->bytes) && object->bytes.len <= LONGEST_PLACEHOLDER &&
	       (span_find(object->bytes, ".so") || span_find(object->bytes, "INPUT"));
}

/* NULL unless the file is new to the inventory. */
static struct object *add_object(struct inventory *inventory, const char *root, const char *path)
{
	struct object *object = object_open(inventory->store, path);
	if (!object || is_placeholder(object) || str_ends(path_dir(inventory->arena, path), "/stubs"))
		return NULL;
	add_copy(inventory, path_base(path), object);
	add_copy(inventory, object_name(object), object);
	if (map_has(&inventory->files, object->path))
		return NULL;
	struct package *package = package_for(inventory, root, path);
	map_put(inventory->arena, &inventory->files, object->path, package);
	vec_push(inventory->arena, &package->objects, object);
	vec_push(inventory->arena, &inventory->objects, object);
	return object;
}

static void walk(struct inventory *inventory, const struct place *place);

static void visit_folder(struct inventory *inventory, const struct place *place, const char *name)
{
	struct arena *arena = inventory->arena;
	const struct environment *environment = inventory->environment;
	struct place inner = { place->root, path_join(arena, place->dir, name), NULL, place->depth + 1 };
	if (place->depth == DEEPEST_FOLDER || str_is(name, "__pycache__") ||
	    strlist_has(&environment->python_path, inner.dir))
		return;
	/* An editable install puts a whole project on the path, with its data and build folders. */
	bool installed = environment->prefix && path_is_under(place->root, environment->prefix);
	if (!place->depth && !installed && !str_ends(place->root, "-packages") && !str_ends(name, ".libs") &&
	    !environment_file(environment, path_join(arena, inner.dir, "__init__.py")))
		return;
	if (place->prefix && !strpbrk(name, ".- "))
		inner.prefix = arena_printf(arena, "%s%s.", place->prefix, name);
	walk(inventory, &inner);
}

static void visit_file(struct inventory *inventory, const struct place *place, const char *name)
{
	if (place->prefix && str_ends(name, ".py")) {
		add_source(inventory, place, name);
	} else if (is_shared_object_name(name)) {
		struct object *object =
			add_object(inventory, place->root, path_join(inventory->arena, place->dir, name));
		if (object)
			add_if_extension(inventory, place, name, object);
	}
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

/* A link to a folder is followed only where a package is linked into a site, so there can be no loop. */
static bool is_folder(const struct inventory *inventory, const struct place *place, const struct dirent *entry)
{
	if (entry->d_type != DT_UNKNOWN && (entry->d_type != DT_LNK || place->depth))
		return entry->d_type == DT_DIR;
	const char *host =
		environment_file(inventory->environment, path_join(inventory->arena, place->dir, entry->d_name));
	return host && dir_exists(host);
}

static void walk(struct inventory *inventory, const struct place *place)
{
	AUTO(heap) struct dirent **entries = NULL;
	const char *host = environment_file(inventory->environment, place->dir);
	int count = host ? scandir(host, &entries, NULL, compare_names) : 0;
	for (int i = 0; i < count; i++) {
		AUTO(heap) struct dirent *entry = entries[i];
		if (str_is(entry->d_name, ".") || str_is(entry->d_name, ".."))
			continue;
		if (is_folder(inventory, place, entry))
			visit_folder(inventory, place, entry->d_name);
		else
			visit_file(inventory, place, entry->d_name);
	}
}

void inventory_take(struct inventory *out, struct object_store *store)
{
	const struct environment *environment = store->environment;
	*out = (struct inventory){ .arena = store->arena, .environment = environment, .store = store };
	vec_each (root, &environment->python_path)
		walk(out, &(struct place){ .root = *root, .dir = *root, .prefix = "" });
	/* A wheel's data files go outside the site, as MKL's libraries do. */
	vec_each (distribution, &environment->distributions)
		vec_each (file, &distribution->files)
			if (!path_is_under(*file, distribution->site) && is_shared_object_name(path_base(*file)))
				add_object(out, distribution->site, *file);
	vec_each (entry, &out->modules) {
		struct module *module = entry->value;
		if (module->object && !module->object->other_python)
			module->object->module = module->name;
	}
}
