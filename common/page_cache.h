#pragma once
/* Keeps gigabytes that will not be read again out of the page cache. Their pages then serve the next write, which in a
 * virtual machine is up to ten times faster than touching new memory, and the user's own files are not evicted. */
#include "common/scope.h"

/* Less than this is not worth a request. */
enum { PAGE_CACHE_STEP = 16 << 20 };

/* While one is in scope, a thread writes out and drops what page_cache_drop names. Nobody waits for that thread, so a
 * slow disk only means that less is dropped. One at a time. */
struct page_cache_dropper {
	bool running;
};

struct page_cache_dropper page_cache_dropper_start(void);
void page_cache_dropper_cleanup(struct page_cache_dropper *dropper);

/* A hint, from any thread. The descriptor stays the caller's. */
void page_cache_drop(int fd, uint64_t start, uint64_t end);
void page_cache_drop_file(const char *path);
