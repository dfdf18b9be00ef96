#include "common/text.h"

#include <fcntl.h>

enum {
	BYTE_ORDER_MARK = 0xfeff,
	HIGH_SURROGATE = 0xd800,
	LOW_SURROGATE = 0xdc00,
	AFTER_SURROGATES = 0xe000,
	FIRST_ASTRAL = 0x10000,
	LAST_CODE_POINT = 0x10ffff,
	REPLACEMENT_CHARACTER = 0xfffd,
	READ_SIZE = 65536,
};

struct encoding {
	size_t unit_size;
	bool big_endian;
};

void buf_add_code_point(struct buf *buf, uint32_t code_point)
{
	static const unsigned char lead[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	if (code_point > LAST_CODE_POINT || (code_point >= HIGH_SURROGATE && code_point < AFTER_SURROGATES))
		code_point = REPLACEMENT_CHARACTER;
	int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= FIRST_ASTRAL);
	buf_add_char(buf, (char)(lead[more] | code_point >> (6 * more)));
	while (more--)
		buf_add_char(buf, (char)(0x80 | (code_point >> (6 * more) & 0x3f)));
}

/* By the byte order mark, else by where the zeros of a first ASCII character lie. */
static struct encoding detect_encoding(struct span bytes)
{
	const unsigned char *head = (const unsigned char *)bytes.data;
	if (bytes.len >= 4 && !head[2] && !head[3] && head[0])
		return (struct encoding){ 4, false };
	if (bytes.len >= 4 && !head[0] && !head[1] && head[3])
		return (struct encoding){ 4, true };
	if (bytes.len >= 2 && ((head[0] == 0xff && head[1] == 0xfe) || (head[0] && !head[1])))
		return (struct encoding){ 2, false };
	if (bytes.len >= 2 && ((head[0] == 0xfe && head[1] == 0xff) || (!head[0] && head[1])))
		return (struct encoding){ 2, true };
	return (struct encoding){ 1, false };
}

static uint32_t take_unit(struct span *rest, struct encoding encoding)
{
	uint32_t unit = 0;
	for (size_t i = 0; i < encoding.unit_size && i < rest->len; i++) {
		size_t place = encoding.big_endian ? encoding.unit_size - 1 - i : i;
		unit |= (uint32_t)(unsigned char)rest->data[i] << (8 * place);
	}
	span_take(rest, encoding.unit_size);
	return unit;
}

static uint32_t finish_utf8(struct span *rest, uint32_t lead)
{
	size_t more = (lead >= 0xc2) + (lead >= 0xe0) + (lead >= 0xf0);
	if (!more || more > rest->len)
		return lead;
	uint32_t code_point = lead & (0x3f >> more);
	for (size_t i = 0; i < more; i++) {
		if ((rest->data[i] & 0xc0) != 0x80)
			return lead;
		code_point = code_point << 6 | (rest->data[i] & 0x3f);
	}
	span_take(rest, more);
	return code_point;
}

static uint32_t take_code_point(struct span *rest, struct encoding encoding)
{
	uint32_t unit = take_unit(rest, encoding);
	if (encoding.unit_size == 1)
		return finish_utf8(rest, unit);
	if (encoding.unit_size == 2 && unit >= HIGH_SURROGATE && unit < LOW_SURROGATE)
		return FIRST_ASTRAL + ((unit - HIGH_SURROGATE) << 10) + (take_unit(rest, encoding) - LOW_SURROGATE);
	return unit;
}

int text_decode(struct span *out, struct arena *arena, struct span bytes, struct error *err)
{
	struct encoding encoding = detect_encoding(bytes);
	AUTO(buf) struct buf text = BUF_INIT;
	bool after_return = false;
	while (bytes.len) {
		uint32_t code_point = take_code_point(&bytes, encoding);
		if (!code_point)
			return error_set(err, ERR_INPUT, "not a text file: it holds NUL bytes");
		if (code_point != BYTE_ORDER_MARK && !(code_point == '\n' && after_return))
			buf_add_code_point(&text, code_point == '\r' ? '\n' : code_point);
		after_return = code_point == '\r';
	}
	*out = (struct span){ arena_span(arena, buf_span(&text)), text.len };
	return 0;
}

int text_read(struct span *out, struct arena *arena, const char *path, size_t limit, struct error *err)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, ERR_INPUT, "cannot open '%s'", path);

	AUTO(buf) struct buf bytes = BUF_INIT;
	for (ssize_t got; (got = read(fd, buf_reserve(&bytes, READ_SIZE), READ_SIZE)) != 0;) {
		if (got < 0 && errno != EINTR)
			return error_sys(err, ERR_INPUT, "cannot read '%s'", path);
		buf_resize(&bytes, bytes.len + (got < 0 ? 0 : got));
		if (bytes.len > limit)
			return error_set(err, ERR_INPUT, "'%s' is larger than the limit of %zu MiB", path, limit >> 20);
	}
	if (text_decode(out, arena, buf_span(&bytes), err) < 0)
		return error_wrap(err, "%s", path);
	return 0;
}

struct span text_plain_spaces(struct arena *arena, struct span text)
{
	AUTO(buf) struct buf plain = BUF_INIT;
	while (text.len) {
		if (span_eat(&text, "\u00a0") || span_eat(&text, "\u202f")) {
			buf_add_char(&plain, ' ');
		} else if (!span_eat(&text, "\u200b")) {
			buf_add_char(&plain, text.data[0]);
			text = span_slice(text, 1, text.len);
		}
	}
	return (struct span){ arena_span(arena, buf_span(&plain)), plain.len };
}

const char *text_expand_variables(struct arena *arena, const char *text, const char **missing)
{
	AUTO(buf) struct buf expanded = BUF_INIT;
	struct span rest = span_of(text), before, reference, name, after;
	while (span_cut(rest, "${", &before, &reference) && span_cut(reference, "}", &name, &after)) {
		const char *variable = arena_span(arena, name);
		const char *value = getenv(variable);
		buf_add_span(&expanded, before);
		if (value)
			buf_add_str(&expanded, value);
		else
			buf_printf(&expanded, "${%s}", variable);
		if (!value && missing && !*missing)
			*missing = variable;
		rest = after;
	}
	buf_add_span(&expanded, rest);
	return arena_span(arena, buf_span(&expanded));
}

char *text_replace(struct arena *arena, const char *text, const char *from, const char *to)
{
	AUTO(buf) struct buf replaced = BUF_INIT;
	buf_add_replaced(&replaced, span_of(text), from, to);
	return arena_span(arena, buf_span(&replaced));
}

bool text_split_words(struct strlist *out, struct arena *arena, const char *text)
{
	static const char white_space[] = " \t\n";
	*out = (struct strlist){ 0 };
	while (*(text += strspn(text, white_space))) {
		AUTO(buf) struct buf word = BUF_INIT;
		char quote = 0;
		for (; *text && (quote || !strchr(white_space, *text)); text++) {
			if (quote ? *text == quote : *text == '"' || *text == '\'')
				quote = quote ? 0 : *text;
			else
				buf_add_char(&word, *text);
		}
		if (quote)
			return false;
		strlist_add(arena, out, arena_span(arena, buf_span(&word)));
	}
	return true;
}

const char *text_join_words(struct arena *arena, const struct strlist *words)
{
	AUTO(buf) struct buf line = BUF_INIT;
	vec_each (word, words) {
		if (line.len)
			buf_add_char(&line, ' ');
		buf_add_shell_word(&line, *word);
	}
	return arena_span(arena, buf_span(&line));
}
