#include "workflows/init/init.h"
#include "builder/manifest/read/read.h"
#include "builder/manifest/template.h"
#include "cli/shared/command.h"
#include "cli/shared/outputs.h"
#include "common/file.h"
#include "common/log.h"
#include "common/staged.h"
#include <stdio.h>

static const char DEFAULT_FILE[] = "envbuild.yaml";

static const struct option_spec options[] = {
	{ "from", 0, "PATH",
	  "a project's file or folder, a Dockerfile, a pasted report (- for stdin) or a venv (repeatable)" },
	{ "extra", 0, "NAME", "also include this extra or dependency group of the project (repeatable)" },
	{ "with-project", 0, NULL, "also install the project itself" },
	{ "no-lookup", 0, NULL, "keep conda packages as listed, without asking which the sources have" },
	{ "build-arg", 0, "NAME=VALUE", "set an ARG of the Dockerfile (repeatable)" },
	{ "target", 0, "STAGE", "the Dockerfile's stage to take (default: the last)" },
	{ "context", 0, "DIR", "the folder that the Dockerfile copies from (default: guessed)" },
	{ "gpu", 0, "NAME", "a GPU to build for (repeatable; default: this machine's)" },
	{ "output", 'o', "FILE", "where to write, or - for stdout (default: envbuild.yaml)" },
	{ "force", 0, NULL, "replace an existing file" },
	{ 0 },
};

static int read_request(struct init_request *out, const struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	struct strlist gpus = option_values(arena, arguments, "gpu"), extras = option_values(arena, arguments, "extra");
	*out = (struct init_request){
		.origins = option_values(arena, arguments, "from"),
		.extras = strlist_split(arena, strlist_join(arena, &extras, ","), ","),
		.gpus = strlist_split(arena, strlist_join(arena, &gpus, ","), ","),
		.with_project = option_given(arguments, "with-project"),
		.no_lookup = option_given(arguments, "no-lookup"),
		.dockerfile = { option_value(arguments, "context"), option_value(arguments, "target") },
	};
	struct strlist assignments = option_values(arena, arguments, "build-arg");
	vec_each (assignment, &assignments)
		if (!pairs_assign(arena, &out->dockerfile.arguments, *assignment))
			return error_set(err, ERR_INPUT, "'--build-arg' takes NAME=VALUE, not '%s'", *assignment);
	return 0;
}

static int check_output(const char *file, const struct strlist *inputs, bool force, struct error *err)
{
	if (refuse_file_over_input(file, inputs, err) < 0)
		return -1;
	if (!file_exists(file) || force)
		return 0;
	error_format(err, ERR_INPUT, "'%s' already exists", file);
	return error_hint(err, "choose another file with -o, or replace it with --force");
}

static int run_init(struct invocation *invocation, struct error *err)
{
	struct arena *arena = invocation->arena;
	const struct arguments *arguments = &invocation->arguments;
	const char *file = arguments->operands.len ? arguments->operands.items[0] : option_value(arguments, "output");
	bool to_stdout = str_is(file, "-");
	if (!file || to_stdout)
		file = DEFAULT_FILE;

	struct manifest manifest = manifest_with_defaults(arena, file);
	struct init_request request;
	struct strlist notes;
	if (read_request(&request, invocation, err) < 0 ||
	    init_manifest(&manifest, &notes, arena, &invocation->settings, &request, err) < 0)
		return -1;
	if (!to_stdout && check_output(file, &manifest.imported_files, option_given(arguments, "force"), err) < 0)
		return -1;

	const char *text = manifest_commented(arena, &manifest, &notes);
	if (!to_stdout && file_replace(file, span_of(text), err) < 0)
		return -1;
	if (invocation->settings.json)
		json_print(json_keep(arena, json_pack("{s:o,s:o,s:o}", to_stdout ? "text" : "manifest",
						      json_text(to_stdout ? text : manifest.path), "read",
						      json_from_strlist(&manifest.imported_files), "notes",
						      json_from_strlist(&notes))));
	else if (to_stdout)
		fputs(text, stdout);
	if (!to_stdout)
		log_info("wrote %s; build it with 'envbuild %s'", file, file);
	return 0;
}

const struct command command_init = {
	.name = "init",
	.usage = "[FILE]",
	.summary = "write a commented manifest, new or from what you have",
	.options = options,
	.max_operands = 1,
	.cache_growth = CACHE_FILLED,
	.run = run_init,
};
