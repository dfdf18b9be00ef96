#pragma once
/* The interface of a command. cli/main.c lists them. */
#include "common/options.h"
#include "verify/verify.h"
#include "workflows/settings.h"

struct invocation {
	struct arena *arena;
	struct settings settings;
	struct arguments arguments;
};

struct command {
	const char *name;
	const char *usage; /* "TARGET [-- COMMAND]" */
	const char *summary;
	const struct option_spec *options; /* or NULL */
	int min_operands, max_operands;	   /* -1: any number */
	bool takes_command;
	/* Returns the exit status, or -1 with `err` set. */
	int (*run)(struct invocation *invocation, struct error *err);
};

/* Prints the report as text or JSON, writes --junit if given, and returns as verify_outcome does for --require-gpu. */
MUST_CHECK int command_finish_report(const struct invocation *invocation, const struct report *report,
				     struct error *err);
