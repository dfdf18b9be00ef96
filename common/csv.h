#pragma once
/* Fields of comma-separated values, as in a wheel's RECORD. */
#include "common/buf.h"

/* Takes one field and its comma off a line. A quoted one is spelled out in `storage`. */
struct span csv_take_field(struct span *line, struct buf *storage);
/* Quoted only if it needs it. */
void buf_add_csv_field(struct buf *out, const char *text);
