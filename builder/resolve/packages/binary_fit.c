#include "builder/resolve/packages/binary_fit.h"
#include "builder/cuda/torch_builds.h"
#include "builder/fit/fit.h"
#include "builder/resolve/venv/direct.h"
#include "builder/sources/sources.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/python/nvidia_names.h"

enum { RELEASES_AT_ONCE = 6, MOST_RELEASES_OF_USER = 12, MOST_MOVES = 32 };

#define ASKER "binary fit"

enum move_result { MOVE_ERROR = -1, MOVE_DONE, MOVE_IMPOSSIBLE };

/* One package's native code, and a package that it may import from. */
struct pairing {
	struct selected user, provider;
	bool provider_is_open, user_is_open;
	struct arena arena;
	struct strlist libraries; /* the provider's */
	struct imports imports;
	struct fit fit; /* `wheel` is NULL if there is nothing to check */
};

struct fitting {
	const struct stack_search *search;
	struct arena *arena;
	stack_selector *select;
	const struct request *request; /* the manifest's packages, and the moves so far */
	struct stack *stack;
	struct strlist notes, unfixable;
	size_t mismatches; /* of the unfixable, those that are known to matter */
	VEC(struct pairing) pairings;
};

/* A prebuilt wheel has been judged when it was chosen. */
static const struct project_file *native_wheel(struct arena *arena, const struct stack_search *search,
					       const struct release *release)
{
	return release->direct && release->direct->prebuilt
		       ? NULL
		       : release_native_wheel(arena, release, search->manifest->dir);
}

static const struct requirement *requirement_on(const struct fitting *fitting, const struct selected *user,
						const char *name)
{
	vec_each (requirement, &user->description->project.metadata.requirements)
		if (str_is(requirement->name, name) &&
		    requirement_applies(requirement, &fitting->search->catalog->rules.target, &user->extras))
			return requirement;
	return NULL;
}

static bool pins(const struct fitting *fitting, const struct selected *user, const char *name)
{
	const struct requirement *requirement = requirement_on(fitting, user, name);
	return requirement && specifier_pin(&requirement->specifier);
}

/* What the manifest asks for, with its framework. The stack's own request also has constraints that we added. */
static struct request *request_of_manifest(const struct fitting *fitting)
{
	const char *framework = fitting->stack->package;
	struct request *request = framework ? request_with_first(fitting->arena, fitting->request, framework,
								 fitting->search->manifest->framework_version)
					    : request_copy(fitting->arena, fitting->request);
	request->variant = fitting->stack->selection.request->variant;
	return request;
}

static bool is_open(const struct fitting *fitting, const char *name)
{
	vec_each (selected, &fitting->stack->selection)
		if (pins(fitting, selected, name))
			return false;
	return !request_pins(request_of_manifest(fitting), name);
}

static bool is_linked_against(const char *package)
{
	const struct framework *framework = framework_of_package(package);
	return framework && framework->linked_against;
}

/* A package that pins its provider was built against it. NVIDIA's libraries are kept together by release instead. */
static bool may_import(const struct fitting *fitting, const struct selected *user, const struct selected *provider)
{
	const struct requirement *required = requirement_on(fitting, user, provider->name);
	if (!required && !user->release->direct)
		return false;
	bool from_framework = str_is(provider->name, fitting->stack->package) || is_linked_against(provider->name);
	if (user == provider || is_linked_against(user->name) || nvidia_is_wheel(user->name) ||
	    nvidia_is_wheel(provider->name) || pins(fitting, user, provider->name))
		return false;
	return from_framework || (required && demands_find(&fitting->request->wanted, user->name));
}

static void list_pairings(struct fitting *fitting)
{
	const struct selection *selection = &fitting->stack->selection;
	fitting->pairings.len = 0;
	vec_each (user, selection) {
		vec_each (provider, selection) {
			if (!may_import(fitting, user, provider) || strlist_has(&fitting->unfixable, user->name) ||
			    !native_wheel(fitting->arena, fitting->search, user->release) ||
			    !native_wheel(fitting->arena, fitting->search, provider->release))
				continue;
			struct pairing pairing = { *user, *provider, is_open(fitting, provider->name),
						   demands_find(&fitting->request->wanted, user->name) &&
							   is_open(fitting, user->name) };
			if (pairing.provider_is_open || pairing.user_is_open)
				vec_push(fitting->arena, &fitting->pairings, pairing);
		}
	}
}

static int check_fits(struct fits *fits, struct arena *arena, const struct fitting *fitting,
		      const struct pairing *pairing, struct error *err)
{
	const struct catalog *catalog = fitting->search->catalog;
	const struct fit_question question = { catalog->builder, &catalog->rules.target, pairing->provider.name,
					       cuda_reader_for(pairing->provider.name) };
	return fit_judge(fits, arena, &question, &pairing->imports, err);
}

