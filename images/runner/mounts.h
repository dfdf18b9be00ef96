#pragma once
/* The container's view of the files. */
#include "images/runner/runner.h"

/* In fresh mount and PID namespaces: makes the read-only rootfs our root, with /proc, /sys, /dev, scratch folders
 * and the container's mounts. Host paths must be real and absolute. Nothing of the host stays reachable. */
MUST_CHECK int mounts_enter(struct arena *arena, const struct container *container, struct error *err);
