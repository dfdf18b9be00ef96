#pragma once
/* A hash map from borrowed strings to pointers, in an arena. A zeroed one is valid and empty.
 * vec_each(entry, &map) visits the entries in the order of insertion. */
#include "common/vec.h"

struct map_entry {
	const char *key;
	void *value;
	uint64_t hash;
};

struct map {
	VEC_FIELDS(struct map_entry);
	uint32_t *slots;
	size_t slot_count;
};

void *map_get(const struct map *map, const char *key);
void *map_get_span(const struct map *map, struct span key);
bool map_has(const struct map *map, const char *key);
/* The map's own copy of the key, or NULL. */
const char *map_key(const struct map *map, const char *key);
/* As vec_reserve. */
void map_reserve(struct arena *arena, struct map *map, size_t extra);
/* Returns whether the key was new. */
bool map_put(struct arena *arena, struct map *map, const char *key, const void *value);

uint64_t hash_bytes(struct span bytes);
