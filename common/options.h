#pragma once
/* Command lines described by tables, which also give --help. */
#include "common/error.h"
#include "common/strlist.h"

/* A table ends with an empty row. */
struct option_spec {
	const char *name;  /* without the dashes */
	char letter;	   /* or 0 */
	const char *value; /* its name in --help; NULL for a switch; "[=X]" for an optional one */
	const char *help;
};

struct arguments {
	struct pairs options; /* every use, in order; a switch has the value "" */
	struct strlist operands;
	struct strlist command; /* what follows "--" */
};

/* `tables` ends with NULL. Options and operands may be mixed. */
MUST_CHECK int options_parse(struct arguments *out, struct arena *arena, const struct option_spec *const *tables,
			     int argc, char **argv, struct error *err);
void options_print(const struct option_spec *table);

bool option_given(const struct arguments *arguments, const char *name);
/* The last use, or NULL. */
const char *option_value(const struct arguments *arguments, const char *name);
struct strlist option_values(struct arena *arena, const struct arguments *arguments, const char *name);
/* Leaves `out` alone if the option is absent. */
MUST_CHECK int option_count(int *out, const struct arguments *arguments, const char *name, struct error *err);
/* Adds each use, of the form K=V, to `out`. */
MUST_CHECK int option_pairs(struct pairs *out, struct arena *arena, const struct arguments *arguments, const char *name,
			    struct error *err);
