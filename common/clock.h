#pragma once
#include "common/arena.h"

enum { SECONDS_PER_DAY = 86400 };

/* Monotonic seconds. */
double clock_seconds(void);
/* Takes YYYY-MM-DD, optionally with a time as RFC 3339 gives it. */
bool clock_parse(const char *text, int64_t *unix_time);
/* Takes a number and one of s, m, h, d, w. */
bool clock_parse_duration(const char *text, int64_t *seconds);
/* "2026-06-01T12:00:00Z" */
const char *clock_format(struct arena *arena, int64_t unix_time);
