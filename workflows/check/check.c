#include "workflows/check/check.h"
#include "common/embed.h"
#include "common/log.h"
#include "common/table.h"
#include "verify/live/launch.h"
#include "workflows/check/result_cache.h"
#include "workflows/match/match.h"

EMBED(verifier_program, "envbuild-verify")

struct span check_verifier_program(const struct platform *platform)
{
	return platform == platform_host() ? verifier_program() : span_of("");
}

bool check_is_rank_zero(void)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct pairs host = pairs_from_environ(&scratch);
	struct launch launch;
	struct error unclear;
	return launch_read(&launch, &scratch, &host, &unclear) < 0 || launch.rank == 0;
}

static struct span describe_unfinished(const struct verification *verification)
{
	AUTO(json)
	json_t *request = json_pack("{s:o, s:o}", "expect", expectation_to_json(verification->expectation), "report",
				    report_to_json(verification->report));
	json_set_str(request, "python", verification->environment->python);
	struct pairs tables = table_user_files(verification->arena);
	json_set_pairs(request, "tables", &tables);
	json_object_set_new(request, "in_container", json_boolean(!verification->environment->on_host));
	json_object_set_new(request, "scope", json_integer(verification->scope));
	if (verification->time_limit > 0)
		json_object_set_new(request, "time_limit", json_real(verification->time_limit));
	return json_compact(verification->arena, request);
}

static int run_in_place(struct process_result *result, struct arena *arena, const struct settings *settings,
			const struct target *target, struct process *verifier, struct error *err)
{
	if (process_stage_program(&verifier->argv.items[0], arena, "envbuild-verify", verifier_program(), err) < 0)
		return -1;
	return target_capture(result, arena, settings, target, verifier, err);
}

/* Runs our verifier, not the image's: the image may have none, or an older one. */
static int run_in_container(struct process_result *result, struct arena *arena, const struct settings *settings,
			    const struct target *target, const struct process *verifier, const char *network,
			    struct error *err)
{
	struct container container;
	if (target_container(&container, arena, settings, target, err) < 0)
		return -1;
	container.argv = verifier->argv;
	container.program = verifier_program();
	struct pairs host = pairs_from_environ(arena);
	container.host_network = network ? str_is(network, "host") : launch_is_one_of_many(&host);
	if (container.host_network) {
		struct pairs forwarded = launch_forwarded_variables(arena, &host);
		pairs_set_all(arena, &container.env, &forwarded);
	}
	return runner_capture(result, arena, &container, verifier, err);
}

static int check_live(struct verification *verification, const struct settings *settings, const struct target *target,
		      const struct check_options *options, struct error *err)
{
	struct arena *arena = verification->arena;
	const struct platform *platform = verification->environment->platform;
	if (platform && platform != platform_host())
		return error_set(err, ERR_HOST, "this machine cannot run %s", platform->name);
	log_info("running the live checks");
	struct process verifier = { .argv = STRLIST(arena, "envbuild-verify", "--continue", "--json", "--quiet"),
				    .input = describe_unfinished(verification) };
	struct process_result result;
	if ((target->in_place
		     ? run_in_place(&result, arena, settings, target, &verifier, err)
		     : run_in_container(&result, arena, settings, target, &verifier, options->network, err)) < 0)
		return -1;

	/* The verifier's own failure, such as a full TMPDIR, says nothing of the environment. */
	if (result.status == error_exit_code(&(struct error){ ERR_DISK }) && !result.out.len)
		return error_set(err, ERR_DISK, "in the live checks: " SPAN_FORMAT,
				 SPAN_ARGS(span_trim(result.errors)));
	json_t *json;
	struct report finished = { .arena = arena };
	if (json_parse(&json, arena, result.out, err) < 0 || report_from_json(&finished, arena, json, err) < 0) {
		/* An error rather than a skip, since the environment's code may have killed it. */
		verify_skip_live(verification->report, "the verifier did not finish");
		report_set_check(verification->report, "verifier", CHECK_FAILED, NULL);
		const char *message =
			arena_printf(arena, "the verifier %s without a report: " SPAN_FORMAT,
				     process_outcome(arena, &result), SPAN_ARGS(span_trim(result.errors)));
		report_add(verification->report, (struct finding){ .code = CODE_HOST_PROBLEM,
								   .rule = RULE_HOST_UNFIT,
								   .basis = BASIS_OBSERVED,
								   .check = "verifier",
								   .message = message });
		return 0;
	}
	*verification->report = finished;
	return 0;
}

int check_target(struct report *out, struct arena *arena, const struct settings *settings, const struct target *target,
		 const struct check_options *options, struct error *err)
{
	*out = (struct report){ .arena = arena, .image = target->image };
	struct environment environment;
	struct verification verification = { .arena = arena,
					     .environment = &environment,
					     .expectation = &target->expectation,
					     .report = out,
					     .scope = options->scope,
					     .time_limit = options->time_limit };
	if (options->scope == SCOPE_ALL)
		log_info("checking the files");
	if (environment_open(&environment, arena, &target->location, err) < 0 ||
	    (options->result_cache ? verify_static_cached(&verification, options->result_cache, options->assembled, err)
				   : verify_static(&verification, err)) < 0)
		return -1;
	log_debug("static checks done");
	if (options->static_only) {
		verify_skip_live(out, "--static was given");
	} else if (check_live(&verification, settings, target, options, err) < 0) {
		if (err->kind != ERR_HOST)
			return -1;
		verify_skip_live(out, arena_printf(arena, "%s%s%s", err->message, *err->hint ? "; " : "", err->hint));
	}
	log_debug("live checks done");
	match_improve_report(out, settings, &environment);
	report_conclude(out, &target->expectation);
	return 0;
}
