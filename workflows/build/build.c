#include "workflows/build/build.h"
#include "builder/assemble/assemble.h"
#include "builder/extensions/extensions.h"
#include "builder/resolve/files/projects.h"
#include "builder/sbom/sbom.h"
#include "builder/store/bound.h"
#include "builder/store/in_use.h"
#include "builder/store/needs.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/product.h"
#include "common/staged.h"
#include "workflows/build/build_time.h"
#include "workflows/target/bytecode_cache.h"

/* A build restarts each time that a file which it shares with another build is edited. */
enum { MAX_ATTEMPTS = 4 };

const char *build_default_lock(struct arena *arena, const struct manifest *manifest)
{
	struct span stem = span_of(manifest->path);
	if (span_ends(stem, ".yaml") || span_ends(stem, ".yml"))
		stem.len = strrchr(stem.data, '.') - stem.data;
	return arena_printf(arena, SPAN_FORMAT ".lock", SPAN_ARGS(stem));
}

static int refuse_frozen(const char *path, const char *stale_reason, struct error *err)
{
	if (stale_reason)
		error_set(err, ERR_INPUT, "the lock '%s' no longer matches the manifest: %s", path, stale_reason);
	else
		error_set(err, ERR_INPUT, "there is no lock '%s'", path);
	return error_hint(err, "run 'envbuild lock', or leave out --locked");
}

int build_obtain_lock(struct lock *out, struct arena *arena, const struct builder *builder,
		      const struct lock_policy *policy, struct error *err)
{
	const char *path = policy->path ? policy->path : build_default_lock(arena, builder->manifest);
	struct resolve_options options = { .upgrade_packages = policy->upgrade_packages, .as_of = policy->as_of };
	const char *stale_reason = NULL;
	if (!policy->upgrade && file_exists(path)) {
		struct lock *stored = arena_new(arena, struct lock);
		if (lock_load(stored, arena, path, err) < 0)
			return -1;
		bool edited = local_projects_refresh(stored, arena, builder->manifest->dir);
		stale_reason = lock_stale_reason(arena, stored, builder->manifest);
		if (!stale_reason && !policy->upgrade_packages.len && !policy->as_of) {
			*out = *stored;
			return edited && !policy->frozen && !policy->read_only ? lock_save(out, path, err) : 0;
		}
		options.previous = policy->as_of ? NULL : stored;
	}
	if (policy->frozen)
		return refuse_frozen(path, stale_reason, err);

	log_info("resolving %s%s%s", builder->manifest->name, stale_reason ? " again: " : "",
		 stale_reason ? stale_reason : "");
	if (resolve_manifest(out, arena, builder, &options, err) < 0 ||
	    (!policy->read_only && lock_save(out, path, err) < 0))
		return -1;
	needs_remember_resolution(builder->store, builder->manifest->path);
	log_info("locked %zu packages%s%s", out->packages.len, policy->read_only ? "" : " in ",
		 policy->read_only ? "" : path_base(path));
	return 0;
}

void build_log_notes(const struct lock *lock)
{
	vec_each (note, &lock->notes)
		log_info("note: %s", *note);
}

static int verify_build(struct report *out, struct arena *arena, const struct settings *settings,
			const struct store *store, const struct assembled *assembled, const char *dir,
			const struct build_options *options, struct error *err)
{
	struct target target;
	if (target_open(&target, arena, settings, dir, err) < 0)
		return -1;
	struct check_options check = options->check;
	if (options->check_for.len)
		target.expectation.gpus = options->check_for;
	else
		check.result_cache = store;
	check.assembled = assembled;
	if (!options->no_verify)
		return check_target(out, arena, settings, &target, &check, err);
	*out = (struct report){ .arena = arena, .image = target.image };
	verify_skip_static(out, "--no-verify was given");
	verify_skip_live(out, "--no-verify was given");
	report_conclude(out, &target.expectation);
	return 0;
}

