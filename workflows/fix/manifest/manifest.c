#include "workflows/fix/manifest/manifest.h"
#include "builder/extensions/extensions.h"
#include "builder/lock/conda.h"
#include "builder/manifest/edit/edit.h"
#include "builder/store/bound.h"
#include "builder/store/in_use.h"
#include "common/file.h"
#include "common/log.h"
#include "common/python/frameworks.h"
#include "common/python/requirement.h"
#include "common/text.h"
#include "workflows/build/build.h"
#include "workflows/fix/manifest/projects.h"
#include "workflows/fix/manifest/rewrite.h"
#include "workflows/fix/manifest/ways_out.h"
#include <signal.h>

struct fixable_manifest {
	struct fixable fixable;
	struct manifest_fix_options options;
	struct draft draft;
	const struct lock *lock; /* of the manifest as it is; where that does not resolve, the stored one or NULL */
	struct map built;	 /* the hashes of its files, once it has been built */
};

static bool is_asked_for(struct arena *arena, const struct manifest *manifest, const char *package)
{
	const struct strlist *lists[] = { &manifest->packages, &manifest->extensions, &manifest->conda };
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		vec_each (entry, lists[i]) {
			struct requirement requirement = { 0 };
			struct error ignored;
			if (requirement_parse_entry(&requirement, arena, *entry, &ignored) < 0)
				requirement.name = remedy_project(arena, &(struct remedy){ .package = *entry });
			if (str_is(requirement.name, package))
				return true;
		}
	}
	return manifest_is_framework(manifest, package);
}

static const char *objection(const struct fixable *self, struct arena *arena, const struct remedies *changes,
			     const struct remedy *change)
{
	if (change->action == REMEDY_REINSTALL)
		return "every build installs it afresh";
	if (change->action == REMEDY_REBUILD)
		return "that takes its source, under `extensions`";
	if (change->action == REMEDY_EXCLUDE &&
	    is_asked_for(arena, self->builder->manifest, remedy_project(arena, change)))
		return arena_printf(arena, "the manifest asks for %s", change->package);
	if (change->action == REMEDY_MANIFEST && (str_is(change->key, "gpus") || str_is(change->key, "driver")))
		return arena_printf(arena, "`%s` describes the machines, which an edit does not change", change->key);
	if (change->action == REMEDY_MANIFEST && (str_is(change->key, "verify") || str_is(change->key, "jit")))
		return "it would check less";
	return NULL;
}

static void describe_lock(struct outcome *out, struct arena *arena, const struct lock *lock)
{
	out->lock = lock;
	out->cuda = lock->cuda;
	out->python = (struct python_target){ lock->python, lock->glibc, lock->platform };
	vec_each (package, &lock->packages) {
		bool conda = locked_in_conda_environment(package);
		if (!conda && !lock_is_python_package(package))
			continue;
		const char *name = project_name_normalise(arena, span_of(package->name));
		vec_push(arena, &out->packages, (struct present_package){ name, package->version, conda });
		struct strlist provided = strlist_split(arena, pairs_get(&package->details, CONDA_PROVIDES), "= ");
		for (size_t i = 0; i + 1 < provided.len; i += 2)
			if (!str_is(provided.items[i], name))
				vec_push(arena, &out->packages,
					 (struct present_package){ provided.items[i], provided.items[i + 1], true });
	}
}

struct download_need {
	uint64_t bytes;
	struct strlist unsized; /* the hashes of files whose index gives no size */
};

/* What was built once lies unpacked in the store, even if its download has been pruned. */
static struct download_need download_need(struct arena *arena, const struct fixable_manifest *self,
					  const struct rewritten *built)
{
	struct download_need need = { 0 };
	vec_each (package, &built->lock.packages) {
		if (!package->sha256 || str_is(package->source, "local") || map_has(&self->built, package->sha256) ||
		    store_has(NULL, built->builder.store, package->sha256))
			continue;
		need.bytes += package->size;
		if (!package->size)
			strlist_add(arena, &need.unsized, package->sha256);
	}
	return need;
}

