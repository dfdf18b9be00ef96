#include "common/vec.h"

void *vec_grow(struct arena *arena, void *items, size_t len, size_t *capacity, size_t item_size)
{
	if (len < *capacity)
		return items;
	*capacity = len ? len * 2 : 4;
	void *larger = arena_alloc(arena, *capacity, item_size);
	if (len)
		memcpy(larger, items, len * item_size);
	return larger;
}
