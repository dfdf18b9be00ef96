#pragma once
/* GPUs, and which toolkits and drivers serve them. The facts are in data/; newer ones than the tables still work. */
#include "common/error.h"
#include "common/strlist.h"

struct gpu {
	const char *name; /* as the user knows it: "B300", or "sm_103" */
	int sm;		  /* major * 10 + minor */
};

struct gpus {
	VEC_FIELDS(struct gpu);
};

/* Takes a name (also as nvidia-smi prints it), sm_103 or 10.3. The error suggests a name or lists the meanings. */
MUST_CHECK int gpu_parse(struct gpu *out, struct arena *arena, const char *text, struct error *err);
/* Whether this toolkit compiles for exactly `sm`. */
bool cuda_compiles_for(const char *cuda, int sm);
/* Whether code from this toolkit can run on `sm` at all: 12.8's sm_100 cubins run on sm_103. */
bool cuda_runs_on(const char *cuda, int sm);
/* The oldest driver that runs this toolkit's cubins, and the oldest that compiles its PTX. NULL if unknown. */
const char *cuda_minimum_driver(const char *cuda);
const char *cuda_paired_driver(const char *cuda);
/* A bare branch such as "580" stands for any release of it. */
bool driver_at_least(const char *driver, const char *needed);
/* The newest GCC major that this nvcc accepts; 0 if unknown. */
int cuda_newest_gcc(const char *cuda);
/* Known releases as X.Y, oldest first. */
struct strlist cuda_known_releases(struct arena *arena);
