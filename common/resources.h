#pragma once
/* What the machine and our cgroups leave us. `root` is "/", or a folder with copies of /proc and /sys. */
#include <stdint.h>

/* What we can take before the kernel kills a process; UINT64_MAX if nothing tells. */
uint64_t memory_available(const char *root);
/* The whole processors' worth of time that we may use; UINT64_MAX if there is no quota. */
uint64_t cpu_quota(const char *root);
