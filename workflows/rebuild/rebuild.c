#include "workflows/rebuild/rebuild.h"
#include "builder/lock/own_files.h"
#include "builder/manifest/read/read.h"
#include "builder/store/needs.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/product.h"
#include "common/text.h"
#include "workflows/build/build_damage.h"
#include "workflows/ship/push.h"
#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

struct rebuild {
	struct arena *arena;
	const struct settings *settings;
	const struct rebuild_options *options;
	struct rebuild_result *result;
	struct builder builder;
	const char *lock_path;
	struct resolve_options resolve;
	struct lock stored, fresh; /* `stored` is empty before the first run */
	struct report current;	   /* of the output, where `has_current` */
	bool has_current;
};

static const char *with_name(struct arena *arena, const char *pattern, const char *name)
{
	return text_replace(arena, pattern, "{name}", name);
}

static const char *beside_output(const struct rebuild *rebuild, const char *suffix)
{
	return arena_printf(rebuild->arena, "%s%s", rebuild->result->output, suffix);
}

static const char *hidden_beside_output(const struct rebuild *rebuild, const char *suffix)
{
	const char *output = rebuild->result->output;
	return arena_printf(rebuild->arena, "%s/.%s%s", path_dir(rebuild->arena, output), path_base(output), suffix);
}

