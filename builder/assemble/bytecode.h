#pragma once
/* The .pyc files of `bytecode: true`. Only the image's own Python can make them, so this starts a container. */
#include "builder/assemble/layer_plan.h"

/* Adds them to the tree, each in the layer of its source. They are kept in the store like any unit. */
MUST_CHECK int bytecode_add(struct assembly *assembly, struct layer_plan *plan, struct error *err);
