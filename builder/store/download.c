#include "builder/store/folded.h"
#include "builder/store/incoming.h"
#include "common/http/http.h"
#include "common/url.h"

#define LAST_DOWNLOAD "downloads"

enum { SMALLEST_WITH_PROGRESS = 10 * 1000 * 1000 };

struct download {
	struct arena *arena;
	const struct store *store;
	const char *url, *sha256;
	uint64_t size;
	bool local;
};

const char *store_url_key(struct arena *arena, const char *url)
{
	return arena_printf(arena, "%s" SPAN_FORMAT, url_for_message(arena, url), SPAN_ARGS(url_query(url)));
}

int store_refuse_offline(const char *url, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	error_format(err, ERR_NETWORK, "'%s' is not in the cache, and --offline was given",
		     url_for_message(&arena, url));
	return error_hint(err, "on a connected machine, 'envbuild fetch LOCK --to DIR' fills a cache");
}

/* Fetches what `file` lacks, and commits it. Returns as store_download does. */
static enum lookup_result complete(struct blob *out, const struct download *download, struct incoming *file,
				   struct error *err)
{
	struct http_request request = {
		.url = download->url,
		.range_start = file->size,
		.max_size = download->size ? download->size - file->size : 0,
		.sink = incoming_write,
		.restart = download->sha256 ? NULL : incoming_restart,
		.context = file,
		.show_progress = !download->local && (!download->size || download->size >= SMALLEST_WITH_PROGRESS),
	};
	struct http_response response;
	if (!download->size || file->size < download->size) {
		if (http_send(&response, download->arena, &request, err) < 0) {
			file->resumable &= err->kind == ERR_NETWORK;
			return LOOKUP_ERROR;
		}
		bool nothing_more = file->size && response.status == HTTP_RANGE_NOT_SATISFIABLE;
		if (!nothing_more && http_expect_success(&response, err) < 0)
			return http_is_missing(response.status) ? LOOKUP_MISSING : LOOKUP_ERROR;
	}
	const char *name = download->local ? url_to_path(download->arena, download->url)
					   : url_for_message(download->arena, download->url);
	return incoming_commit(out, download->arena, download->store, file, download->sha256, name, err);
}

static enum lookup_result download_by_hash(struct blob *out, const struct download *download, struct error *err)
{
	AUTO(incoming) struct incoming file = INCOMING_INIT;
	if (incoming_resume(&file, download->arena, download->store, download->sha256, err) < 0)
		return LOOKUP_ERROR;
	if (store_find_whole(out, download->arena, download->store, download->sha256)) {
		file.resumable = false;
		return LOOKUP_FOUND;
	}
	bool resumed = file.size > 0;
	enum lookup_result result = complete(out, download, &file, err);
	if (result != LOOKUP_ERROR || err->kind != ERR_INTEGRITY || !resumed)
		return result;
	/* The fault may lie in the part that an earlier run left. */
	return incoming_restart(&file, err) < 0 ? LOOKUP_ERROR : complete(out, download, &file, err);
}

/* When offline, the URL's last content is used. */
static enum lookup_result download_unknown(struct blob *out, const struct download *download, struct error *err)
{
	AUTO(incoming) struct incoming file = INCOMING_INIT;
	if (incoming_open(&file, download->arena, download->store, err) < 0)
		return LOOKUP_ERROR;
	enum lookup_result result = complete(out, download, &file, err);
	if (result == LOOKUP_FOUND && !download->local)
		store_remember(download->store, LAST_DOWNLOAD, store_url_key(download->arena, download->url),
			       span_of(out->sha256));
	return result;
}

enum lookup_result store_download(struct blob *out, struct arena *arena, const struct store *store, const char *url,
				  const char *sha256, uint64_t size, struct error *err)
{
	if (sha256 && !digest_valid(sha256))
		return error_set(err, ERR_INTEGRITY, "the sha256 given for '%s' is not 64 hexadecimal digits",
				 url_for_message(arena, url));
	if (store_find(out, arena, store, sha256))
		return LOOKUP_FOUND;

	struct download download = { arena, store, url, sha256, size, .local = url_to_path(arena, url) };
	if (!store->offline || download.local)
		return sha256 ? download_by_hash(out, &download, err) : download_unknown(out, &download, err);
	struct span last;
	if (!sha256 && store_recall(&last, arena, store, LAST_DOWNLOAD, store_url_key(arena, url)) &&
	    store_find(out, arena, store, last.data))
		return LOOKUP_FOUND;
	return store_refuse_offline(url, err);
}

int store_import(struct blob *out, struct arena *arena, const struct store *store, const char *path, const char *sha256,
		 struct error *err)
{
	enum lookup_result result = store_download(out, arena, store, url_from_path(arena, path), sha256, 0, err);
	if (result == LOOKUP_MISSING)
		err->kind = ERR_INPUT;
	return result == LOOKUP_FOUND ? 0 : -1;
}
