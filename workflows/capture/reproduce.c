#include "workflows/capture/reproduce.h"

#include "builder/lock/conda.h"
#include "builder/sources/prebuilt/address.h"
#include "builder/sources/sources.h"
#include "builder/tables/distro.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/path.h"
#include "common/text.h"
#include "common/url.h"
#include "workflows/build/build.h"
#include "workflows/capture/capture.h"
#include "workflows/capture/pins.h"

struct reproduce_state {
	struct arena *arena;
	const struct bundle *bundle;
	const struct reproduce_options *options;
	struct manifest manifest; /* without what the --allow options do not permit */
	const char *step_results; /* in the bundle; or NULL */
	struct builder builder;
	struct lock lock;
	struct reproduction *result;
	struct error *err;
};

PRINTF_LIKE(2, 3) static void note_omission(const struct reproduce_state *work, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	strlist_add(work->arena, &work->result->not_reproduced, arena_vprintf(work->arena, format, args));
	va_end(args);
}

static void drop_sources(struct reproduce_state *work)
{
	struct strlist names = locations_names(work->arena);
	vec_each (name, &names)
		vec_each (location, locations_named(&work->manifest.sources, *name))
			note_omission(work, "its %s source %s: yours were used; --allow-sources uses it", *name,
				      url_for_message(work->arena, location->url));
	work->manifest.sources = (struct locations){ 0 };
}

static void drop_commands(struct reproduce_state *work)
{
	struct manifest *manifest = &work->manifest;
	struct strlist commands = { 0 };
	strlist_extend(work->arena, &commands, &manifest->verify.commands);
	if (work->bundle->command.argv.len)
		strlist_add(work->arena, &commands, text_join_words(work->arena, &work->bundle->command.argv));
	vec_each (command, &commands)
		note_omission(work, "the command '%s': --allow-commands runs it in the container", *command);
	manifest->verify.commands = manifest->image.entrypoint = manifest->image.cmd = (struct strlist){ 0 };
}

/* Their results serve in their place. Else they are commands like any other, which get no network and none of our
 * variables. The later ones may depend on one that cannot run. */
static void choose_steps(struct reproduce_state *work)
{
	struct manifest *manifest = &work->manifest;
	const char *layer = path_join(work->arena, work->bundle->dir, BUNDLE_STEPS);
	if (file_is_regular(layer)) {
		work->step_results = layer;
		return;
	}
	size_t runnable = 0;
	while (work->options->allow_commands && runnable < manifest->steps.len &&
	       !manifest->steps.items[runnable].network && !manifest->steps.items[runnable].secrets.len)
		runnable++;
	for (size_t i = runnable; i < manifest->steps.len; i++)
		note_omission(work, "the step '%s': %s", manifest->steps.items[i].run,
			      work->options->allow_commands ? "it or an earlier one needs the network or a secret"
							    : "--allow-commands runs it in the container");
	manifest->steps.len = runnable;
}

/* A capture packs the content. Such a URL could name our variables. */
static void drop_downloads(struct reproduce_state *work)
{
	memset(&work->manifest.files, 0, sizeof(work->manifest.files));
	vec_each (file, &work->bundle->manifest.files) {
		if (copied_file_is_url(file))
			note_omission(work, "the file %s: a bundle's files are not downloaded",
				      url_for_message(work->arena, file->from));
		else
			vec_push(work->arena, &work->manifest.files, *file);
	}
}

static bool uses_own_image(const struct bundle *bundle)
{
	if (!bundle->lock)
		return !distro_find(bundle->manifest.base);
	vec_each (package, &bundle->lock->packages)
		if (str_is(package->source, "oci"))
			return true;
	return !distro_find(bundle->manifest.base) || !distro_find(bundle->lock->base);
}

static int apply_permissions(struct reproduce_state *work)
{
	work->manifest = work->bundle->manifest;
	work->manifest.extensions = (struct strlist){ 0 };
	choose_steps(work);
	drop_downloads(work);
	if (!work->options->allow_commands)
		drop_commands(work);
	if (work->options->allow_sources)
		return 0;
	drop_sources(work);
	if (!uses_own_image(work->bundle))
		return 0;
	error_format(work->err, ERR_INPUT, "the bundle names its own base image, '%s'",
		     work->bundle->lock ? work->bundle->lock->base : work->manifest.base);
	return error_hint(work->err, "pass --allow-sources to use it");
}

