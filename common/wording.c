#include "common/wording.h"

const char *wording_count(struct arena *arena, size_t count, const char *noun)
{
	return arena_printf(arena, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static const char *join_first(struct arena *arena, const struct strlist *items, size_t count)
{
	return strlist_join(arena, &(struct strlist){ .items = items->items, .len = count }, ", ");
}

const char *wording_list(struct arena *arena, const struct strlist *items)
{
	if (items->len < 2)
		return join_first(arena, items, items->len);
	return arena_printf(arena, "%s and %s", join_first(arena, items, items->len - 1), items->items[items->len - 1]);
}

const char *wording_some(struct arena *arena, const struct strlist *items, size_t most)
{
	if (items->len <= most)
		return join_first(arena, items, items->len);
	return arena_printf(arena, "%s and %zu more", join_first(arena, items, most), items->len - most);
}