/* Verification reaches these through a store of its own. */
static void use_verification_caches(const struct store *store, const char *image, const char *rootfs)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	store_use(store, "derived/facts", ENVBUILD_VERSION);
	store_use(store, "derived/bytecode", bytecode_cache_name(&scratch, image, rootfs));
}

static int attempt_build(struct report *out, struct assembled *assembled, struct arena *arena,
			 const struct settings *settings, const struct builder *builder, const struct lock *lock,
			 const struct build_options *options, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct output output;
	if (output_stage(&output, &scratch, options->output, err) < 0)
		return -1;
	struct assemble_options assemble = { .dir = output.staging,
					     .verifier = check_verifier_program(lock->platform),
					     .earlier = output.held ? output.path : NULL,
					     .recorded = lock,
					     .unsaved_lock = options->unsaved_lock,
					     .rerun_steps = options->rerun_steps,
					     .step_results = options->step_results };
	if (!assemble.verifier.len)
		log_info("note: the image has no envbuild-verify: this envbuild includes none for %s",
			 lock->platform->name);
	const char *sbom = path_join(&scratch, output.staging, "sbom.json");
	const char *report = path_join(&scratch, output.staging, "report.json");
	const char *rootfs = path_join(&scratch, output.staging, "rootfs");
	struct lock built;
	if (extensions_build(&built, &scratch, builder, lock, err) < 0 ||
	    assemble_image(assembled, &scratch, builder, &built, &assemble, err) < 0 ||
	    sbom_write(sbom, builder->manifest, &built, rootfs, assembled->digest, err) < 0 ||
	    verify_build(out, arena, settings, builder->store, assembled, output.staging, options, err) < 0)
		return -1;
	out->size = json_keep(arena, assembled_size(assembled));
	if (file_replace_unsynced(report, json_pretty(&scratch, json_keep(&scratch, report_to_json(out))), err) < 0)
		return -1;
	build_time_record(output.staging);
	if (assembled_check(assembled, err) < 0)
		return -1;
	log_debug("the build is verified");
	if (!options->is_try)
		needs_use_resolution(builder->store, builder->manifest->path);
	use_verification_caches(builder->store, assembled->digest, rootfs);
	needs_record_build(builder->store, output.path, output.staging, assembled->digest);
	output.unlinker = assembled_unlinker(assembled);
	return assembled->unchanged ? output_refresh(&output, err) : output_commit(&output, err);
}

void build_use_downloads(const struct store *store, const struct lock *lock)
{
	vec_each (package, &lock->packages)
		store_use_download(store, package->sha256);
}

static int build_until_unedited(struct report *out, struct arena *arena, const struct settings *settings,
				const struct builder *builder, const struct lock *lock,
				const struct build_options *options, struct error *err)
{
	for (int attempt = 1;; attempt++, *err = ERROR_INIT) {
		struct assembled assembled = { 0 };
		int result = attempt_build(out, &assembled, arena, settings, builder, lock, options, err);
		if (result == 0 || !assembled.edited)
			return result;
		if (attempt == MAX_ATTEMPTS)
			return error_hint(err, "this file is hard-linked between the cache and a build, and another "
					       "process keeps changing it");
		log_warning("%s; starting again", err->message);
	}
}

int build_from_lock(struct report *out, struct arena *arena, const struct settings *settings,
		    const struct builder *builder, const struct lock *lock, const struct build_options *options,
		    struct error *err)
{
	AUTO(arena) struct arena while_trying = ARENA_INIT;
	struct builder own = *builder;
	struct store store;
	/* A try has a store of its own, so that its uses end with it. */
	if (options->is_try && store_open(&store, &while_trying, builder->store->dir, builder->store->offline, err) < 0)
		return -1;
	own.store = options->is_try ? &store : builder->store;
	build_log_notes(lock);
	build_use_downloads(own.store, lock);
	if (options->is_try)
		bound_apply(store.dir, store.offline, BOUND_NOW);
	return build_until_unedited(out, arena, settings, &own, lock, options, err);
}
