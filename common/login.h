#pragma once
/* Logins and tokens that stand in URLs, anywhere in a text. Messages quote what users typed, well formed or not. */
#include "common/buf.h"

bool login_is_in(struct span text);
/* As buf_add_printable, with the "user:password@" of every URL left out, and what in its query may be secret. */
void login_add_printable_without(struct buf *out, struct span text);
