#include "images/bundle.h"
#include "common/embed.h"
#include "common/file.h"
#include "common/path.h"

EMBED(fixed_part, "images/bundle.json")

/* Without privileges a user namespace holds a single user, and runc insists that it be root. */
static json_t *map_to_root(unsigned host_id)
{
	return json_pack("[{s:i, s:I, s:i}]", "containerID", 0, "hostID", (json_int_t)host_id, "size", 1);
}

static void describe_process(json_t *process, struct arena *arena, const struct image_config *config)
{
	struct strlist args = { 0 }, env = pairs_to_assignments(arena, &config->env);
	strlist_extend(arena, &args, &config->entrypoint);
	strlist_extend(arena, &args, &config->cmd);
	json_set_strlist(process, "args", &args);
	json_set_strlist(process, "env", &env);
	json_set_str(process, "cwd", config->workdir ? config->workdir : "/");
}

/* The container shares the host's network, so it needs the host's names. */
static void mount_name_files(json_t *mounts)
{
	static const char *const files[] = { "/etc/resolv.conf", "/etc/hosts" };
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (file_exists(files[i]))
			json_array_append_new(mounts,
					      json_pack("{s:s, s:s, s:s, s:[s, s]}", "destination", files[i], "type",
							"none", "source", files[i], "options", "rbind", "ro"));
	}
}

int bundle_write_config(const char *dir, const struct image_config *config, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	json_t *bundle;
	if (json_parse(&bundle, &scratch, fixed_part(), err) < 0)
		return -1;
	describe_process(json_object_get(bundle, "process"), &scratch, config);
	mount_name_files(json_object_get(bundle, "mounts"));
	json_t *isolation = json_object_get(bundle, "linux");
	json_object_set_new(isolation, "uidMappings", map_to_root(geteuid()));
	json_object_set_new(isolation, "gidMappings", map_to_root(getegid()));
	return file_write(path_join(&scratch, dir, "config.json"), json_pretty(&scratch, bundle), 0644, err);
}
