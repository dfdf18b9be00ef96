#include "common/buf.h"
#include <stdio.h>

char *buf_reserve(struct buf *buf, size_t extra)
{
	if (!buf->data || extra >= buf->capacity - buf->len) {
		size_t needed = buf->len + extra + 1;
		buf->capacity = needed > buf->capacity * 2 ? needed + 63 : buf->capacity * 2;
		buf->data = xrealloc(buf->data, buf->capacity);
		buf->data[buf->len] = '\0';
	}
	return buf->data + buf->len;
}

void buf_resize(struct buf *buf, size_t len)
{
	buf_reserve(buf, len > buf->len ? len - buf->len : 0);
	buf->len = len;
	buf->data[len] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t len)
{
	char *end = buf_reserve(buf, len);
	if (len)
		memcpy(end, data, len);
	end[len] = '\0';
	buf->len += len;
}

void buf_add_span(struct buf *buf, struct span span)
{
	buf_add(buf, span.data, span.len);
}

void buf_add_str(struct buf *buf, const char *text)
{
	buf_add_span(buf, span_of(text));
}

void buf_add_char(struct buf *buf, char byte)
{
	buf_add(buf, &byte, 1);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	va_list again;
	va_copy(again, args);
	char *end = buf_reserve(buf, 0);
	size_t room = buf->capacity - buf->len;
	int len = vsnprintf(end, room, format, args);
	if (len > 0 && (size_t)len >= room)
		vsnprintf(buf_reserve(buf, len), (size_t)len + 1, format, again);
	va_end(again);
	if (len > 0)
		buf->len += len;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

void buf_add_replaced(struct buf *buf, struct span text, const char *from, const char *to)
{
	struct span before;
	while (span_cut(text, from, &before, &text)) {
		buf_add_span(buf, before);
		buf_add_str(buf, to);
	}
	buf_add_span(buf, before);
}

void buf_add_shell_word(struct buf *buf, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
	if (*word && !word[strspn(word, plain)]) {
		buf_add_str(buf, word);
		return;
	}
	buf_add_char(buf, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buf_add_str(buf, "'\\''");
		else
			buf_add_char(buf, *word);
	}
	buf_add_char(buf, '\'');
}

const char *shell_quote(struct arena *arena, const char *word)
{
	AUTO(buf) struct buf quoted = BUF_INIT;
	buf_add_shell_word(&quoted, word);
	return arena_span(arena, buf_span(&quoted));
}

/* The length of the printable character that starts `text`, or 0. RFC 3629 gives the ranges. */
static size_t printable_length(struct span text)
{
	const unsigned char *bytes = (const unsigned char *)text.data;
	if (bytes[0] < 0x80)
		return (bytes[0] >= ' ' && bytes[0] != 0x7f) || bytes[0] == '\n' || bytes[0] == '\t';
	size_t len = bytes[0] >= 0xf8 ? 0 : bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : bytes[0] >= 0xc0 ? 2 : 0;
	if (!len || len > text.len)
		return 0;
	uint32_t code = bytes[0] & (0x7f >> len);
	for (size_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	/* Two-byte characters start past the C1 controls, which terminals obey. */
	static const uint32_t lowest[] = { [2] = 0xa0, [3] = 0x800, [4] = 0x10000 };
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	bool non_character = code == 0xfffe || code == 0xffff;
	bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
	return code < lowest[len] || code > 0x10ffff || surrogate || non_character || reorders ? 0 : len;
}

void buf_add_printable(struct buf *buf, struct span text)
{
	while (text.len) {
		size_t len = printable_length(text);
		if (len)
			buf_add(buf, text.data, len);
		else
			buf_printf(buf, "\\x%02x", (unsigned char)text.data[0]);
		text = span_slice(text, len ? len : 1, SIZE_MAX);
	}
}

const char *buf_str(const struct buf *buf)
{
	return buf->data ? buf->data : "";
}

struct span buf_span(const struct buf *buf)
{
	return (struct span){ buf_str(buf), buf->len };
}

void buf_cleanup(struct buf *buf)
{
	free(buf->data);
	*buf = BUF_INIT;
}
