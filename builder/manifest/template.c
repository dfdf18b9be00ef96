#include "builder/manifest/template.h"

#include "common/log.h"
#include "common/path.h"
#include "common/python/frameworks.h"
#include "common/text.h"
#include "common/url.h"
#include "common/wording.h"
#include "common/yaml.h"

#define FRAMEWORKS "{frameworks}"

static const struct {
	const char *key, *comment;
	const char *example; /* NULL: shown only where it is set */
} sections[] = {
	{ "gpus", "The GPUs that it must run on: names, sm_103 or 10.3. 'envbuild gpus' lists them." },
	{ "framework", FRAMEWORKS ", with or without a version.", "torch==2.11.0" },
	{ "cuda", "Picks the framework's build and the toolkit. Default: one that supports the GPUs.", "13.0" },
	{ "nccl", "Replaces the NCCL that the framework pins.", "2.28.9" },
	{ "fabric", "The network between nodes: ib (RoCE too), efa or gib.", "ib" },
	{ "driver", "The oldest host driver to support.", "580" },
	{ "base", "debian:12, debian:13, ubuntu:22.04, ubuntu:24.04, docker://REF or oci:DIR." },
	{ "platform", "linux/amd64 or linux/arm64." },
	{ "python", "Default: the base's own. Any other comes from conda-forge.", "3.12" },
	{ "conda", "conda-forge's packages, in one environment with the wheels.", "[ffmpeg]" },
	{ "packages", "Requirements, paths or URLs.", "[torchvision]" },
	{ "constraints", "Version limits that install nothing by themselves." },
	{ "overrides", "Installed even where other packages ask for another version.", "[numpy==1.26.4]" },
	{ "exclude", "Never installed, whoever requires them." },
	{ "extensions", "Built from source inside the environment, for exactly these GPUs.", "[./my_op]" },
	{ "toolkit", "Parts of the CUDA toolkit for /usr/local/cuda.", "[nvcc]" },
	{ "system", "apt packages.", "[libgl1]" },
	{ "jit", "A C++ compiler and Python.h, which Triton and torch.compile need." },
	{ "slim", "Drop the device code that none of the GPUs can run, where licences allow it.", "true" },
	{ "bytecode",
	  "Ship .pyc files, so that imports start sooner. auto: if this machine can run the image's Python." },
	{ "files", "Copied into the image.", "[{from: ./src, to: /app}]" },
	{ "steps", "Run in order, inside the environment, after all else is installed." },
	{ "build-env", "Variables for source builds and steps. They are not stored in the image." },
	{ "env", "The image's variables.", "{OMP_NUM_THREADS: 8}" },
	{ "user", "The user that the image runs as." },
	{ "workdir", "The folder that it starts in." },
	{ "entrypoint", "The program that it starts." },
	{ "cmd", "Its command, or the arguments of the entrypoint." },
	{ "labels", "The image's labels." },
	{ "verify", "Commands that must succeed in the finished environment.", "{run: [python /app/smoke.py]}" },
	{ "sources", "Where packages come from. Default: where pip, apt and conda go; see 'envbuild sources'." },
	{ "hashes", "The only files that these packages may come from." },
};

static const char *address_to_save(struct arena *arena, const struct location *location, const char *dir)
{
	const char *path = url_to_path(arena, location->url);
	if (path)
		return path_is_under(path, dir) ? path_join(arena, ".", path_relative(arena, dir, path)) : path;
	const char *address = manifest_public_entry(arena, location->url);
	if (!str_is(address, location->url))
		log_warning("left out the credentials of %s; put them in ~/.netrc, or write ${VARIABLE} in their place",
			    url_for_message(arena, address));
	return address;
}

static void write_sources(struct buf *out, struct arena *arena, const struct manifest *manifest)
{
	AUTO(buf) struct buf lists = BUF_INIT;
	struct strlist names = locations_names(arena);
	vec_each (name, &names) {
		const struct location_list *list = locations_named(&manifest->sources, *name);
		if (list == &manifest->sources.pypi && manifest->sources.no_index) {
			buf_printf(&lists, "  %s: %s\n", *name, LOCATION_NONE);
			continue;
		}
		if (list->len)
			buf_printf(&lists, "  %s:\n", *name);
		vec_each (location, list) {
			buf_add_str(&lists, location->packages.len ? "    - url: " : "    - ");
			buf_add_yaml_text(&lists, address_to_save(arena, location, manifest->dir));
			buf_add_str(&lists, location->packages.len ? "\n      packages:\n" : "\n");
			vec_each (package, &location->packages) {
				buf_add_str(&lists, "        - ");
				buf_add_yaml_text(&lists, *package);
				buf_add_char(&lists, '\n');
			}
		}
	}
	if (lists.len)
		buf_printf(out, "sources:\n%s", buf_str(&lists));
}

/* A top-level key's line with the indented ones below it; empty if the key is absent. */
static struct span block_of(struct arena *arena, struct span document, const char *key)
{
	const char *start = span_find(document, arena_printf(arena, "\n%s:", key));
	if (!start++)
		return span_of("");
	const char *end = start;
	do
		end = strchr(end, '\n') + 1;
	while (*end == ' ');
	return (struct span){ start, end - start };
}

/* YAML has line breaks and forbidden characters beyond ASCII too. */
static void write_note(struct buf *out, const char *note)
{
	buf_add_str(out, "#   ");
	for (; *note; note++)
		buf_add_char(out, *note >= ' ' && *note <= '~' ? *note : '?');
	buf_add_char(out, '\n');
}

const char *manifest_commented(struct arena *arena, const struct manifest *manifest, const struct strlist *notes)
{
	AUTO(buf) struct buf plain = BUF_INIT;
	buf_printf(&plain, "\n%s", manifest_for_editing(arena, manifest));
	write_sources(&plain, arena, manifest);

	AUTO(buf) struct buf out = BUF_INIT;
	buf_printf(
		&out,
		"# Build and verify with: envbuild %s\n# Only 'gpus' is required. Paths are relative to this file.\n",
		path_base(manifest->path));
	struct strlist names = framework_names(arena);
	const char *frameworks = text_replace(arena, wording_list(arena, &names), " and ", " or ");
	if (notes->len)
		buf_add_str(&out, "#\n# Left out or guessed:\n");
	vec_each (note, notes)
		write_note(&out, *note);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		const char *comment = text_replace(arena, sections[i].comment, FRAMEWORKS, frameworks);
		struct span block = block_of(arena, buf_span(&plain), sections[i].key);
		if (block.len)
			buf_printf(&out, "\n# %s\n" SPAN_FORMAT, comment, SPAN_ARGS(block));
		else if (sections[i].example)
			buf_printf(&out, "\n# %s\n# %s: %s\n", comment, sections[i].key, sections[i].example);
	}
	return arena_span(arena, buf_span(&out));
}
