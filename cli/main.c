/* The command table, and the options that every command takes. */
#include "builder/store/bound.h"
#include "cli/help.h"
#include "common/file.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/product.h"
#include <malloc.h>
#include <signal.h>
#include <stdio.h>

extern const struct command command_build, command_lock, command_verify, command_run, command_fix, command_explain,
	command_match, command_capture, command_reproduce, command_diff, command_bisect, command_fetch, command_rebuild,
	command_schedule, command_push, command_export, command_init, command_cache, command_gpus, command_sources;

static const struct command *const commands[] = {
	&command_build,	  &command_lock,  &command_verify,  &command_run,	&command_fix,
	&command_explain, &command_match, &command_capture, &command_reproduce, &command_diff,
	&command_bisect,  &command_fetch, &command_rebuild, &command_schedule,	&command_push,
	&command_export,  &command_init,  &command_cache,   &command_gpus,	&command_sources,
};

static const struct option_spec no_options[] = { { 0 } };

static const struct option_spec global_options[] = {
	{ "json", 0, NULL, "print only the result on stdout, as JSON" },
	{ "cache", 0, "DIR", "the cache (default: ENVBUILD_CACHE, else under XDG_CACHE_HOME)" },
	{ "source", 0, "NAME=URL", "where packages come from (repeatable)" },
	{ "jobs", 'j', "N", "how many jobs to run in parallel (default: the number of cores)" },
	{ "quiet", 'q', NULL, "print no progress" },
	{ "help", 'h', NULL, "show this help" },
	{ "version", 0, NULL, "show envbuild's version" },
	{ 0 },
};

/* The index of the first word that is no global option or its value, or argc. */
static int first_operand(int argc, char **argv)
{
	const struct option_spec *const tables[] = { global_options, NULL };
	for (int end = 1; end <= argc; end++) {
		AUTO(arena) struct arena scratch = ARENA_INIT;
		struct arguments arguments;
		struct error incomplete;
		if (options_parse(&arguments, &scratch, tables, end, argv, &incomplete) == 0 && arguments.operands.len)
			return end - 1;
	}
	return argc;
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (str_is(commands[i]->name, name))
			return commands[i];
	}
	return NULL;
}

static int refuse_command(struct arena *arena, const char *word, struct error *err)
{
	struct strlist names = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		strlist_add(arena, &names, commands[i]->name);
	const char *closest = strlist_closest(&names, word);
	const char *manifest = arena_printf(arena, "%s.yaml", word);
	if (file_is_regular(manifest))
		closest = manifest;
	error_set(err, ERR_INPUT, "'%s' is neither a command nor a manifest", word);
	return closest ? error_hint(err, "did you mean '%s'?", closest)
		       : error_hint(err, "'envbuild --help' lists the commands");
}

#define SEPARATOR_HINT "a command to run goes after '--'"

static bool lacks_separator(const struct command *command, const struct arguments *arguments)
{
	return command->takes_command && command->max_operands >= 0 && !arguments->command.len &&
	       (int)arguments->operands.len > command->max_operands;
}

static int check_operands(const struct command *command, const struct arguments *arguments, struct error *err)
{
	int count = (int)arguments->operands.len;
	if (count < command->min_operands)
		error_set(err, ERR_INPUT, "'%s' needs more arguments", command->name);
	else if (command->max_operands >= 0 && count > command->max_operands)
		error_set(err, ERR_INPUT, "unexpected argument '%s'", arguments->operands.items[command->max_operands]);
	else if (arguments->command.len && !command->takes_command)
		error_set(err, ERR_INPUT, "'%s' takes no command after '--'", command->name);
	else
		return 0;
	if (lacks_separator(command, arguments))
		return error_hint(err, SEPARATOR_HINT);
	return error_hint(err, "usage: envbuild %s %s", command->name, command->usage ? command->usage : "");
}