static bool is_from_its_own_url(const struct reproduce_state *work, const struct locked_package *package)
{
	if (str_is(package->source, SOURCE_PREBUILT))
		return !prebuilt_url_is_trusted(&work->builder.locations, package);
	return str_is(package->source, "url");
}

/* A capture packs what was built from source, and git would run with the user's keys. */
static bool may_install(const struct reproduce_state *work, const struct locked_package *package)
{
	if (package->role == ROLE_BUILD || package->kind == KIND_FILE)
		return false;
	if (package->kind == KIND_SOURCE || str_is(package->source, "git"))
		note_omission(work, "%s: nothing in a bundle is built from source", package->name);
	else if (is_from_its_own_url(work, package) && !work->options->allow_sources)
		note_omission(work, "%s from %s: --allow-sources downloads it", package->name,
			      url_for_message(work->arena, package->path));
	else
		return true;
	return false;
}

static void take_lock(struct reproduce_state *work)
{
	work->lock = lock_without_packages(work->bundle->lock);
	vec_each (package, &work->bundle->lock->packages)
		if (may_install(work, package))
			vec_push(work->arena, &work->lock.packages, *package);
}

static int lock_entry(struct reproduce_state *work, const char *entry)
{
	struct arena *arena = work->arena;
	struct requirement requirement;
	struct locked_package package;
	if (requirement_parse_entry(&requirement, arena, entry, work->err) < 0)
		return -1;
	const struct version *pin = specifier_pin(&requirement.specifier);
	if (requirement.url && !url_has_scheme(requirement.url)) {
		if (pins_lock_wheel(&package, arena, work->bundle->dir, requirement.url, work->err) < 0)
			return -1;
	} else {
		struct project project = { 0 };
		if (pin &&
		    pins_read_project(&project, arena, &work->builder, requirement.name, pin->text, work->err) < 0)
			return -1;
		struct python_target target = python_target_of(&work->lock);
		const struct project_file *wheel = project_best_wheel(&project, requirement.specifier.text, &target, 0);
		if (!wheel) {
			note_omission(work, "%s: no index has a wheel of it", manifest_public_entry(arena, entry));
			return 0;
		}
		if (pins_lock_listed(&package, arena, &work->builder, wheel, work->err) < 0)
			return -1;
	}
	vec_push(arena, &work->lock.packages, package);
	return 0;
}

static int lock_nearest_conda(struct reproduce_state *work)
{
	return pins_lock_conda(&work->lock, &work->result->not_reproduced, work->arena, &work->builder, work->err);
}

static int lock_by_version(struct reproduce_state *work)
{
	if (pins_lock_system(&work->lock, work->arena, &work->builder, work->err) < 0 ||
	    (work->manifest.conda.len && lock_nearest_conda(work) < 0))
		return -1;
	vec_each (entry, &work->manifest.packages)
		if (lock_entry(work, *entry) < 0)
			return -1;
	lock_sort(&work->lock);
	return 0;
}

struct fetch_attempts {
	const struct reproduce_state *work;
	char **failures; /* on the heap, for each package of the lock; NULL where there was none */
};

static int attempt_fetch(void *context, size_t index, struct error *err)
{
	const struct fetch_attempts *attempts = context;
	const struct lock *lock = &attempts->work->lock;
	const struct locked_package *package = &lock->packages.items[index];
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct blob blob;
	if (package->role != ROLE_PACKAGE || store_has(NULL, attempts->work->builder.store, package->sha256) ||
	    source_fetch(&blob, &scratch, &attempts->work->builder, lock, package, err) == 0)
		return 0;
	/* ERR_INPUT for a channel that nothing here names. */
	if (err->kind != ERR_NETWORK && !(err->kind == ERR_INPUT && package->kind == KIND_CONDA))
		return -1;
	attempts->failures[index] = strdup(err->message);
	return 0;
}

