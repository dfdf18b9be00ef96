#include "common/login.h"

#define AFTER_SCHEME "://"

static struct span until_any(struct span text, const char *stops)
{
	size_t len = 0;
	while (len < text.len && !strchr(stops, text.data[len]))
		len++;
	return span_slice(text, 0, len);
}

/* What follows the colon is no port, so it is a password with a slash that should have been escaped. */
static bool breaks_off_in_password(struct span authority)
{
	struct span port;
	uint64_t number;
	return !span_starts(authority, "[") && span_cut(authority, ":", NULL, &port) && !span_to_u64(port, &number);
}

/* With its '@'. `rest` follows the scheme. */
static size_t login_length(struct span rest)
{
	struct span word = until_any(rest, " \t\n"), authority = until_any(word, "/");
	if (!span_find(authority, "@") && breaks_off_in_password(authority))
		authority = word;
	const char *at = memrchr(authority.data, '@', authority.len);
	return at ? at + 1 - rest.data : 0;
}

bool login_is_in(struct span text)
{
	while (span_cut(text, AFTER_SCHEME, NULL, &text))
		if (login_length(text) && !span_find(span_slice(text, 0, login_length(text)), "${"))
			return true;
	return false;
}

void login_add_printable_without(struct buf *out, struct span text)
{
	struct span before, rest;
	while (span_cut(text, AFTER_SCHEME, &before, &rest)) {
		buf_add_printable(out, before);
		buf_add_str(out, AFTER_SCHEME);
		text = span_slice(rest, login_length(rest), SIZE_MAX);
	}
	buf_add_printable(out, text);
}