static int lock_output(int *fd, const struct rebuild *rebuild, struct error *err)
{
	const char *path = hidden_beside_output(rebuild, REBUILD_TURN);
	if (dir_make(path_dir(rebuild->arena, path), err) < 0)
		return -1;
	*fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (*fd >= 0 && flock(*fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (*fd >= 0 && errno == EWOULDBLOCK)
		log_info("waiting for another rebuild of %s", rebuild->result->name);
	return *fd < 0 || flock(*fd, LOCK_EX) < 0 ? error_sys(err, ERR_DISK, "cannot lock '%s'", path) : 0;
}

static int resolve_again(struct rebuild *rebuild, struct error *err)
{
	bool has_lock = file_exists(rebuild->lock_path);
	if (has_lock && lock_load(&rebuild->stored, rebuild->arena, rebuild->lock_path, err) < 0)
		return -1;
	if (rebuild->options->cooldown) {
		rebuild->resolve.cooldown_from = time(NULL) - rebuild->options->cooldown;
		rebuild->resolve.current = has_lock ? &rebuild->stored : NULL;
	}
	log_info("resolving %s", rebuild->result->name);
	if (resolve_manifest(&rebuild->fresh, rebuild->arena, &rebuild->builder, &rebuild->resolve, err) < 0)
		return -1;
	if (!has_lock)
		return 0;
	struct diff *diff = &rebuild->result->diff;
	*diff = diff_compare(rebuild->arena, &(struct snapshot){ &rebuild->stored },
			     &(struct snapshot){ &rebuild->fresh });
	/* The archive's date moves every day, and that alone must not make a new image. */
	if (!diff->packages.len && !diff->stack.len &&
	    !lock_stale_reason(rebuild->arena, &rebuild->stored, rebuild->builder.manifest))
		rebuild->fresh = rebuild->stored;
	return 0;
}

static bool output_is_intact(const struct rebuild *rebuild)
{
	struct build_damage damage;
	struct error err = ERROR_INIT;
	const char *fault = err.message;
	if (build_find_damage(&damage, rebuild->arena, rebuild->settings, rebuild->result->output, &err) == 0)
		fault = build_describe_rootfs_damage(rebuild->arena, &damage)
				?: build_describe_image_damage(rebuild->arena, &damage) ?: damage.unreadable;
	if (!fault && !(file_is_regular(beside_output(rebuild, "/sbom.json")) &&
			file_is_regular(beside_output(rebuild, "/config.json"))))
		fault = "its sbom.json or config.json is gone";
	if (fault)
		log_warning("'%s' is damaged, and will be rebuilt: %s", rebuild->result->output, fault);
	return !fault;
}

static void read_current(struct rebuild *rebuild)
{
	json_t *json;
	struct error unusable;
	rebuild->current.arena = rebuild->arena;
	rebuild->has_current =
		json_read(&json, rebuild->arena, beside_output(rebuild, "/report.json"), &unusable) == 0 &&
		report_from_json(&rebuild->current, rebuild->arena, json, &unusable) == 0 &&
		verify_outcome(&rebuild->current, rebuild->options->required_gpus, &unusable) == 0 &&
		output_is_intact(rebuild);
}

/* An image records what came of `bytecode: auto`. */
static bool is_record_of(struct arena *arena, const char *recorded, struct manifest manifest)
{
	if (recorded && manifest.bytecode == BYTECODE_AUTO)
		manifest.bytecode = strstr(recorded, "\nbytecode: true\n") ? BYTECODE_ON : BYTECODE_OFF;
	return str_is(recorded, manifest_normalised(arena, &manifest));
}

/* An image records its lock and its manifest, but not the content of `files`, nor what its steps were given. */
static bool is_known_unchanged(const struct rebuild *rebuild)
{
	struct arena *arena = rebuild->arena;
	const struct manifest *manifest = rebuild->builder.manifest;
	const char *recorded = file_read_optional(arena, beside_output(rebuild, "/rootfs" IMAGE_MANIFEST));
	json_t *lock;
	struct error unreadable;
	return rebuild->has_current && !manifest->files.len && !manifest->steps.len &&
	       is_record_of(arena, recorded, *manifest) &&
	       json_read(&lock, arena, beside_output(rebuild, "/rootfs" IMAGE_LOCK), &unreadable) == 0 &&
	       json_equal(lock, json_keep(arena, lock_to_json(&rebuild->fresh)));
}

/* Uploads only what the registry lacks, so it also repairs a tag that an earlier run could not move. */
static int publish(struct rebuild *rebuild, const char *build, struct error *err)
{
	if (!rebuild->options->push)
		return 0;
	const char *reference = with_name(rebuild->arena, rebuild->options->push, rebuild->result->name);
	struct strlist builds = STRLIST(rebuild->arena, build);
	struct pushed pushed;
	if (push_builds(&pushed, rebuild->arena, rebuild->settings, &builds, reference, false, err) != 0)
		return -1;
	rebuild->result->pushed = reference;
	return 0;
}

static bool lock_is_new(const struct rebuild *rebuild)
{
	return !rebuild->stored.platform || !json_equal(json_keep(rebuild->arena, lock_to_json(&rebuild->stored)),
							json_keep(rebuild->arena, lock_to_json(&rebuild->fresh)));
}

static int save_lock_if_new(const struct rebuild *rebuild, struct error *err)
{
	return lock_is_new(rebuild) ? lock_save(&rebuild->fresh, rebuild->lock_path, err) : 0;
}

static int keep_current(struct rebuild *rebuild, struct error *err)
{
	rebuild->result->outcome = REBUILD_UNCHANGED;
	rebuild->result->image = rebuild->current.image;
	return publish(rebuild, rebuild->result->output, err) < 0 ? -1 : save_lock_if_new(rebuild, err);
}

static int keep_failed(struct rebuild *rebuild, const char *candidate, const struct report *report)
{
	struct rebuild_result *result = rebuild->result;
	vec_each (finding, &report->findings) {
		if (finding->severity == SEVERITY_ERROR)
			vec_push(rebuild->arena, &result->errors, *finding);
	}
	if (result->errors.len)
		result->suspects = rebuild_suspects(rebuild->arena, &result->diff.packages, &result->errors);
	const char *failed = beside_output(rebuild, ".failed");
	struct error trouble;
	if (output_move(candidate, failed, &trouble) < 0 ||
	    lock_save(&rebuild->fresh, beside_output(rebuild, REBUILD_FAILED_LOCK), &trouble) < 0)
		log_warning("the failed build was not kept: %s", trouble.message);
	else
		result->failed_build = failed;
	return result->errors.len ? EXIT_VERIFICATION_FAILED : -1;
}

static void remove_failed_build(const struct rebuild *rebuild)
{
	struct error foreign;
	if (build_check_output(beside_output(rebuild, ".failed"), &foreign) < 0)
		return;
	output_discard(beside_output(rebuild, ".failed"));
	unlink(beside_output(rebuild, REBUILD_FAILED_LOCK));
}

/* The lock comes last: a run that is killed before it leaves a change for the next run to find. */
static int promote(struct rebuild *rebuild, const char *candidate, struct error *err)
{
	if (output_move(candidate, rebuild->result->output, err) < 0 || save_lock_if_new(rebuild, err) < 0)
		return -1;
	needs_adopt_build(rebuild->builder.store, rebuild->result->output, rebuild->result->image);
	rebuild->result->outcome = REBUILD_PROMOTED;
	return 0;
}

static int build_candidate(struct rebuild *rebuild, const char *candidate, struct error *err)
{
	struct build_options build = { .output = candidate,
				       .check = rebuild->options->check,
				       .unsaved_lock = lock_is_new(rebuild) ? rebuild->lock_path : NULL };
	struct report report;
	if (build_from_lock(&report, rebuild->arena, rebuild->settings, &rebuild->builder, &rebuild->fresh, &build,
			    err) < 0)
		return -1;
	rebuild->result->image = report.image;
	if (verify_outcome(&report, rebuild->options->required_gpus, err) != 0)
		return keep_failed(rebuild, candidate, &report);
	if (rebuild->has_current && str_is(report.image, rebuild->current.image))
		return keep_current(rebuild, err);
	/* The tag moves first, since that is the step most likely to fail. */
	if (publish(rebuild, candidate, err) < 0)
		return keep_failed(rebuild, candidate, &report);
	return promote(rebuild, candidate, err);
}

static void propose_pin(const struct rebuild *rebuild)
{
	struct rebuild_result *result = rebuild->result;
	const struct hold_request request = { rebuild->settings,
					      &rebuild->builder,
					      &rebuild->resolve,
					      &rebuild->options->check,
					      &result->diff.packages,
					      &result->suspects,
					      rebuild->options->untried_pin };
	result->hold = hold_find(rebuild->arena, &request);
}

static int run_rebuild(struct rebuild *rebuild, struct error *err)
{
	if (build_check_output(rebuild->result->output, err) < 0 || resolve_again(rebuild, err) < 0)
		return -1;
	read_current(rebuild);
	const char *candidate = hidden_beside_output(rebuild, ".candidate");
	output_discard(candidate);
	int status =
		is_known_unchanged(rebuild) ? keep_current(rebuild, err) : build_candidate(rebuild, candidate, err);
	output_discard(candidate);
	if (status == 0)
		remove_failed_build(rebuild);
	/* A new release may also fail to compile, or make a step fail. */
	bool build_failed =
		status < 0 && !rebuild->result->image && (err->kind == ERR_RESOLVE || err->kind == ERR_INPUT);
	if (status == EXIT_VERIFICATION_FAILED || build_failed)
		propose_pin(rebuild);
	return status;
}

static int open_rebuild(struct rebuild *rebuild, int *turn, struct error *err)
{
	struct arena *arena = rebuild->arena;
	struct rebuild_result *result = rebuild->result;
	struct manifest *manifest = arena_new(arena, struct manifest);
	if (manifest_load(manifest, arena, result->manifest, NULL, err) < 0)
		return -1;
	result->name = manifest->name;
	result->output = path_clean(arena, with_name(arena, rebuild->options->output, manifest->name));
	if (file_link_target(arena, result->output) && dir_exists(result->output))
		result->output = path_resolve_in(arena, "/", path_absolute(arena, NULL, result->output));
	rebuild->lock_path = build_default_lock(arena, manifest);
	return lock_output(turn, rebuild, err) < 0
		       ? -1
		       : builder_open(&rebuild->builder, arena, rebuild->settings, manifest, err);
}

void rebuild_manifest(struct rebuild_result *out, struct arena *arena, const struct settings *settings,
		      const char *manifest, const struct rebuild_options *options)
{
	*out = (struct rebuild_result){ .manifest = manifest, .name = manifest };
	struct rebuild rebuild = { arena, settings, options, out };
	AUTO(fd) int turn = -1;
	int status = open_rebuild(&rebuild, &turn, &out->error) < 0 ? -1 : run_rebuild(&rebuild, &out->error);
	if (status >= 0)
		out->error = ERROR_INIT;
	out->status = status < 0 ? error_exit_code(&out->error) : status;
	if (status != 0)
		out->outcome = REBUILD_FAILED;
	struct error trouble;
	if (turn >= 0 && rebuild_record(beside_output(&rebuild, REBUILD_HISTORY), out, options->history, &trouble) < 0)
		log_warning("%s", trouble.message);
}
