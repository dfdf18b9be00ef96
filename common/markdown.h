#pragma once
/* Untrusted text in Markdown. It is always set as code, so that it cannot become a link, a mention or markup. */
#include "common/buf.h"

/* On one line, also inside a table's cell. Nothing for NULL or "". */
const char *markdown_code(struct arena *arena, const char *text);
void buf_add_markdown_block(struct buf *out, const char *text);