/* The reporter may have had an index that we lack. The rest can still show the fault. */
static int omit_unavailable(struct reproduce_state *work)
{
	struct lock *lock = &work->lock;
	struct fetch_attempts attempts = { work, arena_array(work->arena, char *, lock->packages.len) };
	int result = parallel_for(lock->packages.len, source_connections(&work->builder), attempt_fetch, &attempts,
				  work->err);
	size_t kept = 0;
	/* conda packages need each other's very builds, so they are chosen again together. */
	bool lacks_conda = false;
	for (size_t i = 0; i < lock->packages.len; i++)
		lacks_conda |= attempts.failures[i] && lock->packages.items[i].kind == KIND_CONDA;
	for (size_t i = 0; i < lock->packages.len; i++) {
		AUTO(heap) char *failure = attempts.failures[i];
		if (lacks_conda && locked_in_conda_environment(&lock->packages.items[i]))
			continue;
		if (failure)
			note_omission(work, "%s: %s", lock->packages.items[i].name, failure);
		else
			lock->packages.items[kept++] = lock->packages.items[i];
	}
	lock->packages.len = kept;
	if (result == 0 && lacks_conda)
		result = lock_nearest_conda(work);
	lock_sort(lock);
	return result;
}

static struct findings without_notes(struct arena *arena, const struct findings *findings)
{
	struct findings kept = { 0 };
	vec_each (finding, findings)
		if (finding->severity != SEVERITY_NOTE)
			vec_push(arena, &kept, *finding);
	return kept;
}

static void compare_outcomes(const struct reproduce_state *work)
{
	struct reproduction *result = work->result;
	const struct report *captured = &work->bundle->report;
	struct diff diff = diff_compare(work->arena, &(struct snapshot){ .report = captured },
					&(struct snapshot){ .report = &result->report });
	result->same = without_notes(work->arena, &diff.kept);
	result->missing = without_notes(work->arena, &diff.lost);
	result->new_findings = without_notes(work->arena, &diff.gained);
	vec_each (check, &result->report.checks) {
		const struct check_result *then = report_find_check(captured, check->name);
		if (check->status == CHECK_SKIPPED && then &&
		    (then->status == CHECK_PASSED || then->status == CHECK_FAILED))
			note_omission(work, "the check '%s', which ran at capture: %s", check->name,
				      span_of(check->reason).data);
	}
}

static int repeat_command(const struct reproduce_state *work, const struct settings *settings)
{
	struct recorded_command command = work->bundle->command;
	if (!command.argv.len || !work->options->allow_commands)
		return 0;
	struct target target;
	if (target_open(&target, work->arena, settings, work->options->output, work->err) < 0)
		return -1;
	if (target.in_place)
		BUG("a build was taken for a venv");
	if (recorded_command_run(&command, work->arena, settings, &target, work->options->check.time_limit, work->err) <
	    0) {
		if (work->err->kind != ERR_HOST)
			return -1;
		note_omission(work, "the command: %s", work->err->message);
		return 0;
	}
	work->result->command = command;
	work->result->command_agrees = command.status == work->bundle->command.status;
	return 0;
}

int reproduce_bundle(struct reproduction *out, struct arena *arena, const struct settings *settings,
		     const struct bundle *bundle, const struct reproduce_options *options, struct error *err)
{
	*out = (struct reproduction){ .command_agrees = true };
	strlist_extend(arena, &out->not_reproduced, &bundle->left_out);
	struct reproduce_state work = { arena, bundle, options, .result = out, .err = err };
	if (build_check_output(options->output, err) < 0 || apply_permissions(&work) < 0 ||
	    builder_open(&work.builder, arena, settings, &work.manifest, err) < 0)
		return -1;
	if (bundle->lock)
		take_lock(&work);
	else if (lock_by_version(&work) < 0)
		return -1;
	if (omit_unavailable(&work) < 0)
		return -1;

	if (!bundle->has_target_gpus)
		work.manifest.gpus = (struct gpus){ 0 };
	struct build_options build = { .output = options->output,
				       .check = options->check,
				       .step_results = work.step_results };
	build.check.network = "none";
	vec_each (result, &bundle->report.gpus)
		if (work.manifest.slim && result->target)
			vec_push(arena, &build.check_for, result->gpu);
	if (build_from_lock(&out->report, arena, settings, &work.builder, &work.lock, &build, err) < 0)
		return -1;
	compare_outcomes(&work);
	return repeat_command(&work, settings);
}

bool reproduction_succeeded(const struct reproduction *reproduction)
{
	return !reproduction->missing.len && reproduction->command_agrees;
}
