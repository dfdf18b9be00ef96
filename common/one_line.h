#pragma once
/* Keeps a name from a package from passing for a line of our own. */
#include "common/buf.h"

/* A line break becomes \x0a, or one space where the next line is indented, as in our own longer messages. */
void buf_add_one_line(struct buf *out, struct span text);
const char *one_line(struct arena *arena, const char *text);
