#include "workflows/rebuild/schedule.h"
#include "builder/manifest/read/read.h"
#include "cli/commands/rebuild.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/product.h"
#include "common/staged.h"
#include "common/url.h"
#include <time.h>

static const struct option_spec options[] = {
	{ "for", 0, "SCHEDULER", "systemd, cron, github, kubernetes or slurm" },
	{ "at", 0, "HH:MM", "the time of day (default: 03:00)" },
	{ "image", 0, "REF", "for Kubernetes, an image that holds envbuild" },
	{ "to", 0, "DIR", "write the job's files there instead of printing them" },
	REBUILD_OPTIONS,
	{ 0 },
};

static int pass_options_on(struct scheduled_job *job, struct arena *arena, const struct arguments *arguments,
			   struct error *err)
{
	struct strlist own = STRLIST(arena, "for", "at", "image", "to", "json");
	vec_each (option, &arguments->options) {
		if (strlist_has(&own, option->key))
			continue;
		struct span url;
		if (str_is(option->key, "source") && span_cut(span_of(option->value), "=", NULL, &url) &&
		    !str_is(url.data, url_without_credentials(arena, url.data)))
			return error_set(err, ERR_INPUT,
					 "'--source' contains credentials, which must not be written to a job file: "
					 "put them in ~/.netrc");
		strlist_add(arena, &job->arguments,
			    arena_printf(arena, "--%s%s%s", option->key, *option->value ? "=" : "", option->value));
	}
	return 0;
}

/* Paths are relative to the job's folder, so that they also hold in a checkout or a volume. */
static int add_manifests(struct scheduled_job *job, struct arena *arena, const struct strlist *paths, struct error *err)
{
	vec_each (path, paths) {
		struct manifest manifest;
		if (manifest_load(&manifest, arena, *path, NULL, err) < 0)
			return -1;
		job->name = job->name ? job->name : manifest.name;
		strlist_add(arena, &job->arguments,
			    arena_printf(arena, "./%s", path_relative(arena, job->workdir, manifest.path)));
		strlist_add(arena, &job->locks,
			    path_relative(arena, job->workdir, build_default_lock(arena, &manifest)));
	}
	return 0;
}

static int describe_job(struct scheduled_job *out, const struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	const char *at = option_value(arguments, "at") ?: "03:00";
	struct tm time = { 0 };
	if (!str_is(strptime(at, "%H:%M", &time), ""))
		return error_set(err, ERR_INPUT, "'--at' needs a time such as 03:00, not '%s'", at);
	struct rebuild_options rebuild;
	if (command_rebuild_options(&rebuild, invocation, err) < 0)
		return -1;
	*out = (struct scheduled_job){ .program = file_link_target(arena, "/proc/self/exe") ?: "envbuild",
				       .workdir = path_absolute(arena, NULL, "."),
				       .arguments = STRLIST(arena, "rebuild"),
				       .image = option_value(arguments, "image") ?: "envbuild:" ENVBUILD_VERSION,
				       .hour = time.tm_hour,
				       .minute = time.tm_min,
				       .needs_gpu = rebuild.required_gpus != GPU_OPTIONAL };
	return add_manifests(out, arena, &arguments->operands, err) < 0 ? -1
									: pass_options_on(out, arena, arguments, err);
}

/* As under uvx. The program's own venv does not count: uv tags every venv as a cache. */
static void warn_if_in_a_cache(struct arena *arena, const char *program)
{
	const char *venv = path_dir(arena, path_dir(arena, program));
	for (const char *dir = path_dir(arena, venv); strlen(dir) > 1; dir = path_dir(arena, dir)) {
		if (file_exists(path_join(arena, dir, "CACHEDIR.TAG"))) {
			log_warning("this envbuild lies in the cache '%s', and the job stops when that is cleaned; "
				    "install it, as with `uv tool install`, and schedule again",
				    dir);
			return;
		}
	}
}

static int run(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const char *dir = option_value(&invocation->arguments, "to");
	struct scheduled_job job;
	struct pairs files;
	if (describe_job(&job, invocation, err) < 0 ||
	    schedule_write(&files, arena, option_value(&invocation->arguments, "for"), &job, err) < 0)
		return -1;
	vec_each (file, &files) {
		if (strstr(file->value, job.program))
			warn_if_in_a_cache(arena, job.program);
		if (dir && file_replace(path_join(arena, dir, file->key), span_of(file->value), err) < 0)
			return -1;
		if (dir)
			log_info("wrote %s", path_join(arena, dir, file->key));
		else if (!invocation->settings.json && files.len > 1)
			print_text("# %s\n%s\n", file->key, file->value);
		else if (!invocation->settings.json)
			print_text("%s", file->value);
	}
	if (invocation->settings.json)
		json_print(json_keep(arena, json_pack("{s:o}", "files", json_from_pairs(&files))));
	return 0;
}

const struct command command_schedule = {
	.name = "schedule",
	.usage = "MANIFEST... --for SCHEDULER",
	.summary = "print a job that runs 'rebuild' every night",
	.options = options,
	.min_operands = 1,
	.max_operands = -1,
	.run = run,
};
