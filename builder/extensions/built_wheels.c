#include "builder/extensions/built_wheels.h"
#include "builder/extensions/plan.h"
#include "common/python/target.h"

#define WHEELS "built-wheels"
#define LAST_USED "built-wheels-last-used"

static const char *key_of(struct arena *arena, const struct built_wheel *wheel)
{
	return arena_printf(arena, "%s %s", wheel->locked_inputs, wheel->manifest_inputs);
}

bool built_wheel_find(struct built_wheel *wheel, struct arena *arena, const struct store *store)
{
	struct span record, sha256, file;
	if (!store_recall(&record, arena, store, WHEELS, key_of(arena, wheel)) ||
	    !span_cut(record, " ", &sha256, &file) ||
	    !store_find(&wheel->blob, arena, store, arena_span(arena, sha256)))
		return false;
	store_keep_whole(store, &wheel->blob);
	wheel->file = arena_span(arena, file);
	store_remember(store, LAST_USED, wheel->locked_inputs, span_of(wheel->manifest_inputs));
	return true;
}

int built_wheel_keep(struct built_wheel *wheel, struct arena *arena, const struct store *store, struct error *err)
{
	struct wheel_name name;
	if (strchr(wheel->file, '/') || !wheel_name_parse(&name, arena, wheel->file))
		return error_set(err, ERR_INPUT, "'%s' is not the name of a wheel", wheel->file);
	if (store_import(&wheel->blob, arena, store, wheel->blob.path, wheel->blob.sha256, err) < 0)
		return -1;
	store_keep_whole(store, &wheel->blob);
	store_remember(store, WHEELS, key_of(arena, wheel),
		       span_of(arena_printf(arena, "%s %s", wheel->blob.sha256, wheel->file)));
	store_remember(store, LAST_USED, wheel->locked_inputs, span_of(wheel->manifest_inputs));
	return 0;
}

struct built_wheels built_wheels_of(struct arena *arena, const struct store *store, const struct lock *lock)
{
	struct built_wheels wheels = { 0 };
	vec_each (source, &lock->packages) {
		if (source->kind != KIND_SOURCE)
			continue;
		struct built_wheel wheel = { .locked_inputs = plan_locked_inputs(arena, lock, source) };
		struct span last_used;
		if (!store_recall(&last_used, arena, store, LAST_USED, wheel.locked_inputs))
			continue;
		wheel.manifest_inputs = arena_span(arena, last_used);
		if (built_wheel_find(&wheel, arena, store))
			vec_push(arena, &wheels, wheel);
	}
	return wheels;
}
