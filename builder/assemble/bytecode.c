#include "builder/assemble/bytecode.h"
#include "builder/assemble/bytecode_compiler.h"
#include "builder/install/venv/venv.h"
#include "common/dotted.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/path.h"
#include <limits.h>

enum { OWN_LAYER_SIZE = 1 << 20 };

struct bytecode_unit {
	const struct part *origin; /* NULL for the steps */
	const char *name;
	struct bytecode_sources sources;
	struct bytecode_compiler *compiler;
	struct arena arena;
	struct unit unit;
};

/* PEP 3147 */
static const char *cached_path(struct arena *arena, const struct lock *lock, const struct node *source)
{
	const char *name = path_base(source->facts.path);
	return path_join(arena, source->parent->facts.path,
			 arena_printf(arena, "__pycache__/%.*s.cpython-%d%d.pyc", (int)(strlen(name) - strlen(".py")),
				      name, dotted_part(lock->python, 0), dotted_part(lock->python, 1)));
}

static bool has_room_for(const struct merged_tree *tree, const struct node *source, const char *cached)
{
	const struct node *folder = tree_child(tree, source->parent, span_of("__pycache__"));
	return (!folder || folder->facts.type == ENTRY_DIR) && strlen(path_base(cached)) <= NAME_MAX &&
	       strlen(cached) <= UNIT_MAX_PATH;
}

static void add_sources(struct bytecode_unit *compiled, const struct assembly *assembly, const struct part *part)
{
	struct arena *arena = assembly->arena;
	const struct lock *lock = assembly->lock;
	const char *prefix = path_dir(arena, path_dir(arena, lock->python_executable));
	const char *standard_library = path_join(arena, path_join(arena, prefix, "lib"), venv_python_name(arena, lock));
	vec_each (placed, &part->nodes) {
		const struct node *node = *placed;
		const char *path = node->facts.path;
		if (!str_ends(path, ".py") || !node_is_shipped(node))
			continue;
		const struct node *content =
			node->facts.type == ENTRY_SYMLINK ? tree_find(assembly->tree, path, true) : node;
		const char *cached = cached_path(arena, lock, node);
		if (!content || !node_file(content) || !has_room_for(assembly->tree, node, cached))
			continue;
		/* The base may hold another Python, whose modules ours never imports. */
		bool wanted = !node->facts.package || path_is_under(path, assembly->site_packages) ||
			      path_is_under(path, standard_library);
		const struct node *earlier = compiled->origin ? NULL : tree_find(assembly->tree, cached, false);
		/* A step has replaced a source that had bytecode, unless it wrote that too, as pip does. */
		if (earlier ? earlier->unit != node->unit : wanted)
			vec_push(arena, &compiled->sources, (struct bytecode_source){ node, content, cached });
	}
}

static int obtain_one(void *context, size_t index, struct error *err)
{
	struct bytecode_unit *compiled = (struct bytecode_unit *)context + index;
	return bytecode_compiler_obtain(&compiled->unit, &compiled->arena, compiled->compiler, compiled->name,
					&compiled->sources, err);
}

static int obtain_all(struct bytecode_units *units, struct bytecode_compiler *compiler, struct error *err)
{
	const struct assembly *assembly = compiler->assembly;
	if (dotted_compare(assembly->lock->python, "3.7") < 0) {
		compiler->cannot_run = true;
		return error_set(err, ERR_INPUT,
				 "`bytecode` needs Python 3.7: older bytecode depends on its source's time");
	}
	if (!tree_find(assembly->tree, assembly->lock->python_executable, true)) {
		compiler->cannot_run = true;
		return error_set(err, ERR_INPUT, "the image has no '%s'", assembly->lock->python_executable);
	}
	/* Even if the cache has it all, since the image must not depend on the cache. */
	if (assembly->builder->manifest->bytecode == BYTECODE_AUTO && bytecode_compiler_check(compiler, err) < 0)
		return -1;
	vec_each (compiled, units)
		compiled->compiler = compiler;
	int result = parallel_for(units->len, assembly->builder->jobs, obtain_one, units->items, err);
	vec_each (compiled, units)
		arena_adopt(assembly->arena, &compiled->arena);
	return result;
}

