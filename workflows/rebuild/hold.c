#include "workflows/rebuild/hold.h"
#include "common/log.h"
#include "common/path.h"
#include "common/python/version.h"

enum { MAX_SUSPECTS_ALONE = 3 };

enum hold_result { HOLD_ERROR = -1, HOLD_PASSED, HOLD_FAILED };

struct holder {
	struct arena *arena;
	const struct hold_request *request;
	struct map results; /* by the pins */
	struct error err;
};

static bool is_conda(const struct change *change)
{
	return change->new_package->kind == KIND_CONDA;
}

static struct changes new_releases(struct arena *arena, const struct changes *changes)
{
	struct changes found = { 0 };
	vec_each (change, changes) {
		const struct locked_package *package = change->new_package;
		if (package && str_is(change->verb, "upgraded") && package->role == ROLE_PACKAGE &&
		    (lock_is_python_package(package) || is_conda(change)))
			vec_push(arena, &found, *change);
	}
	return found;
}

/* The releases between the last good one and the bad one were never built, so they are held back too. */
static const char *pin_of(struct arena *arena, const struct change *change)
{
	const char *version = change->old_package->version;
	return arena_printf(arena, "%s<=%s", change->name,
			    is_conda(change) ? version : version_public_text(arena, version));
}

static struct strlist pins_of(struct arena *arena, const struct changes *held)
{
	struct strlist pins = { 0 };
	vec_each (change, held)
		strlist_add(arena, &pins, pin_of(arena, change));
	return pins;
}

static struct strlist with_pins(struct arena *arena, const struct strlist *entries, const struct changes *held,
				bool conda)
{
	struct strlist list = { 0 };
	strlist_extend(arena, &list, entries);
	vec_each (change, held)
		if (is_conda(change) == conda)
			strlist_add(arena, &list, pin_of(arena, change));
	return list;
}

static enum hold_result build_held(const struct hold_request *request, const struct changes *held, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct manifest manifest = *request->builder->manifest;
	manifest.constraints = with_pins(&arena, &manifest.constraints, held, false);
	manifest.conda = with_pins(&arena, &manifest.conda, held, true);
	struct builder builder = *request->builder;
	builder.manifest = &manifest;
	const char *dir;
	if (store_make_scratch(&dir, &arena, builder.store, err) < 0)
		return HOLD_ERROR;
	const struct build_options options = { .output = path_join(&arena, dir, "build"),
					       .check = *request->check,
					       .is_try = true };
	struct lock lock;
	struct report report;
	if (resolve_manifest(&lock, &arena, &builder, request->resolve, err) < 0 ||
	    build_from_lock(&report, &arena, request->settings, &builder, &lock, &options, err) < 0)
		return err->kind == ERR_RESOLVE || err->kind == ERR_INPUT ? HOLD_FAILED : HOLD_ERROR;
	return report_count(&report, SEVERITY_ERROR) ? HOLD_FAILED : HOLD_PASSED;
}

static enum hold_result try_holding(struct holder *holder, struct changes held)
{
	struct strlist pins = pins_of(holder->arena, &held);
	const char *key = strlist_join(holder->arena, &pins, ", ");
	enum hold_result *result = map_get(&holder->results, key);
	if (result)
		return *result;
	log_info("trying the rebuild with %s", key);
	result = arena_new(holder->arena, enum hold_result);
	*result = build_held(holder->request, &held, &holder->err);
	map_put(holder->arena, &holder->results, key, result);
	return *result;
}

/* `held` passes. Halves it, down to the shortest start that does; the last of that is needed, and is often enough. */
static void narrow(struct holder *holder, struct changes *held)
{
	for (size_t too_few = 0; held->len - too_few > 1;) {
		size_t middle = too_few + (held->len - too_few) / 2;
		enum hold_result result = try_holding(holder, (struct changes){ held->items, middle });
		if (result == HOLD_ERROR)
			return;
		*(result == HOLD_PASSED ? &held->len : &too_few) = middle;
	}
	const struct changes last = { held->items + held->len - 1, 1 };
	if (try_holding(holder, last) == HOLD_PASSED)
		*held = last;
}

static enum hold_result search(struct holder *holder, struct changes *held, const struct changes *suspects)
{
	for (size_t i = 0; i < suspects->len && i < MAX_SUSPECTS_ALONE; i++) {
		const struct changes alone = { &suspects->items[i], 1 };
		enum hold_result result = try_holding(holder, alone);
		if (result == HOLD_PASSED)
			*held = alone;
		if (result != HOLD_FAILED)
			return result;
	}
	enum hold_result result = try_holding(holder, *held);
	if (result == HOLD_PASSED)
		narrow(holder, held);
	return result;
}

/* JSON's strings are also YAML's. */
static void add_line(struct hold *hold, struct arena *arena, const struct strlist *present, const struct changes *held,
		     bool conda)
{
	struct strlist entries = with_pins(arena, present, held, conda);
	if (entries.len == present->len)
		return;
	vec_each (entry, &entries)
		*entry =
			json_compact(arena,
				     json_keep(arena, json_text(conda ? *entry : manifest_public_entry(arena, *entry))))
				.data;
	strlist_add(
		arena, &hold->lines,
		arena_printf(arena, "%s: [%s]", conda ? "conda" : "constraints", strlist_join(arena, &entries, ", ")));
}

struct hold hold_find(struct arena *arena, const struct hold_request *request)
{
	struct changes held = new_releases(arena, request->changes), suspects = new_releases(arena, request->suspects);
	if (!held.len)
		return (struct hold){ HOLD_NONE };
	struct holder holder = { arena, request };
	enum hold_result result = request->untried ? HOLD_ERROR : search(&holder, &held, &suspects);
	if (result == HOLD_FAILED)
		return (struct hold){ HOLD_USELESS };

	struct hold hold = { HOLD_WORKS };
	if (result == HOLD_ERROR) {
		hold.state = HOLD_UNTRIED;
		hold.obstacle = request->untried ? "--no-try-pin was given" : arena_str(arena, holder.err.message);
		held = suspects.len ? suspects : held;
	}
	hold.pins = pins_of(arena, &held);
	add_line(&hold, arena, &request->builder->manifest->constraints, &held, false);
	add_line(&hold, arena, &request->builder->manifest->conda, &held, true);
	return hold;
}
