#include "common/markdown.h"

enum { SHORTEST_FENCE = 3 };

const char *markdown_code(struct arena *arena, const char *text)
{
	AUTO(buf) struct buf printable = BUF_INIT, code = BUF_INIT;
	buf_add_printable(&printable, span_of(text));
	for (const char *at = buf_str(&printable); *at; at++) {
		if (*at == '|')
			buf_add_char(&code, '\\');
		buf_add_char(&code, *at == '`' ? '\'' : *at == '\n' ? ' ' : *at);
	}
	return code.len ? arena_printf(arena, "`%s`", buf_str(&code)) : "";
}

void buf_add_markdown_block(struct buf *out, const char *text)
{
	AUTO(buf) struct buf fence = BUF_INIT;
	for (const char *at = text; fence.len < SHORTEST_FENCE || (at = strstr(at, buf_str(&fence)));)
		buf_add_char(&fence, '`');
	buf_printf(out, "%s\n", buf_str(&fence));
	buf_add_printable(out, span_of(text));
	buf_printf(out, "%s%s\n", str_ends(text, "\n") ? "" : "\n", buf_str(&fence));
}
