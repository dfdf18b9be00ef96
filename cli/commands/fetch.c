#include "builder/resolve/files/projects.h"
#include "cli/shared/command.h"
#include "common/log.h"
#include "workflows/ship/offline.h"

static const struct option_spec options[] = {
	{ "to", 0, "DIR", "the folder to fill, for 'build --offline --cache DIR' (default: the cache)" },
	{ 0 },
};

static int run(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	struct builder builder;
	struct lock lock;
	uint64_t bytes;
	if (command_open_lock(&builder, &lock, invocation, invocation->arguments.operands.items[0], err) < 0)
		return -1;
	local_projects_refresh(&lock, arena, builder.manifest->dir);
	const char *dir = option_value(&invocation->arguments, "to") ?: builder.store->dir;
	if (fetch_for_offline(&bytes, &builder, &lock, invocation->arguments.operands.items[0], dir, err) < 0)
		return -1;
	if (invocation->settings.json)
		json_print(json_keep(arena, json_pack("{s:o, s:I, s:I}", "dir", json_text(dir), "packages",
						      (json_int_t)lock.packages.len, "bytes", (json_int_t)bytes)));
	else
		print_text("%s holds all %zu packages (%s)\n", dir, lock.packages.len, format_size(arena, bytes));
	return 0;
}

const struct command command_fetch = {
	.name = "fetch",
	.usage = "LOCK",
	.summary = "download a lock's files for an offline build",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.cache_growth = CACHE_FILLED,
	.run = run,
};
