#pragma once
/* Runs the jobs of later checks beside the check whose turn it is, where the host has room.
 *
 * Only processes overlap. Each check still plans and judges in its turn, from all that the earlier ones found, and is
 * given an early job's result if it plans the very same process. So the report does not depend on what ran early. */
#include "verify/live/job.h"

/* How many jobs may run early at once; often none. */
int early_room(const struct live *live);
/* In their order. Sets live->early. */
void early_start(struct live *live, const struct jobs *jobs, int at_once);
/* Returns whether `job` now has its result; if not, the caller runs it. Its time limit counts from this call, since
 * it may have been slowed by work that the checks before it would have done. Safe in threads. */
bool early_collect(struct early *early, struct job *job);
/* Whether its outcome may be due to other checks' jobs, and so counts only if it repeats without them. */
bool early_may_have_crowded_out(const struct job *job);
/* Starts no more, and waits for those that are running. Their results can still be collected. */
void early_finish(struct early *early);
/* Kills those that no check has asked for. There need be none. */
void early_stop(struct live *live);