/* Leaves `units` empty where `auto` does without them. */
static int obtain_or_skip(struct bytecode_units *units, const struct assembly *assembly, const char *subject,
			  struct error *err)
{
	AUTO(bytecode_compiler) struct bytecode_compiler compiler = BYTECODE_COMPILER_INIT(assembly);
	if (obtain_all(units, &compiler, err) == 0)
		return 0;
	if (compiler.cannot_run && assembly->builder->manifest->bytecode == BYTECODE_AUTO && !*assembly->edited) {
		log_warning("%s no bytecode, so imports are slower in every new container: %s", subject, err->message);
		*err = ERROR_INIT;
		units->len = 0;
		return 0;
	}
	if (compiler.cannot_run) {
		const char *remedy = arena_str(assembly->arena, err->hint);
		error_hint(err, "%s%s`bytecode: auto` builds without it where it cannot be made", remedy,
			   *remedy ? "; or " : "");
	}
	return error_wrap(err, "making the bytecode that the manifest asks for");
}

/* The order only has to be the same in every build: units that share a path hold the same bytes for it. */
static int most_sources_first(const void *a, const void *b)
{
	const struct bytecode_unit *left = a, *right = b;
	return left->sources.len != right->sources.len ? (left->sources.len < right->sources.len ? 1 : -1)
						       : strcmp(left->origin->unit->key, right->origin->unit->key);
}

/* Dockerfiles often set these, and Python then looks for other files than ours. */
static void warn_if_passed_over(const struct pairs *env)
{
	const char *level = str_unless_empty(pairs_get(env, "PYTHONOPTIMIZE"));
	const char *variable = str_unless_empty(pairs_get(env, "PYTHONPYCACHEPREFIX")) ? "PYTHONPYCACHEPREFIX" : NULL;
	if (level && !str_is(level, "0"))
		variable = "PYTHONOPTIMIZE";
	if (variable)
		log_warning("Python will not use the bytecode, since the image sets %s; make that empty in `env`, or "
			    "set `bytecode: false`",
			    variable);
}

int bytecode_obtain(struct bytecode_units *out, struct assembly *assembly, struct error *err)
{
	*out = (struct bytecode_units){ 0 };
	if (!assembly->bytecode || !assembly->lock->python)
		return 0;
	vec_each (part, &assembly->tree->parts) {
		struct bytecode_unit compiled = { *part, arena_printf(assembly->arena, "bytecode of %s",
								      (*part)->unit->name) };
		add_sources(&compiled, assembly, *part);
		if (compiled.sources.len)
			vec_push(assembly->arena, out, compiled);
	}
	vec_sort(out, most_sources_first);
	if (obtain_or_skip(out, assembly, "the image gets", err) < 0)
		return -1;
	assembly->bytecode = out->len > 0;
	if (assembly->bytecode)
		warn_if_passed_over(&assembly->config.env);
	return 0;
}

/* As if their owner's Python had written them: else that user could no longer remove the source's folder. */
static void take_owners(const struct bytecode_unit *compiled, struct merged_tree *tree)
{
	vec_each (source, &compiled->sources) {
		struct node *node = map_get(&tree->paths, source->cached_path);
		if (!node || node->unit != &compiled->unit)
			continue;
		node->uid = source->content->uid;
		node->gid = source->content->gid;
		struct node *folder = node->parent;
		if (!folder->implied)
			continue;
		folder->uid = folder->parent->uid;
		folder->gid = folder->parent->gid;
		folder->facts.mode = folder->parent->facts.mode;
	}
}

