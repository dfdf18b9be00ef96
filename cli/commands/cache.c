#include "builder/store/bound.h"
#include "builder/store/prune.h"
#include "cli/shared/command.h"
#include "common/byte_size.h"
#include "common/clock.h"
#include "common/log.h"
#include "workflows/cache_check.h"
#include <sys/param.h>
#include <time.h>

static const struct option_spec options[] = {
	{ "older-than", 0, "AGE", "prune entries unused for this long, such as 30d" },
	{ "max-size", 0, "SIZE", "prune the least recently used entries down to this size, such as 50GB" },
	{ "derived", 0, NULL, "prune everything that can be rebuilt without the network" },
	{ "unused", 0, NULL, "prune everything that no existing build needs" },
	{ 0 },
};

static int read_policy(struct prune_policy *out, const struct arguments *arguments, struct error *err)
{
	const char *age = option_value(arguments, "older-than"), *size = option_value(arguments, "max-size");
	*out = (struct prune_policy){ .max_size = UINT64_MAX,
				      .derived = option_given(arguments, "derived"),
				      .unused = option_given(arguments, "unused") };
	int64_t seconds = 0;
	if (age && !clock_parse_duration(age, &seconds))
		return error_set(err, ERR_INPUT, "'--older-than' needs an age such as 12h or 30d, not '%s'", age);
	if (size && !byte_size_parse(size, &out->max_size))
		return error_set(err, ERR_INPUT, "'--max-size' needs a size such as 500MB or 50GB, not '%s'", size);
	/* An age of 0 must take what was used in this second. */
	out->unused_since = age ? store_nanoseconds(MAX(1, time(NULL) - seconds + 1), 0) : 0;
	return 0;
}

/* Prints the text, and returns the JSON. */
static json_t *describe_entries(const struct invocation *invocation, const char *dir, const char *label,
				const struct store_entries *entries)
{
	struct arena *arena = invocation->arena;
	json_t *areas = json_object(), *area;
	uint64_t total = 0;
	vec_each (entry, entries) {
		area = json_object_get(areas, entry->area);
		json_object_set_new(areas, entry->area,
				    json_pack("{s:I, s:I}", "entries", (json_int_t)json_get_int(area, "entries") + 1,
					      "bytes", json_get_int(area, "bytes") + (json_int_t)entry->size));
		total += entry->size;
	}
	json_t *result = json_keep(
		arena, json_pack("{s:o, s:I, s:o}", "dir", json_text(dir), "bytes", (json_int_t)total, "areas", areas));
	if (invocation->settings.json)
		return result;
	const char *name;
	print_text("%s\n", dir);
	json_object_foreach (areas, name, area) {
		int count = (int)json_get_int(area, "entries");
		print_text("  %-20s %10s in %d %s\n", name, format_size(arena, json_get_int(area, "bytes")), count,
			   count == 1 ? "entry" : "entries");
	}
	print_text("  %-20s %10s\n", label, format_size(arena, total));
	return result;
}

static void print_bound(struct arena *arena, const struct cache_bound *bound, uint64_t needed,
			const struct needs *needs)
{
	const char *origin =
		bound->is_default ? "the default; " BOUND_VARIABLE " sets another, or 'off'" : BOUND_VARIABLE;
	print_text("  %-20s %10s (%s)\n", "bound", bound->is_off ? "off" : format_size(arena, bound->bytes), origin);
	print_text("  %-20s %10s\n", "kept for builds", format_size(arena, needed));
	vec_each (keeper, &needs->keepers)
		print_line("    %-12s %s", keeper->state,
			   keeper->path
				   ?: str_is(keeper->state, "fetched") ? "with 'fetch --to'"
								       : "builds of an earlier envbuild");
}

static int show(const struct invocation *invocation, const struct store *store, struct error *err)
{
	struct arena *arena = invocation->arena;
	struct store_entries entries = store_list(arena, store);
	struct cache_bound bound;
	if (bound_read(&bound, store->dir, &entries, err) < 0)
		return -1;
	json_t *result = describe_entries(invocation, store->dir, "total", &entries);
	struct needs needs = needs_read(arena, store->dir, &entries, NULL);
	uint64_t needed = prune_needed_bytes(&entries, &needs);
	if (!invocation->settings.json) {
		print_bound(arena, &bound, needed, &needs);
		return 0;
	}
	json_t *keepers = json_array();
	vec_each (keeper, &needs.keepers)
		json_array_append_new(keepers,
				      json_pack("{s:s, s:o}", "state", keeper->state, "path", json_text(keeper->path)));
	json_object_set_new(result, "max_bytes", bound.is_off ? json_null() : json_integer((json_int_t)bound.bytes));
	json_object_set_new(result, "max_is_default", json_boolean(bound.is_default));
	json_object_set_new(result, "kept_bytes", json_integer((json_int_t)needed));
	json_object_set_new(result, "kept_for", keepers);
	json_print(result);
	return 0;
}

static int check(const struct invocation *invocation, const struct store *store, struct error *err)
{
	struct cache_check result;
	int status = cache_check(&result, store, invocation->settings.jobs, err);
	if (invocation->settings.json)
		json_print(json_keep(invocation->arena,
				     json_pack("{s:o, s:I, s:I}", "dir", json_text(store->dir), "damaged",
					       (json_int_t)result.damaged, "unchecked", (json_int_t)result.unchecked)));
	else if (result.damaged)
		print_text("dropped %zu damaged %s; the next build will download or rebuild what it needs\n",
			   result.damaged, result.damaged == 1 ? "entry" : "entries");
	else if (status == 0)
		print_text("every entry matches its hash\n");
	return status;
}

static int run(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct strlist *operands = &invocation->arguments.operands;
	const char *action = operands->len ? operands->items[0] : "show";
	struct prune_policy policy;
	if (!str_is(action, "show") && !str_is(action, "check") && !str_is(action, "prune"))
		return error_set(err, ERR_INPUT, "unknown action '%s'; choose show, check or prune", action);
	if (read_policy(&policy, &invocation->arguments, err) < 0)
		return -1;
	if (!str_is(action, "prune") &&
	    (policy.unused_since || policy.derived || policy.unused || policy.max_size != UINT64_MAX))
		return error_set(
			err, ERR_INPUT,
			"'--older-than', '--max-size', '--derived' and '--unused' can only be used with 'cache prune'");

	AUTO(arena) struct arena while_open = ARENA_INIT;
	struct store store;
	if (store_open_without_cleanup(&store, &while_open, invocation->settings.cache, err) < 0)
		return -1;
	if (str_is(action, "check"))
		return check(invocation, &store, err);
	if (str_is(action, "show"))
		return show(invocation, &store, err);
	const char *dir = arena_str(arena, store.dir);
	struct store_entries removed;
	arena_cleanup(&while_open);
	if (store_prune(&removed, arena, dir, &policy, err) < 0)
		return -1;
	json_t *result = describe_entries(invocation, dir, "removed", &removed);
	if (invocation->settings.json)
		json_print(result);
	return 0;
}

const struct command command_cache = {
	.name = "cache",
	.usage = "[show|check|prune]",
	.summary = "show, check or prune the cache",
	.options = options,
	.max_operands = 1,
	.run = run,
};
