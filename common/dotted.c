#include "common/dotted.h"
#include <ctype.h>
#include <limits.h>

static bool has_part(const char *rest)
{
	return rest && isdigit((unsigned char)*rest);
}

/* Leaves `rest` at the next part, or NULL after the last. */
static int take_part(const char **rest)
{
	long long part = 0;
	if (!has_part(*rest)) {
		*rest = NULL;
		return 0;
	}
	for (; has_part(*rest); ++*rest) {
		part = part * 10 + (**rest - '0');
		if (part > INT_MAX)
			part = INT_MAX;
	}
	*rest = **rest == '.' ? *rest + 1 : NULL;
	return (int)part;
}

int dotted_compare(const char *a, const char *b)
{
	while (a || b) {
		int left = take_part(&a), right = take_part(&b);
		if (left != right)
			return left < right ? -1 : 1;
	}
	return 0;
}

int dotted_order(const void *a, const void *b)
{
	return dotted_compare(*(const char *const *)a, *(const char *const *)b);
}

int dotted_part(const char *version, int index)
{
	for (int i = 0; i < index; i++)
		take_part(&version);
	return take_part(&version);
}

int dotted_part_count(const char *version)
{
	int count = 0;
	for (; has_part(version); count++)
		take_part(&version);
	return count;
}

const char *dotted_series(struct arena *arena, const char *version)
{
	if (dotted_part_count(version) < 2)
		return version;
	return arena_printf(arena, "%d.%d", dotted_part(version, 0), dotted_part(version, 1));
}

bool dotted_within(const char *version, const char *prefix)
{
	while (has_part(prefix)) {
		if (take_part(&version) != take_part(&prefix))
			return false;
	}
	return true;
}

bool dotted_valid(const char *text)
{
	while (has_part(text)) {
		while (has_part(text))
			text++;
		if (*text != '.')
			return !*text;
		text++;
	}
	return false;
}
