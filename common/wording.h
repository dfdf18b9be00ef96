#pragma once
/* Counts and lists, as messages put them. */
#include "common/strlist.h"

/* "1 file", "2 files". */
const char *wording_count(struct arena *arena, size_t count, const char *noun);
/* "a, b and c" */
const char *wording_list(struct arena *arena, const struct strlist *items);
/* "a, b, c", or past `most` items "a, b and 3 more". */
const char *wording_some(struct arena *arena, const struct strlist *items, size_t most);
