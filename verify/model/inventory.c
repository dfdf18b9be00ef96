#include "verify/model/inventory.h"
#include "common/dotted.h"
#include "common/file.h"
#include "common/path.h"
#include "verify/loader/symbols.h"
#include "verify/model/knowledge.h"
#include <dirent.h>

enum { MAX_FOLDER_DEPTH = 32, MAX_APPLICATION_FILES = 100000, MAX_PLACEHOLDER_LENGTH = 1024 };
/* The order in which Python tries them. */
enum { RANK_FOLDER, RANK_EXTENSION, RANK_SOURCE, RANK_UNUSABLE };

struct place {
	const char *root;   /* on sys.path */
	const char *dir;    /* at or below the root */
	const char *prefix; /* of its modules' names: "" or "torch.nn."; NULL where nothing can be imported */
	int depth;
	bool application;
	const char *host; /* `dir` on this host */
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

static bool has_python_tag(const char *name)
{
	return str_ends(name, ".so") && (strstr(name, ".cpython-") || strstr(name, ".abi3") || strstr(name, ".pypy"));
}

bool is_extension_name(const char *name)
{
	return has_python_tag(name) || (name[0] == '_' && str_ends(name, ".so"));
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

static struct package *package_for(struct inventory *inventory, const struct place *place, const char *path)
{
	const struct distribution *owner = environment_owner(inventory->environment, path);
	struct span name = span_of(owner ? owner->name : place->root);
	if (!owner && !place->application) {
		name.data = path + strlen(place->root) + strlen("/");
		name.len = strcspn(name.data, "/.");
	}
	struct package *package = map_get_span(&inventory->packages, name);
	if (!package) {
		package = arena_new(inventory->arena, struct package);
		package->name = arena_span(inventory->arena, name);
		map_put(inventory->arena, &inventory->packages, package->name, package);
	}
	if (owner && !package->owner)
		vec_reserve(inventory->arena, &package->modules, owner->files.len);
	package->owner = package->owner ?: owner;
	package->application = place->application;
	return package;
}

static void add_module(struct inventory *inventory, struct module module)
{
	const struct module *earlier = map_get(&inventory->modules, module.name);
	if (earlier && (earlier->root != module.root || earlier->rank <= module.rank))
		return;
	struct module *added = arena_new(inventory->arena, struct module);
	*added = module;
	map_put(inventory->arena, &inventory->modules, added->name, added);
	vec_push(inventory->arena, &added->package->modules, added);
}

static void add_source(struct inventory *inventory, const struct place *place, const char *file)
{
	struct arena *arena = inventory->arena;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = path_join(&scratch, place->dir, file);
	path = map_key(&inventory->environment->owners, path) ?: arena_str(arena, path);
	bool is_folder = str_is(file, "__init__.py") && *place->prefix;
	const char *name =
		is_folder ? arena_span(arena, (struct span){ place->prefix, strlen(place->prefix) - 1 })
			  : arena_printf(arena, "%s%.*s", place->prefix, (int)(strlen(file) - strlen(".py")), file);
	add_module(inventory, (struct module){ .name = name,
					       .path = path,
					       .package = package_for(inventory, place, path),
					       .rank = is_folder ? RANK_FOLDER : RANK_SOURCE,
					       .root = place->root,
					       .is_folder = is_folder });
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

/* With anything more in its name, such as ".cu12", the package's own code picks the file. */
static bool is_module_suffix(const char *suffix)
{
	return str_is(suffix, ".so") || (has_python_tag(suffix) && str_is(strchr(suffix + 1, '.'), ".so"));
}

static bool has_init_function(const struct object *object, const char *name)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	if (object->damage) /* only its name is left to tell */
		return has_python_tag(path_base(object->path)) || !str_starts(name, "lib");
	return elf_find_export(&object->elf, arena_printf(&scratch, "PyInit_%s", name), NULL) ||
	       elf_find_export(&object->elf, arena_printf(&scratch, "PyModExport_%s", name), NULL);
}

static void add_if_extension(struct inventory *inventory, const struct place *place, const char *file,
			     struct object *object)
{
	struct arena *arena = inventory->arena;
	const char *suffix = strchr(file, '.');
	const char *last = arena_span(arena, (struct span){ file, suffix - file });
	bool importable = has_init_function(object, last);
	if (!place->prefix || !is_module_suffix(suffix) || !(importable || is_extension_name(file)))
		return;
	bool suits = suffix_suits(inventory->environment, suffix);
	struct module module = { .name = arena_printf(arena, "%s%s", place->prefix, last),
				 .path = object->path,
				 .package = inventory_package_of(inventory, object),
				 .object = object,
				 .importable = importable,
				 .rank = suits && importable && !object->gone ? RANK_EXTENSION : RANK_UNUSABLE,
				 .root = place->root };
	module.package->has_extensions |= importable;
	if (importable && !suits)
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
	struct span text = span_trim(object->bytes);
	if (elf_has_magic(text) || text.len > MAX_PLACEHOLDER_LENGTH || has_python_tag(path_base(object->path)))
		return false;
	return span_find(text, "INPUT") || span_find(text, "GROUP") ||
	       (span_find(text, ".so") && !span_find(text, " "));
}

static void register_object(struct inventory *inventory, const struct place *place, const char *path,
			    struct object *object)
{
	struct package *package = package_for(inventory, place, path);
	map_put(inventory->arena, &inventory->files, object->path, package);
	vec_push(inventory->arena, &package->objects, object);
	package->described |= knowledge_names_file(package->name, "imports", path);
}

/* NULL unless the file is new to the inventory. */
static struct object *add_object(struct inventory *inventory, const struct place *place, const char *path)
{
	struct object *object = object_open(inventory->store, path);
	if (!object || is_placeholder(object) || str_ends(path_dir(inventory->arena, path), "/stubs"))
		return NULL;
	add_copy(inventory, path_base(path), object);
	add_copy(inventory, object_name(object), object);
	if (map_has(&inventory->files, object->path))
		return NULL;
	register_object(inventory, place, path, object);
	vec_push(inventory->arena, &inventory->objects, object);
	return object;
}

/* Kept so that the import of a file that is not there is seen to fail. */
static void add_gone_file(struct inventory *inventory, const struct place *place, const char *path)
{
	struct object *object = arena_new(inventory->arena, struct object);
	*object = (struct object){ .path = path,
				   .owner = environment_owner(inventory->environment, path),
				   .damage = "it is gone",
				   .gone = true,
				   .need = NEED_UNUSED };
	register_object(inventory, place, path, object);
	add_if_extension(inventory, place, path_base(path), object);
}

/* A link named as a library is left alone: it may lead to the driver, which only a GPU host brings. */
static bool is_dangling_module(const struct inventory *inventory, const struct place *place, const char *path)
{
	const char *name = path_base(path);
	return place->prefix && str_ends(name, ".so") && (has_python_tag(name) || !str_starts(name, "lib")) &&
	       !environment_file(inventory->environment, path);
}

static void walk(struct inventory *inventory, const struct place *place);

static bool holds(const struct inventory *inventory, const char *dir, const char *name)
{
	return environment_file(inventory->environment, path_join(inventory->arena, dir, name)) != NULL;
}

static bool is_worth_walking(const struct inventory *inventory, const struct place *inner)
{
	const struct environment *environment = inventory->environment;
	const char *name = path_base(inner->dir);
	if (inner->depth > MAX_FOLDER_DEPTH || str_is(name, "__pycache__") ||
	    strlist_has(&environment->python_path, inner->dir))
		return false;
	if (inner->application)
		return name[0] != '.' && !holds(inventory, inner->dir, "bin/python3");
	/* An editable install puts a whole project on the path, with its data and build folders. */
	return inner->depth > 1 || strlist_has(&environment->sites, inner->root) ||
	       (environment->prefix && path_is_under(inner->root, environment->prefix)) ||
	       holds(inventory, inner->dir, "__init__.py");
}

static void visit_folder(struct inventory *inventory, const struct place *place, const struct dirent *entry)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *name = entry->d_name;
	struct place inner = { place->root, path_join(&scratch, place->dir, name), NULL, place->depth + 1,
			       place->application };
	if (place->prefix && !strpbrk(name, ".- "))
		inner.prefix = arena_printf(&scratch, "%s%s.", place->prefix, name);
	if (!is_worth_walking(inventory, &inner))
		return;
	/* Resolving a path takes a system call for each of its names. */
	inner.host = entry->d_type == DT_DIR ? path_join(&scratch, place->host, name)
					     : environment_file(inventory->environment, inner.dir);
	walk(inventory, &inner);
}

static bool is_dynamic_program(struct inventory *inventory, const char *path)
{
	const char *host = environment_file(inventory->environment, path);
	const struct object *object = host && access(host, X_OK) == 0 ? object_open(inventory->store, path) : NULL;
	return object && object->elf.program && object->elf.interpreter;
}

static void visit_file(struct inventory *inventory, const struct place *place, const char *name)
{
	if (place->prefix && str_ends(name, ".py")) {
		add_source(inventory, place, name);
	} else if (is_shared_object_name(name)) {
		const char *path = path_join(inventory->arena, place->dir, name);
		struct object *object = add_object(inventory, place, path);
		if (object)
			add_if_extension(inventory, place, name, object);
		else if (is_dangling_module(inventory, place, path))
			add_gone_file(inventory, place, path);
	} else if (place->application && !strchr(name, '.')) {
		const char *path = path_join(inventory->arena, place->dir, name);
		if (is_dynamic_program(inventory, path))
			add_object(inventory, place, path);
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
	int count = place->host ? scandir(place->host, &entries, NULL, compare_names) : 0;
	for (int i = 0; i < count; i++) {
		AUTO(heap) struct dirent *entry = entries[i];
		if (str_is(entry->d_name, ".") || str_is(entry->d_name, "..") ||
		    (place->application && ++inventory->application_files > MAX_APPLICATION_FILES))
			continue;
		if (is_folder(inventory, place, entry))
			visit_folder(inventory, place, entry);
		else
			visit_file(inventory, place, entry->d_name);
	}
}

/* What an image's author put beside the system: /app, /workspace. Not on a live machine, whose mounts may be anything.
 */
static void walk_applications(struct inventory *inventory)
{
	const struct environment *environment = inventory->environment;
	struct arena *arena = inventory->arena;
	if (environment->on_host)
		return;
	struct strlist system = strlist_split(arena,
					      "bin boot dev etc gnu home lib lib32 lib64 libx32 media mnt nix opt proc "
					      "root run sbin snap sys tmp usr var",
					      " ");
	struct strlist names = environment_list(environment, arena, "/");
	vec_each (name, &names) {
		const char *dir = path_join(arena, "/", *name);
		struct place place = { .root = dir,
				       .dir = dir,
				       .prefix = "",
				       .application = true,
				       .host = environment_file(environment, dir) };
		if (!strlist_has(&system, *name) && is_worth_walking(inventory, &place))
			walk(inventory, &place);
	}
}

static void add_deleted_file(struct inventory *inventory, const struct distribution *owner, const char *path)
{
	struct arena *arena = inventory->arena;
	char *prefix =
		arena_span(arena, (struct span){ path, path_base(path) - path }) + strlen(owner->site) + strlen("/");
	for (char *slash; (slash = strchr(prefix, '/'));)
		*slash = '.';
	add_gone_file(inventory, &(struct place){ .root = owner->site, .prefix = prefix }, path);
}

/* A wheel's data files go outside the site, as MKL's libraries do. */
static void add_listed_files(struct inventory *inventory, const struct distribution *distribution)
{
	vec_each (file, &distribution->files) {
		if (!is_shared_object_name(path_base(*file)))
			continue;
		if (!str_starts(*file, distribution->site) || (*file)[strlen(distribution->site)] != '/')
			add_object(inventory, &(struct place){ distribution->site }, *file);
		else if (!object_open(inventory->store, *file) && !map_has(&inventory->files, *file))
			add_deleted_file(inventory, distribution, *file);
	}
}

void inventory_take(struct inventory *out, struct object_store *store, const struct observation *observation)
{
	const struct environment *environment = store->environment;
	*out = (struct inventory){
		.arena = store->arena, .environment = environment, .store = store, .observation = observation
	};
	map_reserve(out->arena, &out->modules, environment->owners.len);
	vec_each (root, &environment->python_path)
		walk(out,
		     &(struct place){
			     .root = *root, .dir = *root, .prefix = "", .host = environment_file(environment, *root) });
	walk_applications(out);
	vec_each (distribution, &environment->distributions)
		add_listed_files(out, distribution);
	vec_each (entry, &out->modules) {
		struct module *module = entry->value;
		if (module->importable && !module->object->other_python && !module->object->gone)
			module->object->module = module->name;
	}
}
