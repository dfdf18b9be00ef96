#include "cli/shared/command.h"
#include "cli/shared/outputs.h"
#include "verify/overrides.h"
#include "workflows/build/build_damage.h"

static const struct option_spec options[] = {
	EXPECTATION_OPTIONS,
	MAX_SIZE_OPTION,
	{ "env", 0, "K=V", "check with this variable set (repeatable)" },
	{ "quick", 0, NULL, "check only the host and the CUDA libraries; needs no TARGET" },
	CHECK_OPTIONS,
	{ 0 },
};

static int open_target(struct target *out, struct check_options *check, const struct invocation *invocation,
		       struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	bool quick = option_given(arguments, "quick");
	if (arguments->operands.len) {
		const char *name = arguments->operands.items[0];
		struct strlist inputs = inputs_of_target(invocation->arena, name);
		check->scope = quick ? SCOPE_QUICK : SCOPE_ALL;
		if (refuse_file_over_input(option_value(arguments, "junit"), &inputs, err) < 0)
			return -1;
		return target_open(out, invocation->arena, &invocation->settings, name, err);
	}
	if (!quick) {
		error_format(err, ERR_INPUT, "'verify' needs more arguments");
		return error_hint(err, "usage: envbuild verify TARGET, or --quick for this host alone");
	}
	check->scope = SCOPE_HOST_ONLY;
	*out = target_of_host(invocation->arena, &invocation->settings);
	return 0;
}

static int run(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	struct check_options check;
	struct target target;
	struct report report;
	if (command_check_options(&check, invocation, err) < 0 || verify_validate_quick(arguments, err) < 0 ||
	    open_target(&target, &check, invocation, err) < 0 ||
	    expectation_read_max_size(&target.expectation, arguments, err) < 0 ||
	    expectation_read_options(&target.expectation, arena, arguments, err) < 0 ||
	    option_pairs(&target.location.env, arena, arguments, "env", err) < 0 ||
	    check_target(&report, arena, &invocation->settings, &target, &check, err) < 0)
		return -1;
	if (check.scope != SCOPE_ALL && target.build)
		report_set_check(&report, "build", CHECK_SKIPPED, VERIFY_QUICK_REASON);
	else if (build_report_damage(&report, &invocation->settings, &target, err) < 0)
		return -1;
	return command_finish_report(invocation, &report, err);
}

const struct command command_verify = {
	.name = "verify",
	.usage = "TARGET",
	.summary = "check a build, an image, a rootfs, a venv or a Python",
	.options = options,
	.max_operands = 1,
	.cache_growth = CACHE_FILLED,
	.run = run,
};
