#pragma once
/* Plain numeric versions: CUDA, NCCL, drivers, glibc, Python. Reading stops at the first other character. */
#include "common/arena.h"

/* Missing parts count as 0, so 13 equals 13.0. */
int dotted_compare(const char *a, const char *b);
/* The same, for sorting a list of strings. */
int dotted_order(const void *a, const void *b);
/* Part 0 is the major; a missing part is 0. */
int dotted_part(const char *version, int index);
int dotted_part_count(const char *version);
/* "12.8" for 12.8.1. NULL and a bare major stay as they are. */
const char *dotted_series(struct arena *arena, const char *version);
/* Whether `version` begins with the parts of `prefix`: 12.8.1 is within 12.8, 12.80 is not. */
bool dotted_within(const char *version, const char *prefix);
/* Nothing but numbers with single dots between them. */
bool dotted_valid(const char *text);
