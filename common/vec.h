#pragma once
/* Growing arrays in an arena. A zeroed one is valid and empty; pushing may move the items. */
#include "common/arena.h"

#define VEC_FIELDS(type) \
	type *items; \
	size_t len, capacity
#define VEC(type) \
	struct { \
		VEC_FIELDS(type); \
	}

void *vec_make_room(struct arena *arena, void *items, size_t len, size_t *capacity, size_t item_size, size_t extra);

/* Room for `extra` more. An arena keeps every array that was outgrown, so this saves up to three quarters. */
#define vec_reserve(arena, vec, extra) \
	((vec)->items = vec_make_room(arena, (vec)->items, (vec)->len, &(vec)->capacity, \
				      sizeof(__typeof__(*(vec)->items)), extra))

/* Appends the value and returns a pointer to it. */
#define vec_push(arena, vec, ...) \
	({ \
		__auto_type vec_ = (vec); \
		__typeof__(*vec_->items) value_ = (__VA_ARGS__); \
		vec_reserve(arena, vec_, 1); \
		vec_->items[vec_->len] = value_; \
		&vec_->items[vec_->len++]; \
	})

/* `item` points at each element in turn. */
#define vec_each(item, vec) for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->len; item++)

#define vec_sort(vec, compare) \
	((vec)->len ? qsort((vec)->items, (vec)->len, sizeof(__typeof__(*(vec)->items)), compare) : (void)0)

static inline int double_order(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}
