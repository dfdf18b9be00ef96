#pragma once
#include "common/arena.h"

/* A C++ symbol as its source spells it, with its parameters. Any other name comes back as it is. */
const char *symbol_demangle(struct arena *arena, const char *symbol);