/* Steps run on layers, so only a manifest that has some gets an image. */
static int assemble_and_check(struct outcome *out, const struct fixable_manifest *self, const struct rewritten *built,
			      const struct lock *wheels, const struct try_request *request, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const struct settings *settings = self->fixable.settings;
	struct assemble_options options = { .rootfs_only = !built->builder.manifest->steps.len,
					    .recorded = &built->lock };
	struct target *target = arena_new(request->files, struct target);
	struct assembled assembled;
	if (dir_make_temporary(&options.dir, request->files, request->scratch, err) < 0 ||
	    assemble_image(&assembled, &scratch, &built->builder, wheels, &options, err) < 0 ||
	    target_open(target, request->files, settings, options.dir, err) < 0)
		return -1;
	target->config.user = arena_str(request->files, assembled.config.user);
	target->config.workdir = arena_str(request->files, assembled.config.workdir);
	target->config.platform = wheels->platform;
	strlist_extend(request->files, &target->expectation.imports, &self->options.imports);
	strlist_extend(request->files, &target->expectation.commands, &self->options.commands);
	out->target = target;
	/* The report borrows from the target, and outlives it. */
	struct report report;
	if (check_target(&report, &scratch, settings, target, &self->options.check, err) < 0 ||
	    assembled_check(&assembled, err) < 0)
		return -1;
	return report_from_json(&out->report, request->arena, json_keep(request->arena, report_to_json(&report)), err);
}

/* Verification takes an exclusion as meant, and so gives no remedy for it. */
static void blame_exclusions(struct report *report, const struct manifest *manifest)
{
	vec_each (finding, &report->findings)
		if (finding->code == CODE_UNMET_REQUIREMENT && finding->severity == SEVERITY_ERROR &&
		    !finding->remedies.len && finding->provider && strlist_has(&manifest->exclude, finding->provider))
			vec_push(report->arena, &finding->remedies, (struct remedy){ REMEDY_ADD, finding->provider });
}

/* Whoever writes `-- python train.py` may well mean the file beside the manifest. */
static void blame_host_files(struct report *report, const struct strlist *commands)
{
	struct strlist words;
	if (!commands->len || !text_split_words(&words, report->arena, commands->items[0]))
		return;
	vec_each (finding, &report->findings) {
		const char *output = finding->code == CODE_COMMAND_FAILED ? strchr(finding->message, '\n') : NULL;
		if (!output || !(strstr(output, "No such file") || strstr(output, "not found")))
			continue;
		vec_each (word, &words)
			if (file_is_regular(*word) && strstr(output, *word))
				finding->fix =
					arena_printf(report->arena,
						     "The command runs in the image, which sees no file of this host. "
						     "Copy '%s' there with `files`.",
						     *word);
	}
}

static int obtain_lock(struct rewritten *built, struct fixable_manifest *self, const struct try_request *request,
		       struct error *err)
{
	if (request->changes->len)
		return rewrite_manifest(built, &self->fixable, &self->draft, self->lock, request, err);
	const struct lock_policy policy = { self->options.lock, .read_only = true };
	*built = (struct rewritten){ self->draft, *self->fixable.builder };
	if (build_obtain_lock(&built->lock, request->arena, &built->builder, &policy, err) < 0)
		return -1;
	built->to_build = built->lock;
	self->lock = &built->lock;
	return 0;
}

/* `python` is given where another one might build what this one did not. */
static int refuse(struct outcome *out, const struct fixable *self, const struct try_request *request,
		  const char *python, struct error *err)
{
	struct arena *arena = request->arena;
	*out = (struct outcome){ arena_str(arena, err->message), .report.arena = arena };
	/* A build's log names all sorts of packages. */
	const char *cause =
		python ? arena_span(arena, (struct span){ err->message, strcspn(err->message, "\n") }) : err->message;
	out->ways_out = ways_out_of(arena, self, request->changes, cause, python);
	if (*err->hint)
		out->refusal = arena_printf(arena, "%s\nhint: %s", err->message, err->hint);
	*err = ERROR_INIT;
	return 0;
}

static void release_store(void *store)
{
	store_release(store);
}

/* What a try uses stays for as long as its files do. What earlier ones have given up goes before this one downloads. */
static void make_room(const struct fixable_manifest *self, const struct rewritten *built,
		      const struct try_request *request)
{
	const struct store *store = built->builder.store;
	build_use_downloads(store, &built->lock);
	if (store == self->fixable.builder->store)
		return;
	arena_defer(request->files, release_store, (void *)store);
	bound_apply(store->dir, store->offline, BOUND_NOW);
}

static int build_and_check(struct outcome *out, struct fixable_manifest *self, const struct try_request *request,
			   struct error *err)
{
	struct arena *arena = request->arena;
	struct rewritten *built = arena_new(arena, struct rewritten);
	bool changed = request->changes->len;
	if (obtain_lock(built, self, request, err) < 0)
		return err->kind == ERR_RESOLVE || (changed && err->kind == ERR_INPUT)
			       ? refuse(out, &self->fixable, request, NULL, err)
			       : -1;
	make_room(self, built, request);
	struct download_need need = download_need(arena, self, built);
	out->refusal = budget_take_download(arena, request->budget, need.bytes);
	out->over_budget = out->refusal;
	if (out->refusal)
		return 0;

