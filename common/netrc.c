#include "common/netrc.h"
#include "common/buf.h"

/* A word, or text in double quotes where a backslash escapes the next character. */
static const char *take_value(struct arena *arena, struct span *rest)
{
	struct span word = span_of("");
	*rest = span_trim(*rest);
	if (!span_eat(rest, "\"")) {
		span_next_word(rest, &word);
		return arena_span(arena, word);
	}
	AUTO(buf) struct buf value = BUF_INIT;
	while (rest->len && !span_eat(rest, "\"")) {
		span_eat(rest, "\\");
		buf_add_span(&value, span_take(rest, 1));
	}
	return arena_span(arena, buf_span(&value));
}

/* A macro runs to the next empty line. */
static void skip_macro(struct span *rest)
{
	struct span line;
	while (span_next_line(rest, &line) && span_trim(line).len)
		continue;
}

void netrc_parse(struct netrc *out, struct arena *arena, struct span text)
{
	struct netrc_entry stray, *entry = &stray;
	for (struct span word; span_next_word(&text, &word);) {
		if (span_is_nocase(word, "machine") || span_is_nocase(word, "default")) {
			const char *machine = span_is_nocase(word, "machine") ? take_value(arena, &text) : NULL;
			vec_push(arena, out, (struct netrc_entry){ machine, "", "" });
			entry = &out->items[out->len - 1];
		} else if (span_is_nocase(word, "login")) {
			entry->user = take_value(arena, &text);
		} else if (span_is_nocase(word, "password")) {
			entry->password = take_value(arena, &text);
		} else if (span_is_nocase(word, "account")) {
			take_value(arena, &text);
		} else if (span_is_nocase(word, "macdef")) {
			skip_macro(&text);
		} else if (span_starts(word, "#")) {
			span_cut(text, "\n", NULL, &text);
		}
	}
}
