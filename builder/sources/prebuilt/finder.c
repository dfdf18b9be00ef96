#include "builder/sources/prebuilt/finder.h"
#include "builder/sources/prebuilt/address.h"
#include "builder/sources/pypi/page.h"
#include "common/http/http.h"
#include "common/json.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/text.h"
#include "common/url.h"

/* What an address without a hash last answered: whether it had a file, and under which ETag it had which one. */
#define ANSWERS "prebuilt-answers"

enum { CONCURRENT_REQUESTS = 8 };

struct visit {
	struct arena arena;
	const struct prebuilt_place *place;
	struct prebuilt_wheels *wheels;
	const char *failure;
};

struct visits {
	VEC_FIELDS(struct visit);
	const struct store *store;
	const char *name;
	enum prebuilt_route route;
};

bool prebuilt_identify(struct project_file *file, struct arena *arena, const char *name)
{
	if (project_file_identify(file, arena, name))
		return file->is_wheel;
	/* Some projects put torch's whole version into theirs, which gives it a second '+'. */
	struct span public, local;
	if (!file->is_wheel || !str_is(file->wheel.project, name) ||
	    !span_cut(span_of(file->wheel.version), "+", &public, &local))
		return false;
	const char *mended =
		arena_printf(arena, SPAN_FORMAT "+%s", SPAN_ARGS(public), text_replace(arena, local.data, "+", "."));
	return version_parse(&file->version, arena, span_of(mended));
}

static const json_t *recall_answer(struct arena *arena, const struct store *store, const char *url)
{
	struct span text;
	json_t *answer;
	struct error ignored;
	bool known = store_recall(&text, arena, store, ANSWERS, url_without_credentials(arena, url));
	return known && json_parse(&answer, arena, text, &ignored) == 0 ? answer : NULL;
}

static void remember_answer(struct arena *arena, const struct store *store, const struct prebuilt_wheel *wheel)
{
	AUTO(json) json_t *answer = json_object();
	json_set_str(answer, "etag", wheel->etag);
	json_set_str(answer, "sha256", wheel->file.sha256);
	store_remember(store, ANSWERS, url_without_credentials(arena, wheel->file.url), json_compact(arena, answer));
}

static void take_known_hash(struct project_file *file, struct arena *arena, const struct store *store,
			    const json_t *answer)
{
	const char *sha256 = json_get_str(answer, "sha256");
	if (!file->sha256 && store_has(&file->size, store, sha256))
		file->sha256 = arena_str(arena, sha256);
}

/* Sets `probed` if the file is there. Asking for one byte first tells a dead server within seconds, whereas the
 * download itself has to be patient. */
static int probe(struct prebuilt_wheel *wheel, struct arena *arena, const struct store *store, struct error *err)
{
	struct project_file *file = &wheel->file;
	const json_t *last = recall_answer(arena, store, file->url);
	if (store->offline && !url_to_path(arena, file->url)) {
		take_known_hash(file, arena, store, last);
		wheel->probed = file->sha256 != NULL;
		return last || wheel->probed ? 0 : error_set(err, ERR_NETWORK, "we are offline");
	}
	struct http_request request = { .url = file->url, .range_len = 1, .range_only = true, .impatient = true };
	struct http_response response;
	if (http_send(&response, arena, &request, err) < 0)
		return -1;
	if (http_is_missing(response.status)) {
		if (!file->sha256 && (!last || json_object_size(last)))
			remember_answer(arena, store, wheel);
		return 0;
	}
	if (http_expect_success(&response, err) < 0)
		return -1;
	wheel->probed = true;
	wheel->etag = pairs_get(&response.headers, "etag");
	if (wheel->etag && str_is(wheel->etag, json_get_str(last, "etag")))
		take_known_hash(file, arena, store, last);
	return 0;
}

static struct prebuilt_wheel *new_wheel(struct visit *visit, const struct visits *all, struct project_file file)
{
	struct prebuilt_wheel *wheel = arena_new(&visit->arena, struct prebuilt_wheel);
	*wheel = (struct prebuilt_wheel){ file, all->route, visit->place->site };
	return wheel;
}