/* An owner may not have a number until a step has made the account. */
static void follow_later_owners(struct assembly *assembly)
{
	struct arena *arena = assembly->arena;
	vec_each (owned, &assembly->owned) {
		struct map added = { 0 };
		vec_each (path, &owned->paths) {
			const struct node *node = tree_find(assembly->tree, *path, false);
			if (node && node->facts.type == ENTRY_DIR)
				node = tree_child(assembly->tree, node, span_of("__pycache__"));
			else if (node && str_ends(*path, ".py"))
				node = tree_find(assembly->tree, cached_path(arena, assembly->lock, node), false);
			else
				continue;
			if (node && (node->implied || node_file(node)))
				map_put(arena, &added, node->facts.path, NULL);
		}
		vec_each (path, &added)
			strlist_add(arena, &owned->paths, path->key);
	}
}

static int merge(struct part **out, const struct bytecode_unit *compiled, struct merged_tree *tree, struct error *err)
{
	if (tree_merge(out, tree, &compiled->unit, err) < 0)
		return -1;
	take_owners(compiled, tree);
	return 0;
}

static struct planned_layer *layer_of(const struct layer_plan *plan, const struct part *part)
{
	vec_each (layer, plan)
		vec_each (member, &layer->parts)
			if (*member == part)
				return layer;
	BUG("a part is in no layer");
}

/* Above the packages, and below `files`, which change more often. */
static void insert_layers(struct layer_plan *plan, struct arena *arena, const struct layer_plan *added)
{
	struct layer_plan whole = { 0 };
	const struct planned_layer *layer = plan->items, *end = layer + plan->len;
	for (; layer < end && layer->parts.items[0]->unit && layer->parts.items[0]->unit->package; layer++)
		vec_push(arena, &whole, *layer);
	vec_each (more, added)
		vec_push(arena, &whole, *more);
	for (; layer < end; layer++)
		vec_push(arena, &whole, *layer);
	*plan = whole;
}

/* A small package's bytecode joins its layer. A large one's stays apart, so that its layer can be written early and is
 * the same for every interpreter; and a base image's layer cannot be added to. */
int bytecode_place(const struct bytecode_units *units, struct assembly *assembly, struct layer_plan *plan,
		   size_t layers_above, struct error *err)
{
	struct arena *arena = assembly->arena;
	struct layer_plan added = { 0 };
	struct planned_layer shared = { 0 };
	vec_each (compiled, units) {
		struct part *part;
		if (!compiled->unit.entries.len)
			continue;
		if (merge(&part, compiled, assembly->tree, err) < 0)
			return -1;
		const struct unit *origin = compiled->origin->unit;
		struct planned_layer *layer = layer_of(plan, compiled->origin);
		if (layer->reused || (origin->package && origin->size >= LARGE_PACKAGE_SIZE)) {
			bool own = compiled->unit.size >= OWN_LAYER_SIZE &&
				   plan->len + layers_above + added.len + 1 < MAX_LAYERS;
			layer = own ? vec_push(arena, &added, (struct planned_layer){ 0 }) : &shared;
		}
		layer_plan_add_part(arena, layer, part);
	}
	if (shared.parts.len)
		vec_push(arena, &added, shared);
	insert_layers(plan, arena, &added);
	if (units->len && assembly->steps_pending)
		follow_later_owners(assembly);
	return 0;
}

int bytecode_add_for_steps(struct assembly *assembly, size_t first_part, struct error *err)
{
	struct merged_tree *tree = assembly->tree;
	const struct lock *lock = assembly->lock;
	if (!assembly->bytecode || !lock->python || !tree_find(tree, lock->python_executable, true))
		return 0;
	struct bytecode_units units = { 0 };
	struct bytecode_unit *compiled =
		vec_push(assembly->arena, &units, (struct bytecode_unit){ .name = "bytecode of the steps" });
	for (size_t i = first_part; i < tree->parts.len; i++)
		add_sources(compiled, assembly, tree->parts.items[i]);
	if (!compiled->sources.len)
		return 0;
	struct part *part;
	if (obtain_or_skip(&units, assembly, "what the steps wrote gets", err) < 0)
		return -1;
	return units.len && compiled->unit.entries.len ? merge(&part, compiled, tree, err) : 0;
}
