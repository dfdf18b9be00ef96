#pragma once
/* From what went wrong in a process to a finding, so that one cause stays one finding. */
#include "verify/live/job.h"

#define FAILURE_NO_TARGET "the environment was not built for a GPU that is here"

/* Where `evidence` shows a known cause, such as no code for the GPU or a missing compiler, gives the finding that
 * cause's code, severity and fix. Returns whether it did. */
bool failure_recognise(const struct live *live, struct finding *finding, const char *evidence);
/* If `slim` took this GPU's code from the finding's package, makes that the cause. */
void failure_blame_slim(const struct live *live, struct finding *finding);
/* The earlier finding about a library that is gone, if `evidence` names that library; else NULL. */
struct finding *failure_find_missing_file(const struct live *live, const char *evidence);
/* Adds a finding for each failed step of a job, merged with any earlier one of the same cause. `finding` gives the code
 * and the culprit, and `subject` begins the message: "torch". */
void failure_add_steps(struct live *live, const struct job *job, const char *subject, struct finding finding);
/* Whether the process failed because there is no GPU or no driver. On a host without one, that is not its fault. */
bool failure_needs_gpu(const char *evidence);
/* Whether the GPU stopped a running kernel. */
bool failure_is_kernel_fault(const char *evidence);
