#pragma once
/* Debian's versions: [epoch:]upstream[-revision]. */
#include "common/arena.h"

/* In dpkg's order: negative, zero or positive. */
int deb_version_compare(const char *a, const char *b);
/* The numbers that the upstream version starts with: 4:12.2.0-3 gives 12.2.0, and 3.11.0~rc1-1 gives 3.11.0. */
const char *deb_version_numbers(struct arena *arena, const char *version);
