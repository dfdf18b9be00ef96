#pragma once
/* What a Python module imports and loads, read from its source without running it. */
#include "common/vec.h"

enum certainty {
	RUNS_ALWAYS,  /* when the module is imported, and its failure fails the import */
	RUNS_MAYBE,   /* under a condition, or in a function */
	RUNS_GUARDED, /* inside a `try` that swallows its failure */
};

static inline enum certainty less_certain(enum certainty a, enum certainty b)
{
	return a > b ? a : b;
}

struct source_use {
	/* An import gives a dotted name, with its leading dots: `from ..a import b` gives "..a" and "..a.b".
	 * A load gives a string seen near ctypes.CDLL, load_library or their like: "libfoo.so", "_C". */
	const char *name;
	bool is_load;
	bool global;   /* a load with RTLD_GLOBAL */
	bool fallback; /* named in an `except`, and so tried only after something failed */
	bool indirect; /* a load through a function of the package's own, which may do anything */
	enum certainty certainty;
};

struct source_uses {
	VEC_FIELDS(struct source_use);
};

/* In the order of the source. */
struct source_uses source_find_uses(struct arena *arena, struct span source);
