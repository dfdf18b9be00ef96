#pragma once
/* Logins that stand in URLs, anywhere in a text. Messages quote what users typed, well formed or not. */
#include "common/buf.h"

bool login_is_in(struct span text);
/* As buf_add_printable, with the "user:password@" of every URL left out. */
void login_add_printable_without(struct buf *out, struct span text);
