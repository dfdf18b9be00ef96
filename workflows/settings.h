#pragma once
#include "common/strlist.h"

/* The options that every command takes. */
struct settings {
	const char *cache;	/* or NULL */
	struct strlist sources; /* NAME=URL */
	int jobs;
	bool json;
	bool offline;
};
