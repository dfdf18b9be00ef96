#pragma once
/* Memory that is freed all at once. An arena has one writing thread. Running out of memory ends the process. */
#include "common/span.h"
#include <stdarg.h>

struct arena {
	struct arena_block *blocks;
	struct arena_deferred *deferred;
};

#define ARENA_INIT ((struct arena){ 0 })

/* Zeroed and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
#define arena_new(arena, type) ((type *)arena_alloc(arena, 1, sizeof(type)))
#define arena_array(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))

/* Room for `len` characters, and a NUL after them. */
char *arena_text(struct arena *arena, size_t len) __attribute__((returns_nonnull));
char *arena_str(struct arena *arena, const char *text); /* NULL stays NULL */
char *arena_span(struct arena *arena, struct span span) __attribute__((returns_nonnull));
char *arena_lower(struct arena *arena, struct span span);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3) __attribute__((returns_nonnull));
char *arena_vprintf(struct arena *arena, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Calls release(resource) when the arena ends, latest first. */
void arena_defer(struct arena *arena, void (*release)(void *), void *resource);
void arena_defer_close(struct arena *arena, int fd);
/* Moves all of `other`, such as a finished job's results, into `arena`. */
void arena_adopt(struct arena *arena, struct arena *other);
void arena_cleanup(struct arena *arena);

/* For the few things that outlive or outgrow an arena. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *pointer, size_t size) __attribute__((returns_nonnull));
