#pragma once
/* Text as editors and shells really save it, and changes to it. */
#include "common/buf.h"
#include "common/error.h"
#include "common/strlist.h"

/* To NUL-terminated UTF-8 with LF line ends and no byte order mark. Takes UTF-8, UTF-16 and UTF-32; a byte that is
 * no UTF-8 is read as Latin-1. Fails with ERR_INPUT on NUL characters, which no text holds. */
MUST_CHECK int text_decode(struct span *out, struct arena *arena, struct span bytes, struct error *err);
/* Reads a file of at most `limit` bytes, and decodes it. */
MUST_CHECK int text_read(struct span *out, struct arena *arena, const char *path, size_t limit, struct error *err);
/* With plain spaces for no-break ones and without zero-width characters, as text pasted from a web page needs. */
struct span text_plain_spaces(struct arena *arena, struct span text);
/* Replaces each ${NAME} whose variable is set. `missing`, if not NULL, receives the first name that is not. */
const char *text_expand_variables(struct arena *arena, const char *text, const char **missing);
char *text_replace(struct arena *arena, const char *text, const char *from, const char *to);

void buf_add_code_point(struct buf *buf, uint32_t code_point);

/* Splits at white space outside quotes, and removes the quotes. False if one is not closed. */
bool text_split_words(struct strlist *out, struct arena *arena, const char *text);
/* A command line that a POSIX shell splits into these words. */
const char *text_join_words(struct arena *arena, const struct strlist *words);
