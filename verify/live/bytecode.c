#include "verify/live/bytecode.h"
#include "common/file.h"
#include "verify/model/frameworks.h"
#include <sys/statvfs.h>

/* It compiles more than the imports would, and must not take the space that the checks need. */
#define ENOUGH_SPACE (2ULL << 30)

static void add_sources(struct buf *list, const struct distribution *package)
{
	vec_each (file, &package->files)
		if (str_ends(*file, ".py") && !strstr(*file, "/tests/") && !strstr(*file, "/testing/"))
			buf_add(list, *file, strlen(*file) + 1);
}

static bool has_space(const char *folder)
{
	struct statvfs disk;
	return statvfs(folder, &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize >= ENOUGH_SPACE;
}

void bytecode_plan(struct live *live, struct jobs *jobs, int processes)
{
	const struct environment *environment = live->verification->environment;
	const char *cache = pairs_get(&live->env, "PYTHONPYCACHEPREFIX");
	if (!str_starts(cache, "/") || !environment->python || !live_has_usable_python(live) ||
	    !has_space(dir_exists(cache) ? cache : live->folder))
		return;
	AUTO(buf) struct buf list = BUF_INIT;
	struct installed_frameworks frameworks = frameworks_installed(live->verification);
	vec_each (framework, &frameworks) {
		const char *site = framework->distribution->site;
		if (!site || dir_exists(arena_printf(live->arena, "%s%s/%s", cache, site, framework->module)))
			continue;
		add_sources(&list, framework->distribution);
		struct declarations requirements = environment_requirements(environment, framework->distribution);
		vec_each (requirement, &requirements) {
			const struct distribution *package = environment_distribution(environment, requirement->name);
			if (package && requirement->applies)
				add_sources(&list, package);
		}
	}
	if (list.len == 0)
		return;
	struct job *job = jobs_add_python(live, jobs, "bytecode");
	job_add_argument(live, job, "%d", processes);
	job->process.input = (struct span){ arena_span(live->arena, buf_span(&list)), list.len };
}