	struct lock wheels;
	uint64_t size;
	if (extensions_build(&wheels, arena, &built->builder, &built->to_build, err) < 0)
		return err->kind == ERR_RESOLVE || err->kind == ERR_INPUT
			       ? refuse(out, &self->fixable, request, built->lock.python, err)
			       : -1;
	if (assemble_and_check(out, self, built, &wheels, request, err) < 0)
		return changed && err->kind == ERR_INPUT ? refuse(out, &self->fixable, request, NULL, err) : -1;
	vec_each (package, &built->lock.packages)
		if (!changed && package->sha256)
			map_put(arena, &self->built, package->sha256, self);
	vec_each (sha256, &need.unsized)
		if (changed && store_has(&size, built->builder.store, *sha256))
			request->budget->downloaded += size;
	blame_exclusions(&out->report, self->fixable.builder->manifest);
	blame_host_files(&out->report, &self->options.commands);
	describe_lock(out, arena, &built->lock);
	out->moves = built->moves;
	out->detail = built;
	return 0;
}

static int try_changes(struct outcome *out, struct fixable *self, const struct try_request *request, struct error *err)
{
	bool muted = log_set_muted(request->changes->len);
	int result = build_and_check(out, (struct fixable_manifest *)self, request, err);
	log_set_muted(muted);
	return result;
}

static void render(struct buf *text, json_t *json, const struct fixable *self, const struct remedies *changes,
		   const struct outcome *outcome)
{
	const struct rewritten *built = outcome->detail;
	AUTO(buf) struct buf diff = BUF_INIT;
	draft_write_diff(&diff, &built->draft);
	buf_add_span(text, buf_span(&diff));
	json_set_str(json, "diff", buf_str(&diff));
}

static int save(const struct fixable_manifest *self, const struct rewritten *built, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const struct lock_policy policy = { self->options.lock };
	struct lock refreshed;
	if (draft_save(&built->draft, err) < 0)
		return -1;
	/* A local project's hash may cover the files that were just written, hence the second look. */
	if (lock_save(&built->lock, policy.path, err) < 0 ||
	    build_obtain_lock(&refreshed, &scratch, &built->builder, &policy, err) < 0)
		return error_wrap(err, "the manifest is changed, but not its lock");
	return 0;
}

static int apply(struct fixable *self, const struct remedies *changes, const struct outcome *outcome, struct error *err)
{
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	int result = save((struct fixable_manifest *)self, outcome->detail, err);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return result;
}

static void read_choices(struct fixable *fixable, struct arena *arena, const struct manifest *manifest)
{
	const struct pair keys[] = { { "python", manifest->python },
				     { "cuda", cuda_text(manifest->cuda) },
				     { "nccl", manifest->nccl },
				     { "base",
				       str_is(manifest->base, MANIFEST_DEFAULT_BASE) ? NULL : manifest->base } };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i].value)
			pairs_set(arena, &fixable->keys, keys[i].key, keys[i].value);
	fixable->requested = manifest_specifiers(arena, manifest);
	fixable->framework = manifest->framework;
	vec_each (requested, &fixable->requested)
		if (!fixable->framework && framework_find(requested->key))
			fixable->framework = requested->key;
}

int fixable_open_manifest(struct fixable **out, struct arena *arena, const struct settings *settings, const char *path,
			  const struct manifest_fix_options *options, struct error *err)
{
	static const struct fixable_methods methods = { objection, try_changes, render, apply };
	struct fixable_manifest *self = arena_new(arena, struct fixable_manifest);
	struct manifest *manifest = arena_new(arena, struct manifest);
	struct builder *builder = arena_new(arena, struct builder);
	*self = (struct fixable_manifest){ { &methods, path, settings, builder }, *options };
	if (draft_open(&self->draft, manifest, arena, path, err) < 0 ||
	    builder_open(builder, arena, settings, manifest, err) < 0 ||
	    projects_read(&self->draft, builder->manifest, err) < 0)
		return -1;
	read_choices(&self->fixable, arena, builder->manifest);
	self->options.lock = options->lock ?: build_default_lock(arena, manifest);
	*out = &self->fixable;
	if (!file_exists(self->options.lock))
		return 0;
	struct lock *stored = arena_new(arena, struct lock);
	self->lock = stored;
	return lock_load(stored, arena, self->options.lock, err);
}
