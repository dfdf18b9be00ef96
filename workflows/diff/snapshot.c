#include "workflows/diff/snapshot.h"

#include "common/file.h"
#include "common/path.h"
#include "common/product.h"
#include "verify/checks/device_objects.h"
#include "workflows/build.h"
#include "workflows/bundle/bundle.h"

int survey_target(struct verification *out, struct arena *arena, const struct target *target, struct error *err)
{
	*out = (struct verification){ .arena = arena,
				      .environment = arena_new(arena, struct environment),
				      .expectation = &target->expectation,
				      .report = arena_new(arena, struct report) };
	out->report->arena = arena;
	if (environment_open(out->environment, arena, &target->location, err) < 0 || verify_static(out, err) < 0)
		return -1;
	report_conclude(out->report, out->expectation);
	return 0;
}

/* A package's version is left out: an upgrade would otherwise be repeated for each of its libraries. */
static void add_library(struct pairs *libraries, struct arena *arena, const struct object *object)
{
	const char *name = object_name(object), *earlier = pairs_get(libraries, name);
	struct strlist copies = strlist_split(arena, earlier, ",");
	strlist_add_once(arena, &copies,
			 object->owner ? arena_printf(arena, "%s in %s", path_base(object->path), object->owner->name)
				       : object->path);
	strlist_sort(&copies);
	pairs_set(arena, libraries, name, strlist_join(arena, &copies, ", "));
}

static void add_coverage(struct pairs *coverage, struct arena *arena, const struct device_package *package)
{
	struct code_targets targets = { 0 };
	vec_each (object, &package->objects)
		device_code_list_targets(&targets, arena, &object->code);
	struct strlist names = { 0 };
	vec_each (target, &targets)
		strlist_add_once(arena, &names, code_target_name(arena, *target));
	if (names.len)
		pairs_set(arena, coverage,
			  package->owner ? package->owner->name : object_name(package->objects.items[0].object),
			  strlist_join(arena, &names, " "));
}

int binaries_describe(struct binaries *out, struct verification *survey, struct error *err)
{
	*out = (struct binaries){ 0 };
	const struct model *model = model_get(survey);
	vec_each (object, &model->objects)
		if (!(*object)->module && (*object)->loader)
			add_library(&out->libraries, survey->arena, *object);
	const struct device_objects *packages;
	if (device_objects_get(&packages, survey, err) < 0)
		return -1;
	vec_each (package, packages)
		add_coverage(&out->coverage, survey->arena, package);
	return 0;
}

json_t *binaries_to_json(const struct binaries *binaries)
{
	return json_pack("{s:o, s:o}", "libraries", json_from_pairs(&binaries->libraries), "coverage",
			 json_from_pairs(&binaries->coverage));
}

struct binaries binaries_from_json(struct arena *arena, const json_t *json)
{
	return (struct binaries){ json_get_pairs(arena, json, "libraries"), json_get_pairs(arena, json, "coverage") };
}

static int lock_of_environment(struct lock *out, struct arena *arena, const struct environment *environment,
			       struct error *err)
{
	const char *text = environment_read(environment, arena, IMAGE_LOCK);
	if (text && str_is(environment->prefix, IMAGE_VENV))
		return lock_parse(out, arena, span_of(text), err) < 0 ? error_wrap(err, "reading %s", IMAGE_LOCK) : 0;
	*out = (struct lock){ .platform = environment->platform,
			      .python = environment->python_version,
			      .glibc = environment->glibc };
	vec_each (distribution, &environment->distributions)
		vec_push(arena, &out->packages,
			 (struct locked_package){ distribution->name, distribution->version, .kind = KIND_WHEEL,
						  .role = ROLE_PACKAGE });
	return 0;
}

static int open_target(struct snapshot *out, struct arena *arena, const struct settings *settings, const char *name,
		       struct error *err)
{
	struct target *target = arena_new(arena, struct target);
	struct lock *lock = arena_new(arena, struct lock);
	struct binaries *binaries = arena_new(arena, struct binaries);
	struct verification survey;
	if (target_open(target, arena, settings, name, err) < 0 || survey_target(&survey, arena, target, err) < 0 ||
	    binaries_describe(binaries, &survey, err) < 0 ||
	    lock_of_environment(lock, arena, survey.environment, err) < 0)
		return -1;
	*out = (struct snapshot){ lock, binaries, survey.report };

	/* A build's own report has the live checks' findings too. */
	const char *report_path = path_join(arena, name, "report.json");
	json_t *json;
	struct report *stored = arena_new(arena, struct report);
	stored->arena = arena;
	if (!file_is_regular(report_path))
		return 0;
	if (json_read(&json, arena, report_path, err) < 0 || report_from_json(stored, arena, json, err) < 0)
		return error_wrap(err, "reading '%s'", report_path);
	if (stored->findings.len)
		out->report = stored;
	return 0;
}

static int open_lock(struct snapshot *out, struct arena *arena, const char *path, struct error *err)
{
	struct lock *lock = arena_new(arena, struct lock);
	*out = (struct snapshot){ lock };
	return lock_load(lock, arena, path, err);
}

int snapshot_open(struct snapshot *out, struct arena *arena, const struct settings *settings, const char *name,
		  struct error *err)
{
	if (str_ends(name, ".yaml") || str_ends(name, ".yml"))
		return open_lock(out, arena, build_default_lock(arena, &(struct manifest){ .path = name }), err);
	/* A pipe is a lock from version control: <(git show HEAD:train.lock). */
	bool is_pipe = file_exists(name) && !file_is_regular(name) && !dir_exists(name);
	if (is_pipe || (!dir_exists(name) && (strstr(path_base(name), ".lock") || str_ends(name, ".json"))))
		return open_lock(out, arena, name, err);
	if (!bundle_recognise(name))
		return open_target(out, arena, settings, name, err);

	struct bundle *bundle = arena_new(arena, struct bundle);
	if (bundle_open(bundle, arena, name, err) < 0)
		return -1;
	*out = (struct snapshot){ bundle->lock, &bundle->binaries, &bundle->report };
	return 0;
}
