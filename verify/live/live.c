#include "verify/live/live.h"
#include "common/dotted.h"
#include "common/embed.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "verify/live/frameworks.h"
#include "verify/live/job.h"

EMBED(probe_program, "envbuild-probe")
/* Every file of verify/live/python: its name, a NUL, its text and a NUL. */
EMBED(python_files, "live-python")

static int write_python_package(const struct live *live, struct error *err)
{
	const char *package = path_join(live->arena, live->folder, JOB_PYTHON_PACKAGE);
	if (dir_make(package, err) < 0)
		return -1;
	for (struct span rest = python_files(), name, text;
	     span_next(&rest, '\0', &name) && span_next(&rest, '\0', &text);)
		if (file_write(path_join(live->arena, package, name.data), text, 0600, err) < 0)
			return -1;
	return 0;
}

bool live_has_script(const struct live *live, const char *module)
{
	return file_exists(arena_printf(live->arena, "%s/" JOB_PYTHON_PACKAGE "/%s.py", live->folder, module));
}

/* Modules are imported several times, and a read-only tree would have them compiled each time. */
static bool lacks_bytecode(const struct live *live)
{
	const struct environment *environment = live->verification->environment;
	struct installed_frameworks frameworks = frameworks_installed(live->verification);
	vec_each (framework, &frameworks)
		if (!dir_exists(arena_printf(live->arena, "%s/%s/__pycache__", framework->distribution->site,
					     framework->module)))
			return true;
	size_t lacking = 0;
	vec_each (package, &environment->distributions)
		lacking += !dir_exists(arena_printf(live->arena, "%s/%s/__pycache__", package->site, package->name)) &&
			   dir_exists(path_join(live->arena, package->site, package->name));
	return !frameworks.len && lacking * 3 > environment->distributions.len;
}

static void prepare_variables(struct live *live)
{
	/* With mpirun's variables, a package that starts MPI as it is imported would wait for the other ranks. */
	vec_each (pair, &live->verification->environment->env)
		if (!str_starts(pair->key, "OMPI_") && !str_starts(pair->key, "PMI"))
			pairs_set(live->arena, &live->env, pair->key, pair->value);

	/* A warm cache would hide a missing compiler, and the home folder may be read-only. */
	struct strlist caches = STRLIST(live->arena, "TRITON_CACHE_DIR", "CUDA_CACHE_PATH");
	vec_each (framework, frameworks_known())
		strlist_extend(live->arena, &caches, &framework->cache_variables);
	vec_each (variable, &caches)
		pairs_set(live->arena, &live->env, *variable, path_join(live->arena, live->folder, *variable));
	pairs_set(live->arena, &live->env, "TMPDIR", live->folder);
	if (!pairs_get(&live->env, "PYTHONPYCACHEPREFIX") && lacks_bytecode(live)) {
		pairs_set(live->arena, &live->env, "PYTHONDONTWRITEBYTECODE", "");
		pairs_set(live->arena, &live->env, "PYTHONPYCACHEPREFIX",
			  path_join(live->arena, live->folder, "python-bytecode"));
	}
}

/* What the checks compile is run from here. Real programs keep that in the home folder, which hardened hosts allow. */
static int make_folder(struct live *live, struct error *err)
{
	if (dir_make_temporary(&live->folder, live->arena, NULL, err) < 0)
		return error_hint(err, "the live checks need a writable /tmp, or TMPDIR");
	struct strlist others = STRLIST(live->arena, "/var/tmp", str_unless_empty(getenv("HOME")));
	vec_each (parent, &others) {
		const char *folder;
		if (dir_is_noexec(live->folder) && !dir_is_noexec(*parent) &&
		    dir_make_temporary(&folder, live->arena, *parent, &ERROR_INIT) == 0)
			live->folder = folder;
	}
	live->folder = path_absolute(live->arena, NULL, live->folder);
	return 0;
}

int live_open(struct verification *verification, struct error *err)
{
	struct live *live = arena_new(verification->arena, struct live);
	*live = (struct live){ .verification = verification, .arena = verification->arena };
	if (make_folder(live, err) < 0 ||
	    process_stage_program(&live->probe, live->arena, "envbuild-probe", probe_program(), err) < 0 ||
	    write_python_package(live, err) < 0)
		return -1;
	prepare_variables(live);
	verification->live = live;
	return 0;
}

double live_time_limit(const struct live *live, double usual)
{
	return live->verification->time_limit > 0 ? live->verification->time_limit : usual;
}

bool live_has_usable_python(const struct live *live)
{
	const char *version = live->verification->environment->python_version;
	return !version || dotted_compare(version, LIVE_OLDEST_PYTHON) >= 0;
}

bool live_is_target(const struct live *live, int sm)
{
	const struct gpus *targets = &live->verification->expectation->gpus;
	vec_each (target, targets)
		if (target->sm == sm)
			return true;
	return targets->len == 0;
}

bool live_is_first_of_its_arch(const struct live *live, const struct live_gpu *gpu)
{
	for (const struct live_gpu *earlier = live->gpus.items; earlier < gpu; earlier++)
		if (earlier->gpu.sm == gpu->gpu.sm)
			return false;
	return true;
}

const char *live_gpu_label(const struct live *live, const struct live_gpu *gpu)
{
	return arena_printf(live->arena, "GPU %d (%s)", gpu->index, gpu->gpu.name);
}

json_t *live_describe_check(struct live *live, const char *summary)
{
	struct report *report = live->verification->report;
	const struct check_result *known = report_find_check(report, report->running_check);
	struct check_result *check = report_set_check(report, known->name, known->status,
						      known->status == CHECK_PASSED ? summary : known->reason);
	if (!check->details)
		check->details = json_keep(live->arena, json_object());
	return check->details;
}
