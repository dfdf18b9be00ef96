/* What is installed in an environment. */
#include "builder/manifest/import/import.h"

#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/url.h"

const json_t *import_installed_origin(struct arena *arena, const struct environment *environment,
				      const struct distribution *distribution)
{
	const char *text =
		environment_read(environment, arena, path_join(arena, distribution->dist_info, "direct_url.json"));
	struct error ignored = ERROR_INIT;
	json_t *origin;
	return text && json_parse(&origin, arena, span_of(text), &ignored) == 0 ? origin : NULL;
}

const char *import_installed_location(struct arena *arena, const struct environment *environment,
				      const struct distribution *distribution)
{
	const json_t *origin = import_installed_origin(arena, environment, distribution);
	const char *url = json_get_str(origin, "url");
	if (!url)
		return NULL;
	const char *commit = json_get_str(json_object_get(origin, "vcs_info"), "commit_id");
	if (commit)
		return import_git_url(arena, url, commit, json_get_str(origin, "subdirectory"));
	return url_to_path(arena, url) ?: url;
}

static const char *pin_of(struct arena *arena, const struct environment *environment,
			  const struct distribution *distribution)
{
	/* conda's packages name the folder that they were built in. */
	const char *location = distribution->conda ? NULL : import_installed_location(arena, environment, distribution);
	if (location && location[0] == '/' && !file_exists(location)) {
		log_warning("'%s' was installed from '%s', which is gone; an index will have to supply it",
			    distribution->name, location);
		location = NULL;
	}
	return location ? import_reference(arena, distribution->name, location)
			: arena_printf(arena, "%s==%s", distribution->name, distribution->version);
}

int import_environment(struct import *import, const struct environment *environment)
{
	struct manifest *manifest = import->manifest;
	if (!environment->python)
		return error_set(import->err, ERR_INPUT, "the environment has no Python");
	manifest->python = environment->python_version;
	manifest->image.platform = environment->platform;
	vec_each (distribution, &environment->distributions) {
		bool shadowed = environment_distribution(environment, distribution->name) != distribution;
		if (!shadowed && !str_is(distribution->name, "pip") &&
		    import_entry(import, &manifest->packages, pin_of(import->arena, environment, distribution),
				 manifest->dir, NULL) < 0)
			return -1;
	}
	return 0;
}
