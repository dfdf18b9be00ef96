#include "common/ini.h"
#include "common/buf.h"
#include <ctype.h>

struct ini_cursor ini_start(struct span text)
{
	span_eat(&text, "\ufeff");
	return (struct ini_cursor){ .rest = text, .section = span_of("") };
}

bool ini_next(struct ini_cursor *cursor)
{
	cursor->is_first = false;
	for (struct span raw; span_next_line(&cursor->rest, &raw);) {
		struct span line = span_trim(raw);
		if (span_eat(&line, "[")) {
			span_cut(line, "]", &cursor->section, NULL);
			cursor->is_first = true;
		} else if (line.len && !span_starts(line, "#") && !span_starts(line, ";")) {
			cursor->line = line;
			cursor->indent = line.data - raw.data;
			return true;
		}
	}
	return false;
}

/* Leaves the value, if the line is "key = value" or "key: value". */
static bool eat_key(struct span *line, const char *key)
{
	for (; *key; key++) {
		struct span next = span_take(line, 1);
		if (!next.len || (*next.data == '_' ? '-' : tolower((unsigned char)*next.data)) != *key)
			return false;
	}
	*line = span_trim(*line);
	return span_eat(line, "=") || span_eat(line, ":");
}

const char *ini_get(struct arena *arena, struct span text, const char *section, const char *key)
{
	AUTO(buf) struct buf value = BUF_INIT;
	bool found = false, in_value = false;
	size_t key_indent = SIZE_MAX;
	for (struct ini_cursor cursor = ini_start(text); ini_next(&cursor);) {
		if (cursor.is_first || cursor.indent <= key_indent) {
			key_indent = cursor.indent;
			in_value = span_is(cursor.section, section) && eat_key(&cursor.line, key);
			found |= in_value;
			if (in_value)
				buf_resize(&value, 0);
		}
		if (in_value) {
			buf_add_span(&value, cursor.line);
			buf_add_char(&value, '\n');
		}
	}
	return found ? arena_span(arena, span_trim(buf_span(&value))) : NULL;
}
