#pragma once
#include "verify/live/job.h"

/* Where PYTHONPYCACHEPREFIX has no bytecode yet, adds a job that compiles the frameworks and what they require on
 * several cores, which an import would do on one. Nothing depends on its result. */
void bytecode_plan(struct live *live, struct jobs *jobs, int processes);
