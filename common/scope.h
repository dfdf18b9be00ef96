#pragma once
/* Scope-bound ownership, and the attributes that every module uses. */
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#define MUST_CHECK __attribute__((warn_unused_result))

/* `AUTO(buf) struct buf text = BUF_INIT;` calls buf_cleanup(&text) when the scope ends. */
#define AUTO(type) __attribute__((cleanup(type##_cleanup), unused))

/* Makes AUTO(name) work for a pointer that `release` frees. */
#define DEFINE_POINTER_CLEANUP(name, type, release) \
	static inline void name##_cleanup(type **pointer) \
	{ \
		int saved_errno = errno; \
		if (*pointer) \
			release(*pointer); \
		errno = saved_errno; \
	}

/* Hands a pointer over, leaving NULL behind. */
#define TAKE(pointer) \
	({ \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL; \
		taken_; \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

static inline void fd_cleanup(const int *fd)
{
	int saved_errno = errno;
	if (*fd >= 0)
		close(*fd);
	errno = saved_errno;
}

/* AUTO(heap) frees any malloc'd pointer. */
static inline void heap_cleanup(void *pointer)
{
	free(*(void **)pointer);
}
