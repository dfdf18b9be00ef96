#pragma once
#include "verify/loader/loader.h"

/* Checks a newly loaded object's versions and symbols against the global scope and the load's own, and adds its faults
 * to the load. */
void bind_mapping(struct load *load, struct mapping *mapping, const struct loader *loader,
		  const struct load_request *request);
