#pragma once
#include "builder/lock/lock.h"
#include "builder/store/store.h"

/* What resolving, fetching and assembling all work with. Read-only, so threads can share it. */
struct builder {
	const struct manifest *manifest;
	struct locations locations;
	const struct store *store;
	int jobs;
};
