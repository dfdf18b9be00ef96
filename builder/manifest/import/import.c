#include "builder/manifest/import/import.h"

#include "builder/manifest/spelling.h"
#include "builder/resolve/python/requirement.h"
#include "common/digest.h"
#include "common/path.h"
#include "common/text.h"
#include "common/url.h"

int import_file(struct manifest *manifest, struct arena *arena, const char *path, struct error *err)
{
	return import_requirements(manifest, arena, path, err);
}

static const char *rebase_path(struct arena *arena, const char *path, const char *from_dir, const char *to_dir)
{
	if (path[0] == '/' || str_is(from_dir, to_dir))
		return path;
	const char *relative = path_relative(arena, to_dir, path_absolute(arena, from_dir, path));
	return str_starts(relative, "../") || str_is(relative, "..") || str_is(relative, ".")
		       ? relative
		       : path_join(arena, ".", relative);
}

int import_entry(const char **out, const char **name, struct arena *arena, const char *text, const char *from_dir,
		 const char *to_dir, struct error *err)
{
	const char *missing = NULL;
	text = text_expand_variables(arena, text, &missing);
	if (missing)
		return error_set(err, ERR_INPUT, "the requirement needs the variable %s, which is not set", missing);
	struct requirement requirement;
	if (requirement_parse_entry(&requirement, arena, text, err) < 0)
return -1;
	if (name)
		*name = requirement.name;

	*out = text;
	const char *at = strchr(text, '@'), *path = requirement.url;
	const char *place =
		path && !url_has_scheme(path) ? strstr(at && !str_starts(text, path) ? at : text, path) : NULL;
	if (place)
		*out = arena_printf(arena, "%.*s%s%s", (int)(place - text), text,
				    rebase_path(arena, path, from_dir, to_dir), place + strlen(path));
	return 0;
}

int import_hash(struct pairs *hashes, struct arena *arena, const char *name, const char *hash, struct error *err)
{
	struct span digits = span_of(arena_lower(arena, span_of(hash)));
	span_eat(&digits, "sha256:");
	if (!digest_valid(digits.data))
		return error_set(err, ERR_INPUT, "'%s' is not a SHA-256 hash (sha256: and 64 hexadecimal digits)",
				 hash);
	const char *project = project_name_normalise(arena, span_of(name)), *earlier = pairs_get(hashes, project);
	if (!earlier || !strstr(earlier, digits.data))
		pairs_set(arena, hashes, project,
			  earlier ? arena_printf(arena, "%s %s", earlier, digits.data) : digits.data);
	return 0;
}

void import_index(struct manifest *manifest, struct arena *arena, struct location index, bool extra)
{
	/* The manifest's own choice of index stands. */
	struct locations *sources = &manifest->sources, named = { 0 };
	const char *build = locations_add_index(&named, arena, index, extra);
	if (build && !manifest->cuda)
		manifest->cuda = spelled_cuda(arena, build);
	if (build && !sources->pytorch.len)
		sources->pytorch = named.pytorch;
	if (!build && (extra || !sources->pypi.len))
		locations_add_index(sources, arena, index, extra);
}
