#include "builder/sources/apt/control.h"

static struct span span_between(const char *start, const char *end)
{
	return (struct span){ start, end - start };
}

bool control_next_stanza(struct span *rest, struct span *stanza)
{
	const char *start = NULL, *end = NULL;
	struct span line;
	while (span_next_line(rest, &line)) {
		if (span_trim(line).len) {
			start = start ? start : line.data;
			end = line.data + line.len;
		} else if (start) {
			break;
		}
	}
	if (start)
		*stanza = span_between(start, end);
	return start != NULL;
}

static bool is_continuation(struct span text)
{
	return text.len && (text.data[0] == ' ' || text.data[0] == '\t');
}

bool control_next_field(struct span *rest, struct control_field *field)
{
	struct span line;
	while (span_next_line(rest, &line)) {
		const char *colon = memchr(line.data, ':', line.len);
		if (!colon || is_continuation(line))
			continue;
		const char *start = line.data;
		while (is_continuation(*rest))
			span_next_line(rest, &line);
		const char *end = line.data + line.len;
		field->name = span_between(start, colon);
		field->value = span_trim(span_between(colon + 1, end));
		field->text = span_between(start, end);
		return true;
	}
	return false;
}

struct span control_get(struct span stanza, const char *name)
{
	struct control_field field;
	while (control_next_field(&stanza, &field))
		if (span_is_nocase(field.name, name))
			return field.value;
	return span_of("");
}
