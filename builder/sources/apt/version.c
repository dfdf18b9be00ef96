/* Debian Policy, section 5.6.12. */
#include "builder/sources/apt/version.h"
#include <ctype.h>
#include <limits.h>

struct version_parts {
	struct span epoch, upstream, revision;
};

static struct version_parts split_version(const char *version)
{
	struct version_parts parts = { span_of(""), span_of(version), span_of("") };
	const char *colon = strchr(version, ':');
	if (colon) {
		parts.epoch = (struct span){ version, colon - version };
		parts.upstream = span_of(colon + 1);
	}
	const char *hyphen = strrchr(parts.upstream.data, '-');
	if (hyphen) {
		parts.upstream.len = hyphen - parts.upstream.data;
		parts.revision = span_of(hyphen + 1);
	}
	return parts;
}

/* Takes the leading digits, or the leading other characters. */
static struct span take_run(struct span *rest, bool digits)
{
	size_t len = 0;
	while (len < rest->len && (isdigit((unsigned char)rest->data[len]) != 0) == digits)
		len++;
	struct span run = { rest->data, len };
	*rest = span_slice(*rest, len, rest->len);
	return run;
}

/* A tilde comes before the end of the text, and letters before everything else. */
static int weight_at(struct span text, size_t index)
{
	if (index >= text.len)
		return 0;
	unsigned char character = text.data[index];
	if (character == '~')
		return -1;
	return isalpha(character) ? character : character + UCHAR_MAX;
}

static int compare_text(struct span a, struct span b)
{
	int order = 0;
	for (size_t i = 0; !order && (i < a.len || i < b.len); i++)
		order = weight_at(a, i) - weight_at(b, i);
	return order;
}

/* As text, because a number may be longer than any integer. */
static int compare_numbers(struct span a, struct span b)
{
	while (span_eat(&a, "0") || span_eat(&b, "0"))
		continue;
	if (a.len != b.len)
		return a.len < b.len ? -1 : 1;
	return memcmp(a.data, b.data, a.len);
}

static int compare_part(struct span a, struct span b)
{
	int order = 0;
	while (!order && (a.len || b.len)) {
		order = compare_text(take_run(&a, false), take_run(&b, false));
		if (!order)
			order = compare_numbers(take_run(&a, true), take_run(&b, true));
	}
	return order;
}

int deb_version_compare(const char *a, const char *b)
{
	struct version_parts first = split_version(a), second = split_version(b);
	int order = compare_part(first.epoch, second.epoch);
	if (!order)
		order = compare_part(first.upstream, second.upstream);
	return order ? order : compare_part(first.revision, second.revision);
}

const char *deb_version_numbers(struct arena *arena, const char *version)
{
	const char *upstream = split_version(version).upstream.data;
	size_t len = strspn(upstream, "0123456789.");
	while (len && upstream[len - 1] == '.')
		len--;
	return arena_span(arena, (struct span){ upstream, len });
}
