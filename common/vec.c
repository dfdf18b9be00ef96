#include "common/vec.h"

void *vec_make_room(struct arena *arena, void *items, size_t len, size_t *capacity, size_t item_size, size_t extra)
{
	if (len + extra <= *capacity)
		return items;
	size_t doubled = len ? len * 2 : 4;
	*capacity = len + extra > doubled ? len + extra : doubled;
	void *larger = arena_alloc(arena, *capacity, item_size);
	if (len)
		memcpy(larger, items, len * item_size);
	return larger;
}