static int check_pairing(struct pairing *pairing, struct arena *arena, const struct fitting *fitting, struct error *err)
{
	const struct store *store = fitting->search->catalog->builder->store;
	struct wheel_view provider =
		wheel_view_of(arena, store, native_wheel(arena, fitting->search, pairing->provider.release));
	struct wheel_view user =
		wheel_view_of(arena, store, native_wheel(arena, fitting->search, pairing->user.release));
	pairing->fit = (struct fit){ 0 };
	if (fit_public_libraries(&pairing->libraries, &provider, err) < 0)
		return error_wrap(err, "reading '%s'", provider.file->file);
	if (!pairing->libraries.len)
		return 0;
	if (imports_of_wheel(&pairing->imports, arena, &user, pairing->provider.name, &pairing->libraries, err) < 0)
		return -1;
	if (!fit_is_relevant(provider.file->wheel.project, &pairing->libraries, &pairing->imports))
		return 0;
	pairing->fit.wheel = provider.file;
	return check_fits(&(struct fits){ &pairing->fit, 1 }, arena, fitting, pairing, err);
}

static int check_listed_pairing(void *context, size_t index, struct error *err)
{
	const struct fitting *fitting = context;
	struct pairing *pairing = &fitting->pairings.items[index];
	return check_pairing(pairing, &pairing->arena, fitting, err);
}

static int find_mismatch(const struct pairing **out, struct fitting *fitting, struct error *err)
{
	list_pairings(fitting);
	int result = parallel_for(fitting->pairings.len, source_connections(fitting->search->catalog->builder),
				  check_listed_pairing, fitting, err);
	*out = NULL;
	vec_each (pairing, &fitting->pairings) {
		arena_adopt(fitting->arena, &pairing->arena);
		if (!*out && pairing->fit.wheel && !pairing->fit.fits)
			*out = pairing;
	}
	return result;
}

/* The other releases of a package that the manifest allows and that have native wheels, newest first. */
static int list_alternatives(struct releases *out, const struct fitting *fitting, const struct selected *selected,
			     struct error *err)
{
	const struct request *request = request_of_manifest(fitting);
	const struct releases *all;
	if (catalog_releases(&all, fitting->search->catalog, request, selected->name, err) < 0)
		return -1;
	*out = (struct releases){ 0 };
	vec_each (release, all)
		if (release != selected->release && native_wheel(fitting->arena, fitting->search, release) &&
		    !release->file->yanked && !version_is_prerelease(&release->version) &&
		    request_accepts(request, selected->name, &release->version))
			vec_push(fitting->arena, out, *release);
	return 0;
}

/* MOVE_IMPOSSIBLE if the requirements do not allow this pair of releases. */
static enum move_result try_move(struct fitting *fitting, const struct pairing *pairing, const char *user,
				 const char *provider, struct error *err)
{
	struct arena *arena = fitting->arena;
	struct request *request = request_copy(arena, fitting->request);
	demands_add(arena, &request->constraints, ASKER, "%s==%s", pairing->user.name,
		    version_public_text(arena, user));
	demands_add(arena, &request->constraints, ASKER, "%s==%s", pairing->provider.name,
		    version_public_text(arena, provider));
	struct stack moved;
	if (fitting->select(&moved, fitting->search, request, err) < 0)
		return err->kind == ERR_RESOLVE ? MOVE_IMPOSSIBLE : MOVE_ERROR;
	*fitting->stack = moved;
	return MOVE_DONE;
}

static const char *describe_mismatch(struct arena *arena, const struct pairing *pairing)
{
	return arena_printf(arena, "for %s %s, %s %s %s", pairing->user.name, pairing->user.release->version.text,
			    pairing->provider.name, pairing->provider.release->version.text, pairing->fit.reason);
}

/* Later moves may take the package further back, but not forward again. */
static void record_move(struct fitting *fitting, const struct pairing *pairing, const struct selected *moved,
			const char *version)
{
	struct arena *arena = fitting->arena;
	const struct selected *stayed = moved == &pairing->user ? &pairing->provider : &pairing->user;
	struct request *request = request_copy(arena, fitting->request);
	fitting->request = request;
	demands_add(arena, &request->constraints, ASKER, "%s<=%s", moved->name, version_public_text(arena, version));
	const char *symbol = pairing->fit.missing.items[0];
	const char *evidence = strstr(pairing->fit.reason, symbol) ? "" : arena_printf(arena, " (missing: %s)", symbol);
	strlist_add(arena, &fitting->notes,
		    arena_printf(arena, "%s %s is the newest whose symbols fit %s %s: %s%s", moved->name, version,
				 stayed->name, stayed->release->version.text,
				 moved == &pairing->user
					 ? describe_mismatch(arena, pairing)
					 : arena_printf(arena, "%s %s", pairing->provider.release->version.text,
							pairing->fit.reason),
				 evidence));
}

