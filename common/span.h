#pragma once
/* Borrowed bytes, for parsing. No function here allocates. */
#include "common/scope.h"
#include <string.h>

struct span {
	const char *data;
	size_t len;
};

#define SPAN_FORMAT "%.*s"
#define SPAN_ARGS(span) (int)(span).len, (span).data

static inline struct span span_of(const char *text)
{
	return (struct span){ text ? text : "", text ? strlen(text) : 0 };
}

bool span_is(struct span span, const char *text);
bool span_is_nocase(struct span span, const char *text);
bool span_equal(struct span a, struct span b);
bool span_starts(struct span span, const char *prefix);
bool span_ends(struct span span, const char *suffix);
/* The first occurrence, or NULL. */
const char *span_find(struct span span, const char *needle);
struct span span_trim(struct span span);
/* Clamped to the bytes that exist. */
struct span span_slice(struct span span, size_t offset, size_t len);
/* Takes `len` bytes off the front, or all that there are. */
struct span span_take(struct span *rest, size_t len);
/* Removes the prefix if it is there. */
bool span_eat(struct span *span, const char *prefix);
/* Splits at the first separator. Without one, `before` is everything, `after` is empty and the result false. */
bool span_cut(struct span span, const char *separator, struct span *before, struct span *after);

/* Iterators: each takes one piece off `rest` and returns false when nothing is left. */
bool span_next(struct span *rest, char separator, struct span *field);
bool span_next_line(struct span *rest, struct span *line); /* without LF or CRLF */
bool span_next_word(struct span *rest, struct span *word);
/* Of the fields that are not empty. */
size_t span_count(struct span span, char separator);

/* The whole span as a decimal number; false on anything else or on overflow. */
bool span_to_u64(struct span span, uint64_t *number);

/* The same questions of C strings. NULL equals only NULL, and starts and ends with nothing. */
bool str_is(const char *a, const char *b);
bool str_starts(const char *text, const char *prefix);
bool str_ends(const char *text, const char *suffix);
/* Both lists end with NULL. */
bool str_starts_any(const char *text, const char *const *prefixes);
bool str_contains_any(const char *text, const char *const *needles);
size_t str_common_prefix(const char *a, const char *b);
/* NULL for "", as where an empty variable counts as unset. */
const char *str_unless_empty(const char *text);
