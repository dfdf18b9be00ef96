#pragma once
/* Stand-ins for NVIDIA's libraries, for machines without a GPU. "Device" memory is the host's. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline int setting(const char *name, int usual)
{
	return getenv(name) ? atoi(getenv(name)) : usual;
}

static inline bool has_fault(const char *name)
{
	return getenv("STANDIN_FAULT") && strcmp(getenv("STANDIN_FAULT"), name) == 0;
}