static int visit_wheel(struct visit *visit, const struct visits *all, struct error *err)
{
	struct arena *arena = &visit->arena;
	const char *url = visit->place->url;
	struct prebuilt_wheel *wheel = new_wheel(visit, all, (struct project_file){ url_file_name(arena, url), url });
	if (!prebuilt_identify(&wheel->file, arena, all->name))
		return error_set(err, ERR_INPUT, "the recipe's '%s' is no wheel of %s", wheel->file.file, all->name);
	if (probe(wheel, arena, all->store, err) < 0)
		return -1;
	if (wheel->probed)
		vec_push(arena, visit->wheels, wheel);
	return 0;
}

static int visit_page(struct visit *visit, const struct visits *all, struct error *err)
{
	struct arena *arena = &visit->arena;
	const char *url = visit->place->url;
	struct project project = { .name = all->name };
	struct page page;
	if (visit->place->form == FORM_INDEX) {
		if (project_read_index(&project, arena, all->store, url, SOURCE_PREBUILT, err) < 0)
			return -1;
	} else if (store_page(&page, arena, all->store, url, "text/html", err) < 0 ||
		   (page.found && !span_starts(page.body, "{") &&
		    page_add_files(&project, arena, &page, SOURCE_PREBUILT, err) < 0)) {
		return -1;
	}
	vec_each (file, &project.files)
		if (file->is_wheel)
			vec_push(arena, visit->wheels, new_wheel(visit, all, *file));
	return 0;
}

/* Fails for a site's fault too, so that the visits which have not begun are spared. */
static int run_visit(void *context, size_t index, struct error *err)
{
	const struct visits *all = context;
	struct visit *visit = &all->items[index];
	visit->wheels = arena_new(&visit->arena, struct prebuilt_wheels);
	if ((visit->place->form == FORM_WHEEL ? visit_wheel : visit_page)(visit, all, err) == 0)
		return 0;
	visit->failure = arena_str(&visit->arena, err->message);
	return -1;
}

/* Offline, the cache may still know the site's other addresses. */
static bool is_given_up(const struct prebuilt_finder *finder, const char *site)
{
	return !finder->builder->store->offline && pairs_get(&finder->failures, site);
}

static const char *visit_key(struct arena *arena, const char *name, const struct prebuilt_place *place)
{
	return arena_printf(arena, "%s %d %s", name, place->form, place->url);
}

static void record_visit(struct prebuilt_finder *finder, const char *name, struct visit *visit)
{
	struct arena *arena = finder->arena;
	arena_adopt(arena, &visit->arena);
	if (!visit->wheels)
		return;
	map_put(arena, &finder->visited, visit_key(arena, name, visit->place), visit->wheels);
	if (visit->failure)
		pairs_set_default(arena, &finder->failures, visit->place->site, visit->failure);
	vec_each (wheel, visit->wheels)
		if ((*wheel)->route == ROUTE_PROJECT)
			(*wheel)->file.url =
				prebuilt_mirror_url(arena, &finder->builder->locations, (*wheel)->file.url);
}

static int visit_places(struct prebuilt_finder *finder, const struct prebuilt_places *places, enum prebuilt_route route,
			const char *name, struct error *err)
{
	struct store store = *finder->builder->store;
	store.impatient = route != ROUTE_ORDINARY;
	for (;;) {
		struct visits all = { .store = &store, .name = name, .route = route };
		vec_each (place, places)
			if (!is_given_up(finder, place->site) &&
			    !map_has(&finder->visited, visit_key(finder->arena, name, place)))
				vec_push(finder->arena, &all, (struct visit){ .place = place });
		struct error failure = ERROR_INIT;
		int result = parallel_for(all.len, finder->builder->jobs == 1 ? 1 : CONCURRENT_REQUESTS, run_visit,
					  &all, &failure);
		vec_each (visit, &all)
			record_visit(finder, name, visit);
		if (result == 0)
			return 0;
		if (failure.kind == ERR_DISK) {
			*err = failure;
			return -1;
		}
	}
}

