/* URLs as RFC 3986 has them. */
#include "common/url.h"
#include "common/buf.h"
#include "common/path.h"
#include <ctype.h>
#include <strings.h>

#define LETTERS_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

/* Shorter names after /t/ are taken for ordinary folders. */
enum { SHORTEST_CONDA_TOKEN = 16 };

static struct span take(const char **cursor, size_t len)
{
	struct span taken = { *cursor, len };
	*cursor += len;
	return taken;
}

static size_t scheme_length(const char *text)
{
	size_t len = isalpha((unsigned char)*text) ? strspn(text, LETTERS_AND_DIGITS "+-.") : 0;
	return text[len] == ':' ? len : 0;
}

/* The '@' that ends the credentials. People leave '@', '/' and '#' unescaped in passwords, and those must still be
 * recognised as secret: what cannot be a port is the start of a password. */
static const char *credentials_end(const char *authority)
{
	size_t len = strcspn(authority, "/?#");
	const char *at = memrchr(authority, '@', len);
	const char *colon = memchr(authority, ':', len);
	if (at || !colon || *authority == '[')
		return at;
	bool is_port = colon + 1 + strspn(colon + 1, "0123456789") == authority + len;
	return is_port ? NULL : strchr(colon, '@');
}

struct url_parts url_split(const char *url)
{
	struct url_parts parts = { span_of(""), span_of(""), span_of("") };
	size_t scheme = scheme_length(url);
	if (scheme) {
		parts.scheme = take(&url, scheme);
		url++;
	}
	if (str_starts(url, "//")) {
		parts.has_authority = true;
		url += strlen("//");
		const char *at = credentials_end(url);
		if (at) {
			parts.credentials = take(&url, at - url);
			url++;
		}
		parts.host = take(&url, strcspn(url, "/?#"));
	}
	parts.path = take(&url, strcspn(url, "?#"));
	parts.query = take(&url, strcspn(url, "#"));
	parts.fragment = span_of(url);
	return parts;
}

char *url_join(struct arena *arena, const struct url_parts *parts)
{
	AUTO(buf) struct buf url = BUF_INIT;
	if (parts->scheme.len)
		buf_printf(&url, SPAN_FORMAT ":", SPAN_ARGS(parts->scheme));
	if (parts->has_authority)
		buf_add_str(&url, "//");
	if (parts->credentials.len)
		buf_printf(&url, SPAN_FORMAT "@", SPAN_ARGS(parts->credentials));
	buf_add_span(&url, parts->host);
	buf_add_span(&url, parts->path);
	buf_add_span(&url, parts->query);
	buf_add_span(&url, parts->fragment);
	return arena_span(arena, buf_span(&url));
}

bool url_has_scheme(const char *text)
{
	struct url_parts parts = url_split(text);
	bool is_file = span_is_nocase(parts.scheme, "file") && span_starts(parts.path, "/");
	return parts.scheme.len && (parts.has_authority || is_file);
}

static struct span host_without_default_port(const struct url_parts *parts)
{
	const char *port = span_is_nocase(parts->scheme, "https") ? ":443" : ":80";
	return span_ends(parts->host, port) ? span_slice(parts->host, 0, parts->host.len - strlen(port)) : parts->host;
}

static bool equal_but_for_case(struct span a, struct span b)
{
	return a.len == b.len && strncasecmp(a.data, b.data, a.len) == 0;
}

bool url_same_origin(const char *a, const char *b)
{
	struct url_parts first = url_split(a), second = url_split(b);
	return equal_but_for_case(first.scheme, second.scheme) &&
	       equal_but_for_case(host_without_default_port(&first), host_without_default_port(&second));
}

struct span url_host_name(const char *url)
{
	struct span host = url_split(url).host;
	if (span_eat(&host, "["))
		span_cut(host, "]", &host, NULL);
	else
		span_cut(host, ":", &host, NULL);
	return host;
}

bool url_is_upgrade(const char *from, const char *to)
{
	struct url_parts first = url_split(from), second = url_split(to);
	return span_is_nocase(second.scheme, "https") && equal_but_for_case(first.host, second.host);
}

static size_t up_to_last_slash(struct span path)
{
	const char *slash = path.len ? memrchr(path.data, '/', path.len) : NULL;
	return slash ? slash - path.data : 0;
}

/* Section 5.2.4. Unlike in a file's path, empty segments and a final slash matter. */
static struct span remove_dot_segments(struct arena *arena, struct span path)
{
	AUTO(buf) struct buf clean = BUF_INIT;
	bool more = span_eat(&path, "/");
	if (!more)
		return path;
	while (more) {
		struct span segment;
		more = span_cut(path, "/", &segment, &path);
		if (span_is(segment, "..") && clean.len)
			buf_resize(&clean, up_to_last_slash(buf_span(&clean)));
		if (!span_is(segment, ".") && !span_is(segment, ".."))
			buf_printf(&clean, "/" SPAN_FORMAT, SPAN_ARGS(segment));
		else if (!more)
			buf_add_char(&clean, '/');
	}
	return span_of(arena_span(arena, buf_span(&clean)));
}

