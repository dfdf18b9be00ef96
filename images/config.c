#include "images/config.h"

json_t *image_config_to_json(const struct image_config *config)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct strlist env = pairs_to_assignments(&scratch, &config->env);
	json_t *start = json_object();
	json_set_str(start, "User", config->user);
	json_set_strlist(start, "Env", &env);
	json_set_strlist(start, "Entrypoint", &config->entrypoint);
	json_set_strlist(start, "Cmd", &config->cmd);
	json_set_str(start, "WorkingDir", config->workdir);
	json_set_pairs(start, "Labels", &config->labels);
	return json_pack("{s:s, s:s, s:o}", "architecture", config->platform->arch, "os", "linux", "config", start);
}

struct image_config image_config_from_json(struct arena *arena, const json_t *document)
{
	const json_t *start = json_object_get(document, "config");
	const char *architecture = json_get_str(document, "architecture");
	struct image_config config = {
		.platform = architecture ? platform_find(architecture) : NULL,
		.labels = json_get_pairs(arena, start, "Labels"),
		.entrypoint = json_get_strlist(arena, start, "Entrypoint"),
		.cmd = json_get_strlist(arena, start, "Cmd"),
		/* Docker writes "" for what is not set. */
		.user = str_unless_empty(json_get_str(start, "User")),
		.workdir = str_unless_empty(json_get_str(start, "WorkingDir")),
	};
	struct strlist env = json_get_strlist(arena, start, "Env");
	vec_each (assignment, &env)
		pairs_assign(arena, &config.env, *assignment);
	return config;
}
