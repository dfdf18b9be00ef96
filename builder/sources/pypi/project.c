#include "builder/sources/pypi/page.h"
#include "common/dotted.h"
#include "common/file.h"
#include "common/http.h"
#include "common/path.h"
#include "common/url.h"
#include <limits.h>

static bool identify_sdist(struct project_file *file, struct arena *arena, const char *project)
{
	static const char *const endings[] = { ".tar.gz", ".zip", ".tar.bz2", ".tar.xz", ".tgz" };
	struct span stem = { file->file, 0 };
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (str_ends(file->file, endings[i]))
			stem.len = strlen(file->file) - strlen(endings[i]);
	/* Old sdists have dashes in both the name and the version. */
	for (size_t i = 0; i < stem.len; i++)
		if (stem.data[i] == '-' && str_is(project_name_normalise(arena, span_slice(stem, 0, i)), project))
			return version_parse(&file->version, arena, span_slice(stem, i + 1, stem.len));
	return false;
}

bool project_file_identify(struct project_file *file, struct arena *arena, const char *project)
{
	if (strchr(file->file, '/') || strlen(file->file) > NAME_MAX)
		return false;
	file->is_wheel = wheel_name_parse(&file->wheel, arena, file->file);
	if (!file->is_wheel)
		return identify_sdist(file, arena, project);
	return str_is(file->wheel.project, project) &&
	       version_parse(&file->version, arena, span_of(file->wheel.version));
}

struct project_file *project_file_copy(struct arena *arena, const struct project_file *file)
{
	struct project_file *copy = arena_new(arena, struct project_file);
	*copy = *file;
	const char **texts[] = {
		&copy->file, &copy->url, &copy->sha256, &copy->yanked, &copy->requires_python, &copy->metadata_sha256
	};
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = arena_str(arena, *texts[i]);
	version_parse(&copy->version, arena, span_of(file->version.text));
	if (file->is_wheel)
		wheel_name_parse(&copy->wheel, arena, copy->file);
	return copy;
}

int project_read_index(struct project *project, struct arena *arena, const struct store *store, const char *index_url,
		       const char *source, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *url = url_append(&scratch, index_url, arena_printf(&scratch, "%s/", project->name));
	struct page page;
	if (store_page(&page, &scratch, store, url, PAGE_ACCEPT, err) < 0)
		return -1;
	project->forbidden = page.status == HTTP_FORBIDDEN;
	return page.found ? page_add_files(project, arena, &page, source, err) : 0;
}

int link_pages_read(struct link_pages *out, struct arena *arena, const struct builder *builder, struct error *err)
{
	*out = (struct link_pages){ 0 };
	vec_each (location, &builder->locations.find_links) {
		struct page page;
		if (store_page(&page, arena, builder->store, location->url, "text/html", err) < 0)
			return -1;
		if (page.found)
			vec_push(arena, out, page);
	}
	return 0;
}

/* PyTorch's index says 403 for what it lacks. From any other, 403 may mean a lapsed login, and going on to the next
 * index would hand a private name to whoever registered it there. */
static int check_refusal(const struct project *project, struct arena *arena, const char *index_url, struct error *err)
{
	if (!project->forbidden || span_find(url_split(index_url).path, "/whl"))
		return 0;
	error_format(err, ERR_NETWORK, "'%s' refuses to say whether it has '%s' (HTTP 403), so no later index is asked",
		     url_for_message(arena, index_url), project->name);
	return error_hint(err, "check your login for that index, or list it last");
}

static int check_folders(struct arena *arena, const struct location_list *indexes, struct error *err)
{
	vec_each (index, indexes) {
		const char *folder = url_to_path(arena, index->url);
		if (folder && !dir_exists(folder))
			return error_set(err, ERR_INPUT, "the package index '%s' (from %s) is no folder", folder,
					 index->origin);
	}
	return 0;
}

int project_read_with(struct project *out, struct arena *arena, const struct builder *builder,
		      const struct link_pages *links, const char *name, struct error *err)
{
	*out = (struct project){ .name = project_name_normalise(arena, span_of(name)) };
	const struct location_list *indexes = &builder->locations.pypi;
	if (!indexes->len && !builder->locations.find_links.len) {
		error_format(err, ERR_INPUT, "no Python package index is known, and '%s' is needed", name);
		return error_hint(err, "add 'sources: {pypi: URL}' to the manifest, or set PIP_INDEX_URL");
	}
	if (check_folders(arena, indexes, err) < 0)
		return -1;
	vec_each (page, links)
		if (page_add_files(out, arena, page, "find-links", err) < 0)
			return -1;
	size_t linked = out->files.len;
	for (size_t i = 0; i < indexes->len && out->files.len == linked; i++)
		if ((i && check_refusal(out, arena, indexes->items[i - 1].url, err) < 0) ||
		    project_read_index(out, arena, builder->store, indexes->items[i].url, "pypi", err) < 0)
			return -1;
	return 0;
}

