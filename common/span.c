#include "common/span.h"
#include <ctype.h>
#include <strings.h>

bool span_equal(struct span a, struct span b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

bool span_is(struct span span, const char *text)
{
	return span_equal(span, span_of(text));
}

bool span_is_nocase(struct span span, const char *text)
{
	return span.len == strlen(text) && (span.len == 0 || strncasecmp(span.data, text, span.len) == 0);
}

bool span_starts(struct span span, const char *prefix)
{
	return span_is(span_slice(span, 0, strlen(prefix)), prefix);
}

bool span_ends(struct span span, const char *suffix)
{
	size_t len = strlen(suffix);
	return span.len >= len && span_is(span_slice(span, span.len - len, len), suffix);
}

const char *span_find(struct span span, const char *needle)
{
	return span.len ? memmem(span.data, span.len, needle, strlen(needle)) : NULL;
}

struct span span_slice(struct span span, size_t offset, size_t len)
{
	if (!span.data)
		return span_of("");
	if (offset > span.len)
		offset = span.len;
	return (struct span){ span.data + offset, len < span.len - offset ? len : span.len - offset };
}

static struct span trim_start(struct span span)
{
	size_t blanks = 0;
	while (blanks < span.len && isspace((unsigned char)span.data[blanks]))
		blanks++;
	return span_slice(span, blanks, SIZE_MAX);
}

struct span span_trim(struct span span)
{
	span = trim_start(span);
	while (span.len && isspace((unsigned char)span.data[span.len - 1]))
		span.len--;
	return span;
}

struct span span_take(struct span *rest, size_t len)
{
	struct span taken = span_slice(*rest, 0, len);
	*rest = span_slice(*rest, len, SIZE_MAX);
	return taken;
}

bool span_eat(struct span *span, const char *prefix)
{
	if (!span_starts(*span, prefix))
		return false;
	*span = span_slice(*span, strlen(prefix), SIZE_MAX);
	return true;
}

bool span_cut(struct span span, const char *separator, struct span *before, struct span *after)
{
	const char *found = span_find(span, separator);
	size_t offset = found ? (size_t)(found - span.data) : span.len;
	if (before)
		*before = span_slice(span, 0, offset);
	if (after)
		*after = span_slice(span, offset + strlen(separator), SIZE_MAX);
	return found != NULL;
}

bool span_next(struct span *rest, char separator, struct span *field)
{
	if (!rest->len)
		return false;
	const char *found = memchr(rest->data, separator, rest->len);
	*field = (struct span){ rest->data, found ? (size_t)(found - rest->data) : rest->len };
	*rest = span_slice(*rest, field->len + 1, SIZE_MAX);
	return true;
}

bool span_next_line(struct span *rest, struct span *line)
{
	if (!span_next(rest, '\n', line))
		return false;
	if (line->len && line->data[line->len - 1] == '\r')
		line->len--;
	return true;
}

size_t span_count(struct span span, char separator)
{
	size_t count = 0;
	for (struct span field; span_next(&span, separator, &field);)
		count += field.len > 0;
	return count;
}

bool span_next_word(struct span *rest, struct span *word)
{
	*rest = trim_start(*rest);
	size_t len = 0;
	while (len < rest->len && !isspace((unsigned char)rest->data[len]))
		len++;
	*word = span_slice(*rest, 0, len);
	*rest = span_slice(*rest, len, SIZE_MAX);
	return len > 0;
}

bool span_to_u64(struct span span, uint64_t *number)
{
	uint64_t value = 0;
	for (size_t i = 0; i < span.len; i++) {
		if (!isdigit((unsigned char)span.data[i]) || __builtin_mul_overflow(value, 10, &value) ||
		    __builtin_add_overflow(value, span.data[i] - '0', &value))
			return false;
	}
	if (span.len)
		*number = value;
	return span.len > 0;
}

bool str_is(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

bool str_starts(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool str_ends(const char *text, const char *suffix)
{
	return text && span_ends(span_of(text), suffix);
}

bool str_starts_any(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (str_starts(text, *prefixes))
			return true;
	return false;
}

bool str_contains_any(const char *text, const char *const *needles)
{
	for (; text && *needles; needles++)
		if (strstr(text, *needles))
			return true;
	return false;
}

size_t str_common_prefix(const char *a, const char *b)
{
	size_t len = 0;
	while (a[len] && a[len] == b[len])
		len++;
	return len;
}

const char *str_unless_empty(const char *text)
{
	return text && *text ? text : NULL;
}
