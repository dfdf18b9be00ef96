#include "cli/shared/command.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "images/runner/owners.h"
#include "verify/live/launch.h"
#include "workflows/run/edit_loop.h"
#include "workflows/target/bytecode_cache.h"
#include <signal.h>

static const struct option_spec options[] = {
	{ "volume", 'v', "HOST:INSIDE[:ro]", "mount a file or folder of this host in the container (repeatable)" },
	{ "env", 'e', "K[=V]", "set a variable, or pass this shell's through (repeatable)" },
	{ "writable", 0, NULL, "let the command change the root; the changes are thrown away" },
	{ "editable", 0, "DIR", "import this project from its folder on this host (repeatable)" },
	{ "workdir", 'w', "DIR", "start in this folder" },
	{ "network", 0, "none|host", "the network (default: host)" },
	{ 0 },
};

static int add_volume(struct container *container, struct arena *arena, const char *volume, struct error *err)
{
	struct strlist parts = strlist_split(arena, volume, ":");
	const char *mode = parts.len == 3 ? parts.items[2] : "rw";
	if (parts.len < 2 || parts.len > 3 || parts.items[1][0] != '/' || (!str_is(mode, "ro") && !str_is(mode, "rw")))
		return error_set(err, ERR_INPUT, "'--volume' needs HOST:INSIDE[:ro] with an absolute INSIDE, not '%s'",
				 volume);
	if (!file_exists(parts.items[0]))
		return error_sys(err, ERR_INPUT, "cannot mount '%s'", parts.items[0]);
	vec_push(arena, &container->mounts, (struct bind_mount){ parts.items[0], parts.items[1], str_is(mode, "rw") });
	return 0;
}

static struct strlist choose_argv(struct arena *arena, const struct target *target, const struct strlist *command)
{
	if (command->len)
		return *command;
	struct strlist argv = { 0 };
	strlist_extend(arena, &argv, &target->config.entrypoint);
	strlist_extend(arena, &argv, &target->config.cmd);
	return argv.len ? argv : STRLIST(arena, "sh");
}

/* The terminal's type, and the scheduler's variables. */
static void inherit_variables(struct container *container, struct arena *arena)
{
	struct pairs host = pairs_from_environ(arena);
	struct pairs forwarded = launch_forwarded_variables(arena, &host);
	pairs_set_all(arena, &container->env, &forwarded);
	if (isatty(STDIN_FILENO) && getenv("TERM"))
		pairs_set(arena, &container->env, "TERM", getenv("TERM"));
}

static int set_variables(struct pairs *env, struct arena *arena, const struct arguments *arguments, struct error *err)
{
	struct strlist given = option_values(arena, arguments, "env");
	vec_each (text, &given) {
		if (pairs_assign(arena, env, *text))
			continue;
		if (!**text || strchr(*text, '='))
			return error_set(err, ERR_INPUT, "'--env' needs NAME=VALUE or NAME, not '%s'", *text);
		if (getenv(*text))
			pairs_set(arena, env, *text, getenv(*text));
		else
			log_warning("'--env %s' passes nothing: the variable is not set", *text);
	}
	return 0;
}

/* A venv on this host needs no container: exec the command, as if the venv were activated. */
static int run_in_place(const struct invocation *invocation, struct target *target, const char *network,
			struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	const char *workdir = option_value(arguments, "workdir");
	struct pairs *env = &target->location.env;
	if (option_given(arguments, "volume") || str_is(network, "none"))
		return error_set(err, ERR_INPUT,
				 "'--volume' and '--network none' need an image or a rootfs, and '%s' is an "
				 "environment on this host, which runs without a container",
				 arguments->operands.items[0]);
	if (option_given(arguments, "writable") || option_given(arguments, "editable"))
		return error_set(err, ERR_INPUT,
				 "'--writable' and '--editable' need an image or a rootfs: in '%s', which is an "
				 "environment of this host, changes would last",
				 arguments->operands.items[0]);
	if (set_variables(env, arena, arguments, err) < 0)
		return -1;
	if (workdir && chdir(workdir) < 0)
		return error_sys(err, ERR_INPUT, "cannot enter '%s'", workdir);
	vec_each (variable, env)
		setenv(variable->key, variable->value, true);

	struct strlist argv = arguments->command.len ? arguments->command : STRLIST(arena, target->location.python);
	signal(SIGPIPE, SIG_DFL);
	execvp(argv.items[0], strlist_argv(arena, &argv));
	error_sys(err, ERR_INPUT, "cannot run '%s'", argv.items[0]);
	error_print(err, "envbuild");
	return STATUS_NOT_STARTED;
}

static int run_target(struct invocation *invocation, struct target *target, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	const char *name = arguments->operands.items[0], *network;
	struct container container;
	if (command_network(&network, invocation, err) < 0 ||
	    target_open(target, arena, &invocation->settings, name, err) < 0)
		return -1;
	if (target->in_place)
		return run_in_place(invocation, target, network, err);
	if (target_container(&container, arena, &invocation->settings, target, err) < 0)
		return -1;
	container.argv = choose_argv(arena, target, &arguments->command);
	container.host_network = !str_is(network, "none");
	if (option_given(arguments, "workdir"))
		container.workdir = option_value(arguments, "workdir");
	inherit_variables(&container, arena);

	struct strlist volumes = option_values(arena, arguments, "volume");
	vec_each (volume, &volumes) {
		if (add_volume(&container, arena, *volume, err) < 0)
			return -1;
	}
	struct strlist projects = option_values(arena, arguments, "editable");
	if (edit_loop_add_projects(&container, arena, target, &projects, err) < 0)
		return -1;
	bytecode_cache_separate_volumes(&container, arena);
	container.owners = file_read_optional(arena, path_on_host(arena, container.rootfs, IMAGE_OWNERS));
	int status;
	if (set_variables(&container.env, arena, arguments, err) < 0 ||
	    (option_given(arguments, "writable") &&
	     edit_loop_make_writable(&container, arena, &invocation->settings, target, err) < 0) ||
	    runner_attach(&status, &container, err) < 0)
		return -1;
	return status;
}

static int run(struct invocation *invocation, struct error *err)
{
	for (;; *err = ERROR_INIT) {
		struct target target = { 0 };
		int status = run_target(invocation, &target, err);
		/* A build may replace the target before the container has started. */
		if (status >= 0 || !target_was_replaced(&target))
			return status;
	}
}

const struct command command_run = {
	.name = "run",
	.usage = "TARGET [-- COMMAND]",
	.summary = "run a command in a build, an image or a venv, with the GPUs",
	.options = options,
	.min_operands = 1,
	.max_operands = 1,
	.takes_command = true,
	.cache_growth = CACHE_FILLED,
	.run = run,
};
