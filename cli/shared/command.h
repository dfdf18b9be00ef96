#pragma once
/* The interface of a command. cli/main.c lists them. */
#include "common/options.h"
#include "workflows/build/build.h"

struct invocation {
	struct arena *arena;
	struct settings settings;
	struct arguments arguments;
};

/* The cache's bound is applied after a command that fills it. What the command used stays, unless it was only tried. */
enum cache_growth { CACHE_NOT_FILLED, CACHE_FILLED, CACHE_FILLED_BY_TRIES };

struct command {
	const char *name;
	const char *usage; /* "TARGET [-- COMMAND]" */
	const char *summary;
	const struct option_spec *options; /* or NULL */
	int min_operands, max_operands;	   /* -1: any number */
	bool takes_command;
	enum cache_growth cache_growth;
	/* Returns the exit status, or -1 with `err` set. */
	int (*run)(struct invocation *invocation, struct error *err);
};

/* Prints the report as text or JSON, writes --junit if given, and returns as verify_outcome does for --require-gpu. */
MUST_CHECK int command_finish_report(const struct invocation *invocation, const struct report *report,
				     struct error *err);

/* The options of every command that verifies, and of those that also print one report. */
/* clang-format off */
#define VERIFY_OPTIONS \
	{ "static", 0, NULL, "run only the static checks, which execute nothing" }, \
	{ "require-gpu", 0, "[=targets]", "exit 5 unless the GPU checks ran (on every target)" }, \
	{ "network", 0, "none|host", "the live checks' network (default: host only across nodes)" }, \
	{ "time-limit", 0, "SECONDS", "time limit for each step of a live check" }
#define CHECK_OPTIONS VERIFY_OPTIONS, { "junit", 0, "FILE", "also write the report as JUnit XML" }
/* clang-format on */

/* Reads those options, so that a typo is refused before any work. */
MUST_CHECK int command_check_options(struct check_options *out, const struct invocation *invocation, struct error *err);
/* The value of --network, or NULL. */
MUST_CHECK int command_network(const char **out, const struct invocation *invocation, struct error *err);
/* Loads the manifest with the --set arguments, and opens its store and sources. */
MUST_CHECK int command_open_manifest(struct builder *out, const struct invocation *invocation, const char *path,
				     struct error *err);
/* The same for a lock, with the sources of the manifest beside it if there is one. */
MUST_CHECK int command_open_lock(struct builder *out, struct lock *lock, const struct invocation *invocation,
				 const char *path, struct error *err);