char *url_resolve(struct arena *arena, const char *base, const char *link)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct url_parts from = url_split(base), to = url_split(link);
	if (!to.scheme.len && !to.has_authority) {
		to.has_authority = from.has_authority;
		to.credentials = from.credentials;
		to.host = from.host;
		if (!to.path.len) {
			to.path = from.path;
			to.query = to.query.len ? to.query : from.query;
		} else if (!span_starts(to.path, "/")) {
			struct span folder = span_slice(from.path, 0, up_to_last_slash(from.path));
			to.path = span_of(arena_printf(&scratch, SPAN_FORMAT "/" SPAN_FORMAT, SPAN_ARGS(folder),
						       SPAN_ARGS(to.path)));
		}
	}
	if (!to.scheme.len)
		to.scheme = from.scheme;
	to.path = remove_dot_segments(&scratch, to.path);
	return url_join(arena, &to);
}

/* '+' is escaped because S3 reads it as a space. */
static void add_escaped_path(struct buf *url, const char *path)
{
	for (; *path; path++) {
		if (strchr(LETTERS_AND_DIGITS "-._~/:@=,", *path))
			buf_add_char(url, *path);
		else
			buf_printf(url, "%%%02X", (unsigned char)*path);
	}
}

char *url_append(struct arena *arena, const char *folder, const char *path)
{
	struct url_parts parts = url_split(folder);
	AUTO(buf) struct buf joined = BUF_INIT;
	buf_add_span(&joined, parts.path);
	if (!span_ends(parts.path, "/"))
		buf_add_char(&joined, '/');
	add_escaped_path(&joined, path + strspn(path, "/"));
	parts.path = buf_span(&joined);
	return url_join(arena, &parts);
}

char *url_decode(struct arena *arena, struct span text)
{
	char *decoded = arena_span(arena, text), *out = decoded;
	for (const char *in = decoded; *in; in++) {
		bool is_escape = in[0] == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
		long byte = is_escape ? strtol((char[]){ in[1], in[2], '\0' }, NULL, 16) : 0;
		/* %00 stays as it is, so that it cannot cut a name short. */
		*out++ = byte ? (char)byte : *in;
		if (byte)
			in += 2;
	}
	*out = '\0';
	return decoded;
}

char *url_file_name(struct arena *arena, const char *url)
{
	struct span path = url_split(url).path;
	struct span name = span_slice(path, up_to_last_slash(path), path.len);
	span_eat(&name, "/");
	return url_decode(arena, name);
}

static struct url_parts split_without_credentials(const char *url)
{
	struct url_parts parts = url_split(url);
	parts.credentials = span_of("");
	struct span rest = parts.path;
	if (parts.host.len && span_eat(&rest, "/t/")) {
		size_t token = strspn(rest.data, LETTERS_AND_DIGITS "-");
		if (token >= SHORTEST_CONDA_TOKEN && rest.data[token] == '/')
			parts.path = span_slice(rest, token, rest.len);
	}
	return parts;
}

/* A secret can go by any name, so this lists what is known to be none: what forges and object stores use to pick a
 * revision or to ask for the bare file. */
static bool is_public_parameter(struct span parameter)
{
	static const char *const names[] = { "alt",	   "api-version", "at",	 "dl",	    "download", "format",
					     "generation", "inline",	  "job", "path",    "raw",	"ref",
					     "ref_type",   "rev",	  "sha", "version", "versionid" };
	struct span name, value;
	span_cut(parameter, "=", &name, &value);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (span_is_nocase(name, names[i]))
			return true;
	return span_starts(value, "${");
}

bool url_add_public_query(struct buf *out, struct span query)
{
	bool whole = true;
	char separator = '?';
	span_eat(&query, "?");
	for (struct span parameter; span_next(&query, '&', &parameter);) {
		if (is_public_parameter(parameter)) {
			buf_add_char(out, separator);
			buf_add_span(out, parameter);
			separator = '&';
		} else {
			whole = false;
		}
	}
	return whole;
}

char *url_without_credentials(struct arena *arena, const char *url)
{
	struct url_parts parts = split_without_credentials(url);
	AUTO(buf) struct buf query = BUF_INIT;
	url_add_public_query(&query, parts.query);
	parts.query = buf_span(&query);
	return url_join(arena, &parts);
}

char *url_for_message(struct arena *arena, const char *url)
{
	struct url_parts parts = split_without_credentials(url);
	parts.query = parts.fragment = span_of("");
	return url_join(arena, &parts);
}

char *url_from_path(struct arena *arena, const char *path)
{
	AUTO(buf) struct buf url = BUF_INIT;
	buf_add_str(&url, "file://");
	add_escaped_path(&url, path_absolute(arena, NULL, path));
	return arena_span(arena, buf_span(&url));
}

char *url_to_path(struct arena *arena, const char *url)
{
	struct url_parts parts = url_split(url);
	if (!span_is_nocase(parts.scheme, "file"))
		return NULL;
	char *path = url_decode(arena, parts.path);
	if (!parts.host.len || span_is_nocase(parts.host, "localhost"))
		return path;
	/* file://mirror/pypi is the usual slip for a relative path. */
	return arena_printf(arena, SPAN_FORMAT "%s", SPAN_ARGS(parts.host), path);
}
