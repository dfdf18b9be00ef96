#include "common/map.h"

uint64_t hash_bytes(struct span bytes)
{
	/* Eight bytes a round: the keys are mostly long paths and mangled names. */
	const uint64_t multiplier = 0x9e3779b97f4a7c15;
	uint64_t hash = bytes.len;
	for (size_t offset = 0; offset < bytes.len; offset += sizeof(uint64_t)) {
		uint64_t word = 0;
		if (bytes.len - offset >= sizeof(word))
			memcpy(&word, bytes.data + offset, sizeof(word));
		else
			memcpy(&word, bytes.data + offset, bytes.len - offset);
		hash = (hash ^ word) * multiplier;
		hash ^= hash >> 32;
	}
	hash *= multiplier;
	return hash ^ (hash >> 32);
}

/* A slot holds an entry's index plus one. This is the key's slot, or the empty one where it would go. */
static uint32_t *find_slot(const struct map *map, struct span key, uint64_t hash)
{
	for (size_t probe = hash;; probe++) {
		uint32_t *slot = &map->slots[probe & (map->slot_count - 1)];
		if (!*slot)
			return slot;
		const struct map_entry *entry = &map->items[*slot - 1];
		if (entry->hash == hash && span_is(key, entry->key))
			return slot;
	}
}

static struct map_entry *find_entry(const struct map *map, struct span key)
{
	uint32_t slot = map->len ? *find_slot(map, key, hash_bytes(key)) : 0;
	return slot ? &map->items[slot - 1] : NULL;
}

void *map_get_span(const struct map *map, struct span key)
{
	const struct map_entry *entry = find_entry(map, key);
	return entry ? entry->value : NULL;
}

void *map_get(const struct map *map, const char *key)
{
	return key ? map_get_span(map, span_of(key)) : NULL;
}

const char *map_key(const struct map *map, const char *key)
{
	const struct map_entry *entry = find_entry(map, span_of(key));
	return entry ? entry->key : NULL;
}

bool map_has(const struct map *map, const char *key)
{
	return key && find_entry(map, span_of(key));
}

static void reserve_slots(struct arena *arena, struct map *map, size_t extra)
{
	size_t needed = 2 * (map->len + extra);
	if (needed <= map->slot_count)
		return;
	while (map->slot_count < needed)
		map->slot_count = map->slot_count ? map->slot_count * 2 : 16;
	map->slots = arena_array(arena, uint32_t, map->slot_count);
	for (size_t i = 0; i < map->len; i++) {
		size_t probe = map->items[i].hash;
		while (map->slots[probe & (map->slot_count - 1)])
			probe++;
		map->slots[probe & (map->slot_count - 1)] = (uint32_t)i + 1;
	}
}

void map_reserve(struct arena *arena, struct map *map, size_t extra)
{
	vec_reserve(arena, map, extra);
	reserve_slots(arena, map, extra);
}

bool map_put(struct arena *arena, struct map *map, const char *key, const void *value)
{
	reserve_slots(arena, map, 1);
	struct span text = span_of(key);
	uint64_t hash = hash_bytes(text);
	uint32_t *slot = find_slot(map, text, hash);
	if (*slot) {
		map->items[*slot - 1].value = (void *)value;
		return false;
	}
	vec_push(arena, map, (struct map_entry){ key, (void *)value, hash });
	*slot = (uint32_t)map->len;
	return true;
}