static enum move_result move_provider(struct fitting *fitting, const struct pairing *pairing, struct error *err)
{
	const struct requirement *declared = requirement_on(fitting, &pairing->user, pairing->provider.name);
	struct releases others;
	if (list_alternatives(&others, fitting, &pairing->provider, err) < 0)
		return MOVE_ERROR;
	/* Symbols do not tell which build a wheel would pick for another release, so a move has to suit them all. */
	struct pairing judged = *pairing;
	struct wheel_view user = wheel_view_of(fitting->arena, fitting->search->catalog->builder->store,
					       native_wheel(fitting->arena, fitting->search, pairing->user.release));
	if (pairing->imports.per_release &&
	    imports_of_every_build(&judged.imports, fitting->arena, &user, &pairing->libraries, err) < 0)
		return MOVE_ERROR;
	enum move_result result = MOVE_IMPOSSIBLE;
	for (size_t next = 0; next < others.len && result == MOVE_IMPOSSIBLE;) {
		struct fits batch = { 0 };
		vec_push(fitting->arena, &batch, pairing->fit); /* for comparison */
		for (; next < others.len && batch.len <= RELEASES_AT_ONCE; next++)
			if (!declared || specifier_accepts(&declared->specifier, &others.items[next].version))
				vec_push(fitting->arena, &batch, (struct fit){ others.items[next].file });
		if (check_fits(&batch, fitting->arena, fitting, &judged, err) < 0)
			return MOVE_ERROR;
		for (const struct fit *fit = batch.items + 1;
		     fit < batch.items + batch.len && result == MOVE_IMPOSSIBLE; fit++) {
			const char *version = fit->wheel->version.text;
			result = fit->fits
					 ? try_move(fitting, pairing, pairing->user.release->version.text, version, err)
					 : MOVE_IMPOSSIBLE;
			if (result == MOVE_DONE)
				record_move(fitting, pairing, &pairing->provider, version);
		}
	}
	return result;
}

static enum move_result move_user(struct fitting *fitting, const struct pairing *pairing, struct error *err)
{
	struct releases others;
	if (list_alternatives(&others, fitting, &pairing->user, err) < 0)
		return MOVE_ERROR;
	const struct version *provider = &pairing->provider.release->version;
	enum move_result result = MOVE_IMPOSSIBLE;
	int checked = 0;
	for (size_t i = 0; i < others.len && result == MOVE_IMPOSSIBLE && checked < MOST_RELEASES_OF_USER; i++) {
		struct pairing other = { pairing->user, pairing->provider };
		other.user.release = &others.items[i];
		if (catalog_describe(&other.user.description, fitting->search->catalog, other.user.release, err) < 0)
			return MOVE_ERROR;
		const struct requirement *declared = requirement_on(fitting, &other.user, pairing->provider.name);
		if (declared && !specifier_accepts(&declared->specifier, provider))
			continue;
		checked++;
		if (check_pairing(&other, fitting->arena, fitting, err) < 0)
			return MOVE_ERROR;
		const char *version = other.user.release->version.text;
		result = other.fit.fits ? try_move(fitting, pairing, version, provider->text, err) : MOVE_IMPOSSIBLE;
		if (result == MOVE_DONE)
			record_move(fitting, pairing, &pairing->user, version);
	}
	return result;
}

static int fix_mismatch(struct fitting *fitting, const struct pairing *pairing, struct error *err)
{
	const char *problem = describe_mismatch(fitting->arena, pairing);
	/* A wheel with a build for each release picks one by name, and whoever depends on it may do without. */
	bool matters = !pairing->imports.per_release || demands_find(&fitting->request->wanted, pairing->user.name);
	if (matters)
		log_info("%s; looking for a release that fits", problem);
	enum move_result result = pairing->provider_is_open ? move_provider(fitting, pairing, err) : MOVE_IMPOSSIBLE;
	if (result == MOVE_IMPOSSIBLE && pairing->user_is_open)
		result = move_user(fitting, pairing, err);
	if (result != MOVE_IMPOSSIBLE)
		return result == MOVE_DONE ? 0 : -1;
	strlist_add(fitting->arena, &fitting->unfixable, pairing->user.name);
	if (!matters)
		return 0;
	fitting->mismatches++;
	const char *outcome =
		pairing->imports.per_release
			? arena_printf(fitting->arena,
				       "the wheel has builds only for other releases; pin %s to one of them",
				       pairing->provider.name)
			: "no allowed release fits";
	strlist_add(fitting->arena, &fitting->notes, arena_printf(fitting->arena, "%s, and %s", problem, outcome));
	return 0;
}

int binary_fit_settle(struct stack *stack, const struct stack_search *search, const struct request *request,
		      stack_selector *select, struct error *err)
{
	struct fitting fitting = { search, search->arena, select, request, stack };
	const struct pairing *mismatch;
	int result = find_mismatch(&mismatch, &fitting, err);
	for (int moves = 0; result == 0 && mismatch && moves < MOST_MOVES; moves++)
		result = fix_mismatch(&fitting, mismatch, err) < 0 ? -1 : find_mismatch(&mismatch, &fitting, err);
	if (result < 0)
		return error_wrap(err, "testing whether the packages' symbols fit");
	if (mismatch)
		strlist_add(
			search->arena, &fitting.notes,
			arena_printf(search->arena,
				     "the search for releases whose symbols fit stopped after %d steps: %s. Pin the "
				     "releases found so far, and lock again",
				     MOST_MOVES, describe_mismatch(search->arena, mismatch)));
	strlist_extend(search->arena, &stack->notes, &fitting.notes);
	stack->mismatches = fitting.mismatches + (mismatch != NULL);
	return 0;
}
