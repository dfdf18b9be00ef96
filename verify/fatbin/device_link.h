#pragma once
/* What nvlink would make of a static library for one GPU. */
#include "verify/fatbin/device_code.h"

struct device_link {
	bool has_code;		  /* it was built with nvcc */
	bool runs;		  /* some of its code runs on the GPU */
	struct strlist undefined; /* device symbols that this code uses, and that the library has only for other GPUs */
	struct strlist built_for; /* the targets of the code that does not run; empty where all were pruned */
	const char *damage;	  /* or NULL */
};

/* `archive` is in the format of ar. Any other bytes have no code. */
struct device_link device_link_try(struct arena *arena, struct span archive, int sm);
json_t *device_link_to_json(const struct device_link *link);
struct device_link device_link_from_json(struct arena *arena, const json_t *json);
