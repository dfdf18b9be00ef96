#pragma once
#include "common/arena.h"

/* One component of a URL: everything but RFC 3986's unreserved characters is escaped. */
char *percent_encode(struct arena *arena, const char *text);
