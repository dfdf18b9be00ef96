/* Queries on a lock. Its file format is in format.c. */
#include "builder/lock/lock.h"

#include "common/file.h"
#include "common/path.h"

static int compare_text(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

struct numbered_package {
	struct locked_package package;
	size_t position;
};

static int compare_packages(const void *left, const void *right)
{
	const struct numbered_package *first = left, *second = right;
	const struct locked_package *a = &first->package, *b = &second->package;
	if (a->role != b->role)
		return (int)a->role - (int)b->role;
	if (a->kind != b->kind)
		return (int)a->kind - (int)b->kind;
	int order = 0;
	if (a->kind != KIND_IMAGE_LAYER && !(order = compare_text(a->name, b->name)))
		order = compare_text(a->file, b->file);
	return order ? order : (first->position > second->position) - (first->position < second->position);
}

void lock_sort(struct lock *lock)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	VEC(struct numbered_package) numbered = { 0 };
	vec_each (package, &lock->packages)
		vec_push(&scratch, &numbered, (struct numbered_package){ *package, numbered.len });
	vec_sort(&numbered, compare_packages);
	for (size_t i = 0; i < numbered.len; i++)
		lock->packages.items[i] = numbered.items[i].package;
}

struct lock lock_without_packages(const struct lock *lock)
{
	struct lock emptied = *lock;
	memset(&emptied.packages, 0, sizeof(emptied.packages));
	return emptied;
}

struct lock lock_merged(struct arena *arena, const struct lock *lock, const struct lock *part)
{
	struct lock merged = lock_without_packages(lock);
	merged.base = part->base ?: lock->base;
	merged.base_date = part->base_date ?: lock->base_date;
	merged.glibc = part->glibc ?: lock->glibc;
	merged.gcc = part->gcc ?: lock->gcc;
	merged.python = part->python ?: lock->python;
	merged.python_executable = part->python_executable ?: lock->python_executable;
	merged.framework = part->framework ?: lock->framework;
	merged.framework_version = part->framework_version ?: lock->framework_version;
	merged.cuda = part->cuda ?: lock->cuda;
	merged.toolkit = part->toolkit ?: lock->toolkit;
	merged.nccl = part->nccl ?: lock->nccl;
	merged.notes = (struct strlist){ 0 };
	strlist_extend(arena, &merged.notes, &lock->notes);
	strlist_extend(arena, &merged.notes, &part->notes);
	vec_reserve(arena, &merged.packages, lock->packages.len + part->packages.len);
	vec_each (package, &lock->packages)
		if (package->kind != KIND_SOURCE || !lock_find(part, KIND_SOURCE, package->name))
			vec_push(arena, &merged.packages, *package);
	vec_each (package, &part->packages)
		vec_push(arena, &merged.packages, *package);
	return merged;
}

bool lock_is_python_package(const struct locked_package *package)
{
	return package->role == ROLE_PACKAGE && (package->kind == KIND_WHEEL || package->kind == KIND_SOURCE);
}

const struct locked_package *lock_find(const struct lock *lock, enum package_kind kind, const char *name)
{
	vec_each (package, &lock->packages)
		if (package->kind == kind && package->role != ROLE_BUILD && str_is(package->name, name))
			return package;
	return NULL;
}

const char *lock_manifest_beside(struct arena *arena, const char *lock_path)
{
	static const char *const endings[] = { ".yaml", ".yml" };
	if (!str_ends(lock_path, ".lock"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		const char *path = arena_printf(arena, "%.*s%s", (int)(strlen(lock_path) - strlen(".lock")), lock_path,
						endings[i]);
		if (file_is_regular(path))
			return path;
	}
	return NULL;
}

static const char *describe_change(struct arena *arena, const char *key, const char *locked, const char *wanted)
{
	enum { MAX_QUOTED_LENGTH = 80 };
	if (span_of(locked).len + span_of(wanted).len > MAX_QUOTED_LENGTH)
		return arena_printf(arena, "'%s' has changed", key);
	return arena_printf(arena, "'%s' has changed from %s to %s", key, locked ? locked : "nothing",
			    wanted ? wanted : "nothing");
}

static const char *request_change(struct arena *arena, const struct pairs *locked, const struct pairs *wanted)
{
	vec_each (pair, wanted)
		if (!str_is(pair->value, pairs_get(locked, pair->key)))
			return describe_change(arena, pair->key, pairs_get(locked, pair->key), pair->value);
	/* The manifest in an image has no `sources`, and still fits the lock beside it. */
	vec_each (pair, locked)
		if (!pairs_get(wanted, pair->key) && !str_starts(pair->key, "sources."))
			return describe_change(arena, pair->key, pair->value, NULL);
	return NULL;
}

/* An absent input is not a change: the store may hold it, as after `envbuild fetch`. */
static bool local_input_changed(struct arena *arena, const struct locked_package *package, const char *dir)
{
	if (!str_is(package->source, "local") || !package->path)
		return false;
	const char *path = path_absolute(arena, dir, package->path), *sha256;
	struct error ignored = ERROR_INIT;
	return file_exists(path) &&
	       (lock_hash_local(&sha256, arena, path, &ignored) < 0 || !str_is(sha256, package->sha256));
}

const char *lock_stale_reason(struct arena *arena, const struct lock *lock, const struct manifest *manifest)
{
	struct pairs request = manifest_request(arena, manifest);
	const char *misfit = request_change(arena, &lock->request, &request);
	if (misfit)
		return misfit;
	vec_each (package, &lock->packages)
		if (local_input_changed(arena, package, manifest->dir))
			return arena_printf(arena, "the content of '%s' has changed", package->path);
	return NULL;
}
