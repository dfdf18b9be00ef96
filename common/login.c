#include "common/login.h"
#include "common/url.h"

#define AFTER_SCHEME "://"
#define URL_END " \t\n#'\"`"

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

/* With its '?'; empty if there is none before the URL ends, or the next begins. `rest` follows the login. */
static struct span query_of(struct span rest)
{
	struct span address;
	span_cut(rest, AFTER_SCHEME, &address, NULL);
	span_take(&rest, until_any(address, "?" URL_END).len);
	return span_starts(rest, "?") ? until_any(rest, URL_END) : span_of("");
}

bool login_is_in(struct span text)
{
	AUTO(buf) struct buf ignored = BUF_INIT;
	while (span_cut(text, AFTER_SCHEME, NULL, &text)) {
		struct span login = span_take(&text, login_length(text));
		if ((login.len && !span_find(login, "${")) || !url_add_public_query(&ignored, query_of(text)))
			return true;
	}
	return false;
}

void login_add_printable_without(struct buf *out, struct span text)
{
	AUTO(buf) struct buf public = BUF_INIT;
	struct span before;
	while (span_cut(text, AFTER_SCHEME, &before, &text)) {
		buf_add_span(&public, before);
		buf_add_str(&public, AFTER_SCHEME);
		span_take(&text, login_length(text));
		struct span query = query_of(text);
		if (query.len) {
			buf_add_span(&public, span_take(&text, query.data - text.data));
			url_add_public_query(&public, span_take(&text, query.len));
		}
	}
	buf_add_span(&public, before);
	buf_add_printable(out, buf_span(&public));
}
