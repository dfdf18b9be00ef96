#include "common/percent.h"
#include "common/buf.h"
#include <ctype.h>

char *percent_encode(struct arena *arena, const char *text)
{
	AUTO(buf) struct buf encoded = BUF_INIT;
	for (; text && *text; text++) {
		if (isalnum((unsigned char)*text) || strchr("-._~", *text))
			buf_add_char(&encoded, *text);
		else
			buf_printf(&encoded, "%%%02X", (unsigned char)*text);
	}
	return arena_span(arena, buf_span(&encoded));
}
