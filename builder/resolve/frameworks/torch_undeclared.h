#pragma once
/* What torch's companions need and do not declare. */
#include "builder/resolve/frameworks/framework.h"

void torch_add_undeclared(struct metadata *metadata, const struct stack_search *search, const struct request *request,
			  const char *name, const char *version);
