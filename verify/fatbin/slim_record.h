#pragma once
/* What `slim` did to a wheel. The record lies in the wheel's .dist-info, so it goes wherever the package goes:
 *
 *   {"gpus": ["sm_90"], "licence": "BSD", "dropped-bytes": 1200,
 *    "files": {"pkg/_C.so": [{"kept": ["sm_90"], "dropped": ["sm_80", "compute_80"]}]},
 *    "left": {"pkg/libcudnn.so": "why"}}
 *
 * A file has one group for each kind of container that the CUDA runtime loads, and one for the PTX with which the
 * driver could repeat its device link. */
#include "verify/environment/environment.h"
#include "verify/fatbin/device_code.h"

#define SLIM_RECORD "envbuild-slim.json"

json_t *slim_record_group(struct arena *arena, const struct code_targets *kept, const struct code_targets *dropped);
/* NULL if `text` is NULL or no JSON. */
const json_t *slim_record_parse(struct arena *arena, const char *text);
/* An installed package's. NULL if it has none, or is NULL. */
const json_t *slim_record_read(struct arena *arena, const struct environment *environment,
			       const struct distribution *package);
/* Whether the file, named from site-packages, has a container that ran on `sm` and no longer does. NULL: any file. */
bool slim_record_lost_gpu(const json_t *record, const char *file, int sm);
/* "sm_80 and sm_90" */
const char *slim_record_gpus(struct arena *arena, const json_t *record);
