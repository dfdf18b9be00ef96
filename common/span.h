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
/* Removes the prefix if it is there. */
bool span_eat(struct span *span, const char *prefix);
/* Splits at the first separator. Without one, `before` is everything, `after` is empty and the result false. */
bool span_cut(struct span span, const char *separator, struct span *before, struct span *after);

/* Iterators: each takes one piece off `rest` and returns false when nothing is left. */
bool span_next(struct span *rest, char separator, struct span *field);
bool span_next_line(struct span *rest, struct span *line); /* without LF or CRLF */
bool span_next_word(struct span *rest, struct span *word);

/* The whole span as a decimal number; false on anything else or on overflow. */
bool span_to_u64(struct span span, uint64_t *number);

/* The same questions of C strings. NULL equals only NULL, and starts and ends with nothing. */
bool str_is(const char *a, const char *b);
bool str_starts(const char *text, const char *prefix);
bool str_ends(const char *text, const char *suffix);
