#include "builder/manifest/read/read.h"
#include "cli/shared/command.h"
#include "cli/shared/outputs.h"
#include "common/log.h"

static const struct option_spec options[] = {
	{ "lock", 0, "FILE", "the lock to write (default: beside the manifest)" },
	{ "upgrade", 0, NULL, "upgrade to the newest allowed versions" },
	{ "upgrade-package", 0, "NAME", "upgrade this package to the newest allowed version (repeatable)" },
	{ "as-of", 0, "DATE", "ignore uploads after this day" },
	{ "locked", 0, NULL, "only check that the lock exists and is up to date" },
	{ "offline", 0, NULL, "use only the cache, never the network" },
	{ "set", 0, "KEY=VALUE", "override a manifest key; saved only with --lock" },
	{ 0 },
};

static int read_policy(struct lock_policy *out, const struct invocation *invocation, struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	*out = (struct lock_policy){
		.path = option_value(arguments, "lock"),
		.frozen = option_given(arguments, "locked"),
		.upgrade = option_given(arguments, "upgrade"),
		.upgrade_packages = option_values(invocation->arena, arguments, "upgrade-package"),
	};
	out->read_only = option_given(arguments, "set") && !out->path;
	const char *date = option_value(arguments, "as-of");
	if (date && !manifest_parse_as_of(date, &out->as_of))
		return error_set(err, ERR_INPUT, "'--as-of' needs a date such as 2026-06-01, not '%s'", date);
	if (out->frozen && (out->upgrade || out->upgrade_packages.len || date))
		return error_set(err, ERR_INPUT, "'--locked' cannot be used with options that change the lock");
	return 0;
}

static int run(struct invocation *invocation, struct error *err)
{
	struct lock_policy policy;
	struct builder builder;
	struct lock lock;
	if (read_policy(&policy, invocation, err) < 0 ||
	    command_open_manifest(&builder, invocation, invocation->arguments.operands.items[0], err) < 0)
		return -1;
	struct strlist inputs = inputs_of_manifest(invocation->arena, builder.manifest);
	if (refuse_file_over_input(policy.path ?: build_default_lock(invocation->arena, builder.manifest), &inputs,
				   err) < 0 ||
	    build_obtain_lock(&lock, invocation->arena, &builder, &policy, err) < 0)
		return -1;
	build_log_notes(&lock);
	if (policy.read_only)
		log_info("the lock was not saved: with --set, name a file with --lock");
	if (invocation->settings.json) {
		json_print(json_keep(invocation->arena, lock_to_json(&lock)));
		return 0;
	}
	vec_each (package, &lock.packages) {
		if (package->role == ROLE_PACKAGE || package->role == ROLE_TOOLKIT)
			print_line("%-32s %-20s %s", package->name, package->version, package->source);
	}
	return 0;
}

const struct command command_lock = {
	.name = "lock",
	.usage = "MANIFEST",
	.summary = "resolve a manifest to exact files",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.cache_growth = CACHE_FILLED,
	.run = run,
};
