#pragma once
/* Makes a failed build's output readable. */
#include "builder/builder.h"
#include "common/process.h"

/* Keeps the whole log in the store, and sets an error with its telling lines and its path. Yields -1. */
MUST_CHECK int failure_report(const struct store *store, const struct locked_package *source,
			      const struct process_result *result, struct error *err);
