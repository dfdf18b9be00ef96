#pragma once
/* Which CUDA libraries the live checks' processes really had, for the check "loaded-libraries". */
#include "verify/live/job.h"

/* From a probe that was given the library `name`, such as "libnccl". */
void mapped_record_probe(struct live *live, const char *name, const struct job *job);
/* From the events of verify/live/python/mapped.py. */
void mapped_record_framework(struct live *live, const char *framework, const struct job *job);
