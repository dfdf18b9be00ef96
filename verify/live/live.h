#pragma once
/* What the live checks share. The check "host" runs first and makes it. */
#include "verify/live/cluster.h"
#include "verify/model/model.h"

#define LIVE_OLDEST_PYTHON "3.7"
#define LIVE_PYTHON_TOO_OLD "this check needs Python " LIVE_OLDEST_PYTHON

/* A package's own test may compile against a framework's headers. */
enum { LIVE_STEP_SECONDS = 120, LIVE_PACKAGE_SECONDS = 600 };

struct live_gpu {
	int index; /* among the visible ones */
	struct gpu gpu;
	const char *uuid;
	uint64_t memory;
	bool exclusive; /* takes one process at a time */
	bool shared;	/* with another verifier */
	bool idle;	/* no other process was using it or its memory */
};

struct live_gpus {
	VEC_FIELDS(struct live_gpu);
};

/* A CUDA library as a process really had it. */
struct mapped_library {
	const char *user; /* a framework, or NULL for the probe */
	const char *name; /* "libcudart" */
	const char *file, *version;
};

/* How a step failed, so that the same failure in other steps is not reported again. */
struct reported_failure {
	const char *detail;
	enum severity severity;
	int sm, gpu_index;
	bool of_the_gpu; /* none of the environment's code took part, so all else on this GPU will fail too */
	size_t finding_index;
};

struct live {
	struct verification *verification;
	struct arena *arena;
	const char *probe;   /* the program of verify/probe */
	const char *folder;  /* temporary; holds the Python package of verify/live/python */
	struct pairs env;    /* for the processes that we start */
	struct early *early; /* jobs that were started before their check's turn, or NULL */
	struct cluster cluster;
	struct live_gpus gpus;	    /* the working ones that this verifier checks */
	const char *no_gpu;	    /* why there are none */
	struct import_run *imports; /* between the two halves of that check */
	struct map import_failures; /* what went wrong -> the message of its finding */
	struct strlist hashed;	    /* the packages whose files were compared with their records */
	/* What later checks would only find again. */
	struct strlist failed_imports;
	bool nccl_failed;
	VEC(struct reported_failure) symptoms;

	VEC(struct mapped_library) mapped;
};

MUST_CHECK int live_open(struct verification *verification, struct error *err);
/* The user's limit for one step, else `usual`. */
double live_time_limit(const struct live *live, double usual);
/* Whether the environment's Python is new enough for our scripts. */
bool live_has_usable_python(const struct live *live);
/* Whether verify/live/python has this module. */
bool live_has_script(const struct live *live, const char *module);
/* Every GPU counts as a target where none was named. */
bool live_is_target(const struct live *live, int sm);
/* For work that depends on the architecture alone. */
bool live_is_first_of_its_arch(const struct live *live, const struct live_gpu *gpu);
/* "GPU 0 (NVIDIA H200)" */
const char *live_gpu_label(const struct live *live, const struct live_gpu *gpu);
/* Gives the running check a line on what it covered, and returns its details to add to. */
json_t *live_describe_check(struct live *live, const char *summary);
