#include "common/one_line.h"

void buf_add_one_line(struct buf *out, struct span text)
{
	struct span line, rest;
	while (span_cut(text, "\n", &line, &rest)) {
		buf_add_span(out, line);
		buf_add_str(out, span_starts(rest, " ") ? " " : "\\x0a");
		while (span_eat(&rest, " "))
			continue;
		text = rest;
	}
	buf_add_span(out, text);
}

const char *one_line(struct arena *arena, const char *text)
{
	AUTO(buf) struct buf line = BUF_INIT;
	buf_add_one_line(&line, span_of(text));
	return arena_span(arena, buf_span(&line));
}