int prebuilt_find(struct prebuilt_wheels *out, struct prebuilt_finder *finder, enum prebuilt_route route,
		  const struct prebuilt_query *query, struct error *err)
{
	struct arena *arena = finder->arena;
	struct prebuilt_places places = prebuilt_places_for(arena, &finder->builder->locations, route, query);
	if (visit_places(finder, &places, route, query->name, err) < 0)
		return -1;
	*out = (struct prebuilt_wheels){ 0 };
	vec_each (place, &places) {
		const struct prebuilt_wheels *found = map_get(&finder->visited, visit_key(arena, query->name, place));
		for (size_t i = 0; found && i < found->len; i++)
			vec_push(arena, out, found->items[i]);
	}
	return 0;
}

static enum lookup_result give_up(struct prebuilt_finder *finder, const struct prebuilt_wheel *wheel, struct error *err)
{
	if (err->kind != ERR_NETWORK)
		return LOOKUP_ERROR;
	pairs_set_default(finder->arena, &finder->failures, wheel->site, arena_str(finder->arena, err->message));
	return LOOKUP_MISSING;
}

static enum lookup_result check_presence(struct prebuilt_finder *finder, struct prebuilt_wheel *wheel,
					 struct error *err)
{
	const struct store *store = finder->builder->store;
	if (store_has(NULL, store, wheel->file.sha256))
		return LOOKUP_FOUND;
	if (is_given_up(finder, wheel->site))
		error_format(err, ERR_NETWORK, "its site failed");
	else if (!wheel->probed && probe(wheel, finder->arena, store, err) < 0)
		return give_up(finder, wheel, err);
	else if (!wheel->probed)
		error_format(err, ERR_NETWORK, "the server does not have it");
	else
		return LOOKUP_FOUND;
	return LOOKUP_MISSING;
}

enum lookup_result prebuilt_download(struct prebuilt_finder *finder, struct prebuilt_wheel *wheel, struct error *err)
{
	const struct store *store = finder->builder->store;
	struct project_file *file = &wheel->file;
	struct blob blob;
	enum lookup_result result = check_presence(finder, wheel, err);
	if (result != LOOKUP_FOUND)
		return result;
	result = store_download(&blob, finder->arena, store, file->url, file->sha256, file->size, err);
	if (result != LOOKUP_FOUND)
		return result == LOOKUP_ERROR ? give_up(finder, wheel, err) : LOOKUP_MISSING;
	bool was_known = file->sha256 != NULL;
	file->sha256 = blob.sha256;
	file->size = blob.size;
	if (!was_known)
		remember_answer(finder->arena, store, wheel);
	return LOOKUP_FOUND;
}

enum lookup_result prebuilt_read_metadata(struct metadata *out, struct prebuilt_finder *finder,
					  struct prebuilt_wheel *wheel, struct error *err)
{
	struct store store = *finder->builder->store;
	store.offline = true;
	if (wheel->file.sha256 &&
	    remote_wheel_peek_metadata(out, finder->arena, &store, &wheel->file, err) == REMOTE_READ)
		return LOOKUP_FOUND;
	enum lookup_result result =
		wheel->file.sha256 ? check_presence(finder, wheel, err) : prebuilt_download(finder, wheel, err);
	if (result != LOOKUP_FOUND)
		return result;
	enum remote_result peeked =
		remote_wheel_peek_metadata(out, finder->arena, finder->builder->store, &wheel->file, err);
	if (peeked == REMOTE_NEEDS_DOWNLOAD) {
		if ((result = prebuilt_download(finder, wheel, err)) != LOOKUP_FOUND)
			return result;
		peeked = remote_wheel_peek_metadata(out, finder->arena, &store, &wheel->file, err);
	}
	if (peeked == REMOTE_READ)
		return LOOKUP_FOUND;
	return err->kind == ERR_NETWORK || err->kind == ERR_DISK ? give_up(finder, wheel, err) : LOOKUP_MISSING;
}
