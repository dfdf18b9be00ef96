#include "builder/steps/run.h"
#include "builder/manifest/variable.h"
#include "builder/steps/network.h"
#include "builder/steps/secrets.h"
#include "builder/store/in_use.h"
#include "common/digest.h"
#include "common/log.h"
#include "common/login.h"
#include "common/path.h"
#include "common/staged.h"
#include "images/layer.h"
#include "images/runner/writable.h"
#include <sys/param.h>

enum { SHOWN_LINES = 30, SHOWN_LINE_LENGTH = 400, SHOWN_BYTES = 3000 };

struct container step_container(struct arena *arena, const struct assembly *assembly, const struct build_step *step)
{
	struct container container = {
		.argv = STRLIST(arena, "/bin/sh", "-c", step->run),
		.user = step->user,
		.workdir = step->workdir ?: str_unless_empty(assembly->config.workdir) ?: "/",
		.host_network = step->network,
	};
	struct pairs *env = &container.env;
	/* These keep times and caches out of the layer. */
	pairs_set(arena, env, "SOURCE_DATE_EPOCH", arena_printf(arena, "%d", LAYER_MTIME));
	pairs_set(arena, env, "PYTHONDONTWRITEBYTECODE", "1");
	pairs_set(arena, env, "PYTHONHASHSEED", "0");
	pairs_set(arena, env, "PIP_NO_CACHE_DIR", "1");
	pairs_set(arena, env, "UV_NO_CACHE", "1");
	pairs_set(arena, env, "PIP_DISABLE_PIP_VERSION_CHECK", "1");
	pairs_set(arena, env, "PYTHONUNBUFFERED", "1");
	pairs_set(arena, env, "DEBIAN_FRONTEND", "noninteractive");
	/* The image's USER names who runs the image. */
	vec_each (variable, &assembly->config.env)
		if (!str_is(variable->key, "USER"))
			pairs_set(arena, env, variable->key, variable->value);
	const struct pairs *additions[] = { &assembly->builder->manifest->build_env, &step->env };
	for (size_t i = 0; i < ARRAY_SIZE(additions); i++)
		vec_each (variable, additions[i])
			pairs_set(arena, env, variable->key,
				  variable_extended(arena, *variable, pairs_get(env, variable->key)));
	return container;
}

static const char *last_lines(struct arena *arena, struct span log)
{
	struct strlist lines = { 0 };
	for (struct span line; span_next_line(&log, &line);) {
		/* A progress bar draws over its line. */
		const char *restart = memrchr(line.data, '\r', line.len);
		span_take(&line, restart ? restart + 1 - line.data : 0);
		AUTO(buf) struct buf shown = BUF_INIT;
		buf_add_printable(&shown, span_slice(line, 0, SHOWN_LINE_LENGTH));
		if (span_trim(line).len)
			strlist_add(arena, &lines, arena_printf(arena, "\n    %s", shown.data));
	}
	size_t count = 0, bytes = 0;
	while (count < MIN(lines.len, SHOWN_LINES) &&
	       (bytes += strlen(lines.items[lines.len - 1 - count])) <= SHOWN_BYTES)
		count++;
	return count ? strlist_join(arena, &(struct strlist){ lines.items + lines.len - count, count }, "") : "";
}

static const char *advice_for(const struct build_step *step, const char *output)
{
	static const char *const offline[] = { "Temporary failure",	   "Network is unreachable",
					       "Could not resolve",	   "Name or service not known",
					       "Unable to locate package", "Connection refused",
					       "unable to resolve host",   NULL };
	static const char *const no_pip[] = { "No module named pip", "pip: not found", "pip3: not found",
					      "pip: command not found", NULL };
	static const char *const one_user[] = { "cannot set groups", "setgroups", "setresuid", "sudo: ", NULL };
	if (!step->network && str_contains_any(output, offline))
		return "a step has no network unless it asks: {run: ..., network: true}";
	if (str_contains_any(output, no_pip))
		return "add pip to the manifest's `packages`";
	if (str_contains_any(output, one_user))
		return "a step is root already, and cannot change its user: give it `user: NAME` instead";
	return NULL;
}

static int report_failure(const struct store *store, const struct build_step *step, const struct pairs *secrets,
			  const struct process_result *result, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(buf) struct buf saved = BUF_INIT;
	struct span log = secrets_hide(&arena, secrets, result->out);
	const char *area, *where = "", *output = last_lines(&arena, log), *advice = advice_for(step, output);
	struct error unsaved = ERROR_INIT;
	AUTO(buf) struct buf lines = BUF_INIT;
	buf_add_replaced(&lines, log, "\r\n", "\n"); /* dpkg writes to a terminal of apt's */
	login_add_printable_without(&saved, buf_span(&lines));
	if (*output && store_area(&area, &arena, store, "derived/logs", &unsaved) == 0) {
		const char *path = arena_printf(&arena, "%s/step-%.12s.log", area, digest_of(span_of(step->run)).hex);
		store_use(store, "derived/logs", path_base(path));
		if (file_replace(path, buf_span(&saved), &unsaved) == 0)
			where = arena_printf(&arena, "\nthe whole log is in %s", path);
	}
	error_format_lines(err, ERR_INPUT, "it %s%s%s%s", process_outcome(&arena, result), *output ? ":" : "", output,
			   where);
	return advice ? error_hint(err, "%s", advice) : -1;
}

int step_run(struct container *container, struct pairs *secrets, struct arena *arena, const struct builder *builder,
	     const struct build_step *step, const char *dir, struct error *err)
{
	pairs_set_all(arena, &container->env, secrets);
	secrets_add_passwords(secrets, arena);
	pairs_set_default(arena, &container->env, "MAX_JOBS", arena_printf(arena, "%d", builder->jobs));
	if (step->network)
		network_share_settings(container, secrets, arena, &builder->locations);
	struct process_result result;
	if (writable_root_add(container, arena, dir, err) < 0 ||
	    runner_capture(&result, arena, container, &(struct process){ .merge_output = true }, err) < 0)
		return -1;
	if (result.status != 0)
		return report_failure(builder->store, step, secrets, &result, err);
	log_debug("its output:%s", last_lines(arena, secrets_hide(arena, secrets, result.out)));
	return 0;
}
