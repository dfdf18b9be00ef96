#pragma once
/* The names of Python projects. */
#include "common/arena.h"

/* As PEP 503 compares them: "Foo_Bar" is "foo-bar". */
char *project_name_normalise(struct arena *arena, struct span name);
/* How much of the start of `text` can be part of a name. */
size_t project_name_length(struct span text);
bool project_name_valid(struct span name);