static int read_settings(struct invocation *invocation, struct error *err)
{
	const struct arguments *arguments = &invocation->arguments;
	log_set_quiet(option_given(arguments, "quiet"));
	invocation->settings = (struct settings){
		.cache = option_value(arguments, "cache"),
		.sources = option_values(invocation->arena, arguments, "source"),
		.jobs = parallel_cores(),
		.json = option_given(arguments, "json"),
		.offline = option_given(arguments, "offline"),
	};
	return option_count(&invocation->settings.jobs, arguments, "jobs", err);
}

static int run_within_bound(const struct command *command, struct invocation *invocation, struct error *err)
{
	if (command->cache_growth == CACHE_NOT_FILLED)
		return command->run(invocation, err);
	if (bound_check_setting(err) < 0)
		return -1;
	AUTO(arena) struct arena while_running = ARENA_INIT;
	struct invocation running = *invocation;
	running.arena = &while_running;
	int status = command->run(&running, err);
	/* The result need not wait for the pruning. */
	if (fflush(stdout) != 0 && status >= 0)
		status = error_sys(err, ERR_DISK, "cannot write the result");
	bool tried = command->cache_growth == CACHE_FILLED_BY_TRIES;
	if (tried)
		arena_cleanup(&while_running);
	bound_apply(invocation->settings.cache, invocation->settings.offline, tried ? BOUND_NOW : BOUND_IF_GROWN);
	return status;
}

static int dispatch(struct arena *arena, int argc, char **argv, struct error *err)
{
	if (argc && str_is(argv[0], "help"))
		argv[0] = "--help";
	int position = first_operand(argc, argv);
	const char *word = position < argc ? argv[position] : NULL;
	const struct command *named = find_command(word);
	if (named)
		memmove(argv + position, argv + position + 1, (size_t)(--argc - position) * sizeof(*argv));
	else if (word && !strpbrk(word, "./") && !file_exists(word))
		return refuse_command(arena, word, err);

	const struct command *command = named ? named : &command_build;
	const struct option_spec *const tables[] = { command->options ? command->options : no_options, global_options,
						     NULL };
	struct invocation invocation = { .arena = arena };
	if (options_parse(&invocation.arguments, arena, tables, argc, argv, err) < 0)
		return lacks_separator(command, &invocation.arguments) ? error_hint(err, SEPARATOR_HINT) : -1;
	if (option_given(&invocation.arguments, "version")) {
		puts("envbuild " ENVBUILD_VERSION);
		return 0;
	}
	if (option_given(&invocation.arguments, "help")) {
		if (option_given(&invocation.arguments, "json"))
			help_print_json(commands, ARRAY_SIZE(commands), global_options);
		else if (named)
			help_print_command(named, global_options);
		else
			help_print_overview(commands, ARRAY_SIZE(commands), global_options);
		return 0;
	}
	if (!named && !invocation.arguments.operands.len) {
		error_set(err, ERR_INPUT, "expected a manifest or a command");
		return error_hint(err, "'envbuild init' writes a manifest, and 'envbuild --help' lists the commands");
	}
	if (check_operands(command, &invocation.arguments, err) < 0 || read_settings(&invocation, err) < 0)
		return -1;
	return run_within_bound(command, &invocation, err);
}

enum { LARGEST_HEAP_BLOCK = 4 << 20, MOST_HEAPS = 8 };

int main(int argc, char **argv)
{
	/* So that a file-size limit is an error that names the file. */
	signal(SIGXFSZ, SIG_IGN);
	/* glibc would give each thread a heap of its own, and let each keep up to 64 MB that was freed. */
	mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
	mallopt(M_TRIM_THRESHOLD, LARGEST_HEAP_BLOCK);
	mallopt(M_ARENA_MAX, MOST_HEAPS);
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	int status = dispatch(&arena, argc - 1, argv + 1, &err);
	if ((fflush(stdout) != 0 || ferror(stdout)) && status >= 0)
		status = error_sys(&err, ERR_DISK, "cannot write the result");
	if (status >= 0)
		return status;
	error_print(&err, "envbuild");
	return error_exit_code(&err);
}
