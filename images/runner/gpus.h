#pragma once
/* Gives a container this host's GPUs. */
#include "images/runner/runner.h"

/* Adds the device nodes, the driver's libraries and programs, and InfiniBand to the container's mounts, and the
 * variables that make them visible to its environment. Does nothing on a host without a driver. */
MUST_CHECK int runner_add_gpus(struct container *container, struct arena *arena, struct error *err);
/* The same for the host whose tree is at `root` and whose variables are `host_env`. */
MUST_CHECK int runner_add_gpus_from(struct container *container, struct arena *arena, const char *root,
				    const struct pairs *host_env, struct error *err);
