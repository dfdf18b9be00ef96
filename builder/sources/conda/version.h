#pragma once
/* conda's versions and match specs, which differ from Python's: 1.1.1a comes before 1.1.1, and 9e is a version. */
#include "common/arena.h"

/* Any text is a version. */
int conda_version_compare(const char *a, const char *b);

/* "libffi >=3.4,<4.0a0", "python_abi 3.12.* *_cp312" */
struct match_spec {
	const char *name;
	const char *version, *build; /* "" for any */
};

/* False for a form that we do not read, such as one with brackets. */
bool match_spec_parse(struct match_spec *out, struct arena *arena, const char *text);
bool match_spec_accepts(const struct match_spec *spec, const char *version, const char *build);