int project_read(struct project *out, struct arena *arena, const struct builder *builder, const char *name,
		 struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct link_pages links;
	if (link_pages_read(&links, &scratch, builder, err) < 0)
		return -1;
	return project_read_with(out, arena, builder, &links, name, err);
}

struct strlist pytorch_index_urls(struct arena *arena, const struct builder *builder, const char *build)
{
	struct strlist urls = { 0 };
	vec_each (location, &builder->locations.pytorch) {
		const char *root = location->url, *last = path_base(root);
		if (str_is(last, "cpu") || (str_starts(last, "cu") && dotted_valid(last + strlen("cu"))))
			root = arena_span(arena, (struct span){ root, last - root - 1 });
		strlist_add_once(arena, &urls, url_append(arena, root, build));
		if (root == location->url && !span_find(url_split(root).path, "/whl"))
			strlist_add_once(arena, &urls, url_append(arena, url_append(arena, root, "whl"), build));
	}
	return urls;
}

int project_read_pytorch(struct project *out, struct arena *arena, const struct builder *builder, const char *build,
			 const char *name, struct error *err)
{
	*out = (struct project){ .name = name };
	struct strlist urls = pytorch_index_urls(arena, builder, build);
	for (size_t i = 0; i < urls.len && !out->files.len; i++)
		if (project_read_index(out, arena, builder->store, urls.items[i], "pytorch", err) < 0)
			return -1;
	out->forbidden = false;
	return 0;
}

bool python_target_meets(const struct python_target *target, const char *requires_python)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error ignored;
	struct specifier specifier;
	struct version python;
	return specifier_parse(&specifier, &arena, span_of(requires_python), &ignored) < 0 ||
	       !version_parse(&python, &arena, span_of(target->python)) || specifier_accepts(&specifier, &python);
}

bool project_file_outranks(const struct project_file *a, const struct project_file *b,
			   const struct python_target *target)
{
	if (!b)
		return true;
	if (!a->yanked != !b->yanked)
		return !a->yanked;
	if (!a->is_wheel || !b->is_wheel)
		return a->is_wheel;
	int order = wheel_rank(&a->wheel, target) - wheel_rank(&b->wheel, target);
	return order ? order > 0 : strverscmp(a->wheel.build, b->wheel.build) > 0;
}

const struct project_file *project_best_wheel(const struct project *project, const char *specifier,
					      const struct python_target *target, int64_t as_of)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error ignored;
	struct specifier wanted;
	if (specifier_parse(&wanted, &arena, span_of(specifier), &ignored) < 0)
		return NULL;
	const struct project_file *best = NULL;
	vec_each (file, &project->files) {
		if (!file->is_wheel || !wheel_rank(&file->wheel, target) ||
		    !specifier_accepts(&wanted, &file->version) || (as_of && file->uploaded >= as_of) ||
		    !python_target_meets(target, file->requires_python) ||
		    ((file->yanked || version_is_prerelease(&file->version)) && !specifier_pin(&wanted)))
			continue;
		int order = best ? version_compare(&file->version, &best->version) : 1;
		if (order > 0 || (order == 0 && project_file_outranks(file, best, target)))
			best = file;
	}
	return best;
}

int project_file_lock(struct locked_package *out, struct arena *arena, const struct store *store, const char *name,
		      const struct project_file *file, enum package_role role, struct error *err)
{
	struct blob blob = { .sha256 = file->sha256, .size = file->size };
	if (!file->sha256 && store_download(&blob, arena, store, file->url, NULL, file->size, err) != 0)
		return -1;
	*out = (struct locked_package){
		.name = arena_str(arena, name),
		.version = arena_str(arena, file->version.text),
		.source = file->source,
		.kind = file->is_wheel ? KIND_WHEEL : KIND_SOURCE,
		.role = role,
		.file = arena_str(arena, file->file),
		.sha256 = arena_str(arena, blob.sha256),
		.size = blob.size,
		.url = arena_str(arena, file->url),
	};
	return 0;
}

struct python_target python_target_of(const struct lock *lock)
{
	return (struct python_target){ lock->python, lock->glibc, lock->platform };
}
