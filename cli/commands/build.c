#include "builder/assemble/sizes.h"
#include "cli/shared/command.h"
#include "cli/shared/outputs.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include <stdio.h>

static const struct option_spec options[] = {
	{ "output", 'o', "DIR", "where the build goes (default: out/NAME)" },
	{ "lock", 0, "FILE", "the lock to use and write (default: beside the manifest)" },
	{ "locked", 0, NULL, "fail unless the lock exists and is up to date" },
	{ "offline", 0, NULL, "use only the cache, never the network" },
	{ "set", 0, "KEY=VALUE", "override a manifest key for this build (repeatable)" },
	{ "rerun-steps", 0, NULL, "run the steps even if their results are cached" },
	{ "no-verify", 0, NULL, "build without verifying" },
	CHECK_OPTIONS,
	{ 0 },
};

static int check_outputs(const struct invocation *invocation, const struct builder *builder, const char *output,
			 struct error *err)
{
	struct arena *arena = invocation->arena;
	const char *lock = option_value(&invocation->arguments, "lock") ?: build_default_lock(arena, builder->manifest);
	struct strlist documents = inputs_of_manifest(arena, builder->manifest),
		       inputs = inputs_of_build(arena, builder);
	if (build_check_output(output, err) < 0 || refuse_file_over_input(lock, &documents, err) < 0)
		return -1;
	strlist_add(arena, &documents, lock);
	strlist_add(arena, &inputs, file_exists(lock) ? lock : path_dir(arena, lock));
	if (refuse_file_over_input(option_value(&invocation->arguments, "junit"), &documents, err) < 0)
		return -1;
	return refuse_folder_over_input(output, &inputs, err);
}

/* Not after --set, since `fix` takes the manifest as it is written. */
static void suggest_fix(const struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	if (option_given(arguments, "set"))
		return;
	fflush(stdout);
	log_info("hint: `envbuild fix %s` looks for a change that works, and tries it",
		 shell_quote(invocation->arena, arguments->operands.items[0]));
}

static int run(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	struct build_options build = { .output = option_value(arguments, "output"),
				       .no_verify = option_given(arguments, "no-verify"),
				       .rerun_steps = option_given(arguments, "rerun-steps") };
	struct builder builder;
	if (command_check_options(&build.check, invocation, err) < 0 ||
	    command_open_manifest(&builder, invocation, arguments->operands.items[0], err) < 0)
		return -1;
	if (!build.output)
		build.output = path_join(arena, "out", builder.manifest->name);

	struct lock_policy policy = { .path = option_value(arguments, "lock"),
				      .frozen = option_given(arguments, "locked") };
	policy.read_only = option_given(arguments, "set") && !policy.path;
	struct lock lock;
	struct report report;
	if (check_outputs(invocation, &builder, build.output, err) < 0 ||
	    build_obtain_lock(&lock, arena, &builder, &policy, err) < 0 ||
	    build_from_lock(&report, arena, &invocation->settings, &builder, &lock, &build, err) < 0)
		return -1;
	image_sizes_log(report.size);
	if (lock.python && builder.manifest->bytecode == BYTECODE_OFF)
		log_info("note: without bytecode, every new container compiles what it imports, which makes "
			 "`import torch` about three times as slow; `bytecode: auto` ships it");
	log_info("wrote %s (%s)", build.output, report.image);
	int status = command_finish_report(invocation, &report, err);
	if (status == EXIT_VERIFICATION_FAILED)
		suggest_fix(invocation);
	return status;
}

const struct command command_build = {
	.name = "build",
	.usage = "MANIFEST",
	.summary = "build a rootfs and an OCI image, and verify them",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.cache_growth = CACHE_FILLED,
	.run = run,
};
