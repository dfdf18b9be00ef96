#pragma once
#include "common/error.h"

/* Calls job(context, 0 .. count-1) on up to `threads` threads, lowest index first. Each job has its own error;
 * after a failure no more jobs start, and the lowest failed index is reported. */
MUST_CHECK int parallel_for(size_t count, int threads, int (*job)(void *context, size_t index, struct error *err),
			    void *context, struct error *err);

/* The processors that we may use. */
int parallel_cores(void);
