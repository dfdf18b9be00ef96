#pragma once
/* Growing text or bytes on the heap, always NUL-terminated. */
#include "common/arena.h"

struct buf {
	char *data;
	size_t len, capacity;
};

#define BUF_INIT ((struct buf){ 0 })

void buf_add(struct buf *buf, const void *data, size_t len);
void buf_add_str(struct buf *buf, const char *text);
void buf_add_span(struct buf *buf, struct span span);
void buf_add_char(struct buf *buf, char byte);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);
/* With `to` in place of each `from`. */
void buf_add_replaced(struct buf *buf, struct span text, const char *from, const char *to);
/* As one word of a POSIX shell, quoted only if it needs it. */
void buf_add_shell_word(struct buf *buf, const char *word);
const char *shell_quote(struct arena *arena, const char *word);
/* With control characters (but newline and tab) and invalid UTF-8 as \xNN, so that it stays text anywhere. */
void buf_add_printable(struct buf *buf, struct span text);
/* Room for `extra` more bytes; write them, then call buf_resize. */
char *buf_reserve(struct buf *buf, size_t extra);
void buf_resize(struct buf *buf, size_t len);
const char *buf_str(const struct buf *buf);
struct span buf_span(const struct buf *buf);
void buf_cleanup(struct buf *buf);
