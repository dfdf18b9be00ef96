#include "common/arena.h"
#include <ctype.h>
#include <stdalign.h>
#include <stdio.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ONE_BLOCK_EACH 1
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define ONE_BLOCK_EACH 1
#endif

/* Blocks double, so a short-lived arena costs little. Under ASan each allocation is alone, so overruns are seen. */
#ifdef ONE_BLOCK_EACH
enum { FIRST_BLOCK = 0, MAX_BLOCK_SIZE = 0 };
#else
enum { FIRST_BLOCK = 512, MAX_BLOCK_SIZE = 256 * 1024 };
#endif

enum { EXIT_OUT_OF_MEMORY = 5 };

struct arena_block {
	struct arena_block *next;
	size_t used, size;
	alignas(max_align_t) char data[];
};

struct arena_deferred {
	struct arena_deferred *next;
	void (*release)(void *);
	void *resource;
};

static _Noreturn void out_of_memory(void)
{
	fputs("envbuild: out of memory\n", stderr);
	_exit(EXIT_OUT_OF_MEMORY);
}

void *xcalloc(size_t count, size_t size)
{
	void *pointer = calloc(count ? count : 1, size ? size : 1);
	if (!pointer)
		out_of_memory();
	return pointer;
}

void *xrealloc(void *pointer, size_t size)
{
	pointer = realloc(pointer, size ? size : 1);
	if (!pointer)
		out_of_memory();
	return pointer;
}

static void *allocate(struct arena *arena, size_t bytes, size_t alignment)
{
	struct arena_block *current = arena->blocks;
	if (current) {
		size_t start = (current->used + alignment - 1) & ~(alignment - 1);
		if (start <= current->size && bytes <= current->size - start) {
			current->used = start + bytes;
			return current->data + start;
		}
	}
	size_t size = current ? current->size * 2 : FIRST_BLOCK;
	if (size > MAX_BLOCK_SIZE)
		size = MAX_BLOCK_SIZE;
	bool alone = bytes > size / 2;
	if (alone)
		size = bytes;
	struct arena_block *block = xcalloc(1, sizeof(*block) + size);
	block->size = size;
	block->used = bytes;
	/* A block that is full from the start goes behind the current one, whose room is still of use. */
	struct arena_block **link = alone && current ? &current->next : &arena->blocks;
	block->next = *link;
	*link = block;
	return block->data;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
	size_t bytes;
	if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
		out_of_memory();
	return allocate(arena, bytes, alignof(max_align_t));
}

char *arena_text(struct arena *arena, size_t len)
{
	return allocate(arena, len + 1, 1);
}

char *arena_span(struct arena *arena, struct span span)
{
	char *copy = arena_text(arena, span.len);
	if (span.len)
		memcpy(copy, span.data, span.len);
	return copy;
}

char *arena_str(struct arena *arena, const char *text)
{
	return text ? arena_span(arena, span_of(text)) : NULL;
}

char *arena_lower(struct arena *arena, struct span span)
{
	char *copy = arena_span(arena, span);
	for (size_t i = 0; i < span.len; i++)
		copy[i] = (char)tolower((unsigned char)copy[i]);
	return copy;
}

char *arena_vprintf(struct arena *arena, const char *format, va_list args)
{
	char short_text[256];
	va_list again;
	va_copy(again, args);
	int len = vsnprintf(short_text, sizeof(short_text), format, args);
	if (len < 0)
		out_of_memory();
	char *text = arena_text(arena, len);
	if ((size_t)len < sizeof(short_text))
		memcpy(text, short_text, len);
	else
		vsnprintf(text, (size_t)len + 1, format, again);
	va_end(again);
	return text;
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	char *text = arena_vprintf(arena, format, args);
	va_end(args);
	return text;
}

void arena_defer(struct arena *arena, void (*release)(void *), void *resource)
{
	struct arena_deferred *deferred = arena_new(arena, struct arena_deferred);
	*deferred = (struct arena_deferred){ arena->deferred, release, resource };
	arena->deferred = deferred;
}

static void close_descriptor(void *fd)
{
	fd_cleanup(fd);
}

void arena_defer_close(struct arena *arena, int fd)
{
	int *kept = arena_new(arena, int);
	*kept = fd;
	arena_defer(arena, close_descriptor, kept);
}

void arena_adopt(struct arena *arena, struct arena *other)
{
	struct arena_block **last_block = &other->blocks;
	while (*last_block)
		last_block = &(*last_block)->next;
	*last_block = arena->blocks;
	arena->blocks = other->blocks;

	struct arena_deferred **last_deferred = &other->deferred;
	while (*last_deferred)
		last_deferred = &(*last_deferred)->next;
	*last_deferred = arena->deferred;
	arena->deferred = other->deferred;
	*other = ARENA_INIT;
}

void arena_cleanup(struct arena *arena)
{
	int saved_errno = errno;
	for (struct arena_deferred *deferred = arena->deferred; deferred; deferred = deferred->next)
		deferred->release(deferred->resource);
	while (arena->blocks) {
		struct arena_block *next = arena->blocks->next;
		free(arena->blocks);
		arena->blocks = next;
	}
	*arena = ARENA_INIT;
	errno = saved_errno;
}
