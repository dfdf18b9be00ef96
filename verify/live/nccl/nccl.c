/* NCCL's operations through the environment's own library, one process for each GPU of every verifier. */
#include "common/wording.h"
#include "verify/live/checks.h"
#include "verify/live/frameworks.h"
#include "verify/live/nccl/blame.h"
#include "verify/live/nccl/demands.h"
#include "verify/live/nccl/ranks.h"
#include "verify/report/judge.h"

enum { MAX_NAMED = 8 };

/* A node that is left out for any other reason than these two already has a finding. */
static void report_idle_members(struct live *live, const json_t *offers, const char *reason)
{
	struct strlist nodes = { 0 };
	const json_t *offer;
	size_t index;
	json_array_foreach (offers, index, offer)
		if (str_is(json_get_str(offer, "unable"), reason))
			strlist_add(live->arena, &nodes, live->cluster.members.items[index].node);
	if (nodes.len == 0)
		return;
	bool lacks_library = str_is(reason, NCCL_NOT_INSTALLED);
	report_add(live->verification->report,
		   (struct finding){
			   .code = lacks_library ? CODE_NCCL_FAILED : CODE_HOST_PROBLEM,
			   .rule = RULE_HOST_UNFIT,
			   .node = strlist_join(live->arena, &nodes, ", "),
			   .message = arena_printf(live->arena, "%s %s left out of the NCCL check: %s.",
						   wording_some(live->arena, &nodes, MAX_NAMED),
						   nodes.len == 1 ? "was" : "were", reason),
			   .fix = lacks_library ? "Run the same image on every node."
						: "Check that the job asks for GPUs, and `nvidia-smi` on that node.",
		   });
}

static int skip_for_too_few_ranks(struct live *live, const struct object *library)
{
	const struct expectation *expectation = live->verification->expectation;
	if (live->no_gpu)
		return check_skip(live->verification, live->no_gpu);
	if (library)
		return check_skip(live->verification, "the one GPU is in exclusive mode, so two ranks cannot share it");
	if (!expectation->nccl && !expectation_has_nccl_demands(expectation))
		return check_not_applicable(live->verification, NCCL_NOT_INSTALLED);
	judge_merge(
		live->verification->report,
		(struct finding){ .code = CODE_NCCL_FAILED,
				  .rule = RULE_ASKED_FOR,
				  .library = "libnccl.so.2",
				  .message = "The manifest has requirements for NCCL, but there is no libnccl.so.2.",
				  .fix = "Set `nccl` in the manifest." },
		"libnccl.so.2");
	return 0;
}

static json_t *plan_sweep(struct live *live, const json_t *offers)
{
	struct member_list everyone = { 0 };
	for (size_t i = 0; i < live->cluster.members.len; i++)
		vec_push(live->arena, &everyone, i);
	struct rank_plan common = { .largest = live->verification->expectation->max_size };
	json_t *plans = plan_for_all(live, common);
	plan_group(live, plans, offers, &everyone, common);
	return plans;
}

static int run(struct verification *verification, struct error *err)
{
	struct live *live = verification->live;
	const struct object *library = live_find_library(live, "libnccl");
	/* Twice, since a verifier may have spent one whole step on a GPU that hangs. */
	double seconds = 2 * live_time_limit(live, LIVE_STEP_SECONDS);
	const json_t *offers = cluster_gather(live, live->arena, plan_make_offer(live, library), seconds);
	const json_t *plans = plan_sweep(live, offers), *outcomes;
	struct rank_plan plan = plan_read(cluster_scatter(live, live->arena, plans, seconds));
	if (plan.total == 0)
		return skip_for_too_few_ranks(live, library);
	if (cluster_is_leader(&live->cluster)) {
		report_idle_members(live, offers, NCCL_NOT_INSTALLED);
		report_idle_members(live, offers, "no GPU");
	}

	if (ranks_run(&outcomes, live, library, plan, plans, err) < 0)
		return -1;
	bool passed = cluster_is_leader(&live->cluster) && blame_ranks(live, outcomes, library) &&
		      json_array_size(outcomes) == (size_t)plan.total;
	/* Ranks that share a GPU wait for each other, so their timings say nothing of a node. */
	struct pairs_result pairs;
	if (pairs_run(&pairs, live, library, passed && !plan.any_shared ? offers : NULL,
		      json_get_int(json_array_get(outcomes, 0), "reached"), err) < 0)
		return -1;
	if (passed)
		demands_judge(live, outcomes, &plan, &pairs);
	return 0;
}

const struct check check_nccl = { .name = "nccl", .live = true, .needs_gpu = true, .alone = true, .run = run };
