/* Redirects, retries and ranges are handled here and not by libcurl, because they decide who sees a credential and
 * which bytes the caller gets. */
#include "common/http.h"
#include "common/clock.h"
#include "common/http_client.h"
#include "common/log.h"
#include "common/url.h"
#include <fcntl.h>
#include <inttypes.h>
#include <strings.h>
#include <sys/stat.h>

enum {
	MAX_REDIRECTS = 10,
	MAX_FAILURES = 5,	  /* in a row, without a new byte */
	MAX_CONNECT_FAILURES = 3, /* a wrong address should fail at once */
	MAX_RETRY_AFTER_SECONDS = 120,
	FIRST_PAUSE_MILLISECONDS = 200,
	DEFAULT_MAX_SIZE = 512 << 20,
	MAX_ERROR_BODY = 64 << 10,
	MAX_HEADERS = 1000,
	FILE_CHUNK = 256 << 10,
};

/* One request, through all its redirects and retries. */
struct exchange {
	struct arena *arena;
	const struct http_request *request;
	struct http_response *response;
	struct error *err;
	const char *first_url;
	struct buf body, error_body;
	struct progress *progress;
	uint64_t delivered, most_delivered;
	int failures;

	struct attempt {
		CURL *handle;
		bool ranged;
		bool body_began;
		bool satisfied;	   /* we hung up, having all that we need */
		bool failed;	   /* we hung up, and `err` says why */
		uint64_t position; /* in the resource, of the next byte that arrives */
		uint64_t uploaded;
		int upload_fd;
		double last_activity;
		char detail[CURL_ERROR_SIZE];
	} attempt;
};

static void exchange_cleanup(struct exchange *exchange)
{
	buf_cleanup(&exchange->body);
	buf_cleanup(&exchange->error_body);
	progress_cleanup(&exchange->progress);
}

static bool is_success(int status)
{
	return status >= 200 && status < 300;
}

static bool is_redirect(int status)
{
	return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

static bool is_passing_status(int status)
{
	return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

bool http_is_missing(int status)
{
	return status == HTTP_FORBIDDEN || status == HTTP_NOT_FOUND || status == HTTP_GONE;
}

static const char *shown_url(const struct exchange *exchange)
{
	return url_for_message(exchange->arena, exchange->response->url);
}

static uint64_t next_wanted(const struct exchange *exchange)
{
	return exchange->request->range_start + exchange->delivered;
}

static bool range_is_complete(const struct exchange *exchange)
{
	return exchange->request->range_len && exchange->delivered == exchange->request->range_len;
}

static int deliver(struct exchange *exchange, struct span bytes)
{
	const struct http_request *request = exchange->request;
	uint64_t limit = request->max_size ? request->max_size : request->sink ? UINT64_MAX : DEFAULT_MAX_SIZE;
	if (bytes.len > limit - exchange->delivered)
		return error_set(exchange->err, ERR_INTEGRITY, "'%s' is larger than the %" PRIu64 " bytes expected",
				 shown_url(exchange), request->range_start + limit);
	if (!request->sink)
		buf_add_span(&exchange->body, bytes);
	else if (request->sink(request->context, bytes.data, bytes.len, exchange->err) < 0)
		return -1;
	exchange->delivered += bytes.len;

	if (request->show_progress && !exchange->progress)
		exchange->progress = progress_start(url_file_name(exchange->arena, exchange->first_url),
						    exchange->response->total_size);
	if (exchange->progress)
		progress_set(exchange->progress, next_wanted(exchange));
	return 0;
}

/* "bytes 0-99/1234", where the size may be "*". */
static int read_content_range(struct exchange *exchange)
{
	struct span range = span_of(pairs_get(&exchange->response->headers, "content-range")), first, rest, size;
	span_cut(range, "/", &range, &size);
	span_to_u64(size, &exchange->response->total_size);
	if (!span_eat(&range, "bytes ") || !span_cut(range, "-", &first, &rest) ||
	    !span_to_u64(first, &exchange->attempt.position) || exchange->attempt.position > next_wanted(exchange))
		return error_set(exchange->err, ERR_NETWORK, "'%s' came with another range than was asked for",
				 shown_url(exchange));
	return 0;
}

static int begin_body(struct exchange *exchange)
{
	struct http_response *response = exchange->response;
	exchange->attempt.body_began = true;
	if (response->status == HTTP_PARTIAL_CONTENT)
		return read_content_range(exchange);
	if (!pairs_get(&response->headers, "content-encoding"))
		span_to_u64(span_of(pairs_get(&response->headers, "content-length")), &response->total_size);
	exchange->attempt.satisfied = exchange->attempt.ranged && exchange->request->range_only;
	return 0;
}

/* A server may send more than was asked for, at either end. */
static int take_wanted_part(struct exchange *exchange, struct span bytes)
{
	uint64_t unwanted = next_wanted(exchange) - exchange->attempt.position;
	exchange->attempt.position += bytes.len;
	bytes = span_slice(bytes, unwanted, bytes.len);
	uint64_t missing = exchange->request->range_len - exchange->delivered;
	if (exchange->request->range_len && bytes.len > missing) {
		bytes.len = missing;
		exchange->attempt.satisfied = true;
	}
	return bytes.len ? deliver(exchange, bytes) : 0;
}

static size_t on_body(char *data, size_t one, size_t len, void *context)
{
	struct exchange *exchange = context;
	struct attempt *attempt = &exchange->attempt;
	if (!is_success(exchange->response->status)) {
		buf_add(&exchange->error_body, data, len);
		attempt->satisfied = exchange->error_body.len > MAX_ERROR_BODY;
	} else if (!attempt->body_began && begin_body(exchange) < 0) {
		attempt->failed = true;
	} else if (!attempt->satisfied) {
		attempt->failed = take_wanted_part(exchange, (struct span){ data, len }) < 0;
	}
	attempt->last_activity = clock_seconds();
	return attempt->failed || attempt->satisfied ? 0 : len;
}

static size_t on_header(char *data, size_t one, size_t len, void *context)
{
	struct exchange *exchange = context;
	struct http_response *response = exchange->response;
	struct span line = { data, len }, name, value;
	if (span_starts(line, "HTTP/")) {
		long status = 0;
		curl_easy_getinfo(exchange->attempt.handle, CURLINFO_RESPONSE_CODE, &status);
		response->status = status;
		response->headers = (struct pairs){ 0 };
	} else if (span_cut(line, ":", &name, &value)) {
		pairs_set(exchange->arena, &response->headers, arena_lower(exchange->arena, name),
			  arena_span(exchange->arena, span_trim(value)));
	}
	return response->headers.len > MAX_HEADERS ? 0 : len;
}

static size_t on_upload(char *data, size_t one, size_t len, void *context)
{
	struct exchange *exchange = context;
	struct attempt *attempt = &exchange->attempt;
	ssize_t count;
	if (attempt->upload_fd >= 0) {
		count = pread(attempt->upload_fd, data, len, attempt->uploaded);
	} else {
		struct span rest = span_slice(exchange->request->body, attempt->uploaded, len);
		count = rest.len;
		if (count)
			memcpy(data, rest.data, count);
	}
	if (count < 0) {
		error_format_errno(exchange->err, ERR_DISK, "cannot read '%s'", exchange->request->body_file);
		attempt->failed = true;
		return CURL_READFUNC_ABORT;
	}
	attempt->uploaded += count;
	attempt->last_activity = clock_seconds();
	return count;
}

static int on_tick(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent)
{
	const struct attempt *attempt = context;
	return clock_seconds() - attempt->last_activity > http_client_timeout();
}

static int set_method(struct exchange *exchange, int *upload_fd)
{
	const struct http_request *request = exchange->request;
	CURL *handle = exchange->attempt.handle;
	if (str_is(request->method, "HEAD"))
		curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
	if (!request->method || str_is(request->method, "GET") || str_is(request->method, "HEAD"))
		return 0;

	struct stat file = { .st_size = request->body.len };
	if (request->body_file) {
		*upload_fd = exchange->attempt.upload_fd = open(request->body_file, O_RDONLY | O_CLOEXEC);
		if (*upload_fd < 0 || fstat(*upload_fd, &file) < 0)
			return error_sys(exchange->err, ERR_DISK, "cannot read '%s'", request->body_file);
	}
	curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
	curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
	curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE, (curl_off_t)file.st_size);
	curl_easy_setopt(handle, CURLOPT_READFUNCTION, on_upload);
	curl_easy_setopt(handle, CURLOPT_READDATA, exchange);
	return 0;
}

static bool is_secret_header(const char *header)
{
	struct span name, value;
	span_cut(span_of(header), ":", &name, &value);
	return span_is_nocase(name, "authorization") || span_is_nocase(name, "cookie");
}

static struct curl_slist *list_headers(struct exchange *exchange)
{
	const struct http_request *request = exchange->request;
	bool same_origin = url_same_origin(exchange->first_url, exchange->response->url);
	struct curl_slist *list = NULL;
	vec_each (header, &request->headers)
		if (same_origin || !is_secret_header(*header))
			list = curl_slist_append(list, *header);
	if (exchange->attempt.ranged) {
		uint64_t end = request->range_start + request->range_len;
		const char *last = request->range_len ? arena_printf(exchange->arena, "%" PRIu64, end - 1) : "";
		list = curl_slist_append(list, arena_printf(exchange->arena, "Range: bytes=%" PRIu64 "-%s",
							    next_wanted(exchange), last));
	}
	return list;
}

DEFINE_POINTER_CLEANUP(header_list, struct curl_slist, curl_slist_free_all)

/* Fails only for causes on our side; how the transfer went is in `code`. */
static int attempt_once(struct exchange *exchange, CURLcode *code)
{
	AUTO(http_client) CURL *handle = http_client_take(exchange->response->url);
	struct attempt *attempt = &exchange->attempt;
	*attempt = (struct attempt){ .handle = handle, .upload_fd = -1, .last_activity = clock_seconds() };
	attempt->ranged = !exchange->request->compressed && (next_wanted(exchange) || exchange->request->range_len);
	exchange->response->status = 0;
	exchange->response->headers = (struct pairs){ 0 };
	buf_resize(&exchange->error_body, 0);

	AUTO(fd) int upload_fd = -1;
	if (set_method(exchange, &upload_fd) < 0)
		return -1;
	AUTO(header_list) struct curl_slist *headers = list_headers(exchange);
	curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, exchange->request->compressed ? "" : NULL);
	curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, attempt->detail);
	curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
	curl_easy_setopt(handle, CURLOPT_HEADERDATA, exchange);
	curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(handle, CURLOPT_WRITEDATA, exchange);
	curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_tick);
	curl_easy_setopt(handle, CURLOPT_XFERINFODATA, attempt);
	curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);

	*code = curl_easy_perform(handle);
	log_debug("%s: status %d, %s", shown_url(exchange), exchange->response->status, curl_easy_strerror(*code));
	if (attempt->failed)
		return -1;
	if (attempt->satisfied || range_is_complete(exchange))
		*code = CURLE_OK;
	if (*code != CURLE_OK || !is_success(exchange->response->status))
		return 0;
	if (!attempt->body_began && begin_body(exchange) < 0)
		return -1;
	/* Some servers cap the length of a range. */
	if (exchange->response->status == HTTP_PARTIAL_CONTENT && !range_is_complete(exchange) &&
	    next_wanted(exchange) < exchange->response->total_size)
		*code = CURLE_PARTIAL_FILE;
	return 0;
}

static int allowed_failures(CURLcode code)
{
	switch (code) {
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_RESOLVE_PROXY:
	case CURLE_COULDNT_CONNECT:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_OPERATION_TIMEDOUT:
	case CURLE_ABORTED_BY_CALLBACK:
		return MAX_CONNECT_FAILURES;
	case CURLE_OK:
	case CURLE_PARTIAL_FILE:
	case CURLE_GOT_NOTHING:
	case CURLE_SEND_ERROR:
	case CURLE_SEND_FAIL_REWIND:
	case CURLE_RECV_ERROR:
	case CURLE_BAD_CONTENT_ENCODING:
		return MAX_FAILURES;
	default:
		return 1;
	}
}

/* Seconds, or a date. */
static int64_t retry_after(const struct http_response *response)
{
	const char *value = pairs_get(&response->headers, "retry-after");
	uint64_t seconds;
	if (span_to_u64(span_of(value), &seconds))
		return seconds > INT32_MAX ? INT32_MAX : (int64_t)seconds;
	return value ? curl_getdate(value, NULL) - time(NULL) : 0;
}

/* Waits, if there is to be another attempt. */
static bool pause_for_retry(struct exchange *exchange, CURLcode code)
{
	if (exchange->delivered > exchange->most_delivered) {
		exchange->most_delivered = exchange->delivered;
		exchange->failures = 0;
		if (allowed_failures(code) > 1)
			return true;
	}
	int64_t asked = code == CURLE_OK ? retry_after(exchange->response) : 0;
	if (++exchange->failures >= allowed_failures(code) || asked > MAX_RETRY_AFTER_SECONDS)
		return false;
	int64_t milliseconds = FIRST_PAUSE_MILLISECONDS << (exchange->failures - 1);
	if (asked * 1000 > milliseconds) {
		log_info("waiting %" PRId64 " s, as the server of '%s' asks", asked, shown_url(exchange));
		milliseconds = asked * 1000;
	}
	usleep(milliseconds * 1000);
	return true;
}

static int restart_body(struct exchange *exchange)
{
	const struct http_request *request = exchange->request;
	if (request->sink ? !request->restart : request->range_len)
		return 0;
	exchange->delivered = 0;
	buf_resize(&exchange->body, 0);
	return request->restart ? request->restart(request->context, exchange->err) : 0;
}

static int report_failure(const struct exchange *exchange, CURLcode code)
{
	const char *cause = exchange->attempt.detail;
	if (code == CURLE_ABORTED_BY_CALLBACK)
		cause = arena_printf(exchange->arena, "the server stalled for %g s", http_client_timeout());
	else if (code == CURLE_PARTIAL_FILE)
		cause = "the server cut the transfer short";
	else if (!*cause || strchr(cause, '@')) /* libcurl quotes a bad proxy's URL with its password */
		cause = curl_easy_strerror(code);
	error_format(exchange->err, ERR_NETWORK, "cannot reach '%s': %s", shown_url(exchange), cause);

	if (code == CURLE_PEER_FAILED_VERIFICATION)
		return error_hint(exchange->err,
				  "if your network has its own certificate authority, set SSL_CERT_FILE");
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_hint(exchange->err, "ENVBUILD_HTTP_TIMEOUT sets how many seconds to wait");
	if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT)
		return error_hint(exchange->err, "check the address ('envbuild sources' shows it) and https_proxy");
	return -1;
}

static int attempt_until_answered(struct exchange *exchange)
{
	for (;;) {
		bool had_bundles = http_client_has_bundles();
		CURLcode code = CURLE_OK;
		if (attempt_once(exchange, &code) < 0)
			return -1;
		if (code == CURLE_OK && !is_passing_status(exchange->response->status))
			return 0;
		if (code == CURLE_PEER_FAILED_VERIFICATION && !had_bundles)
			http_client_load_bundles();
		else if (!pause_for_retry(exchange, code))
			return code == CURLE_OK ? 0 : report_failure(exchange, code);
		if (restart_body(exchange) < 0)
			return -1;
	}
}

static const char *escape_spaces(struct arena *arena, const char *url)
{
	struct strlist pieces = strlist_split(arena, url, " ");
	return strlist_join(arena, &pieces, "%20");
}

static int follow_redirect(struct exchange *exchange, const char *location)
{
	const char *from = exchange->response->url;
	struct url_parts source = url_split(from), target = url_split(url_resolve(exchange->arena, from, location));
	bool secure = span_is_nocase(target.scheme, "https");
	if (!secure && !(span_is_nocase(target.scheme, "http") && span_is_nocase(source.scheme, "http")))
		return error_set(exchange->err, ERR_NETWORK,
				 "'%s' redirects to a less safe kind of URL, " SPAN_FORMAT ":", shown_url(exchange),
				 SPAN_ARGS(target.scheme));
	/* A server does not get to choose our login for another. A move to https on the same host keeps ours. */
	bool upgraded = secure && span_equal(source.host, target.host);
	target.credentials = upgraded && url_same_origin(from, exchange->first_url)
				     ? url_split(exchange->request->url).credentials
				     : span_of("");
	const char *url = escape_spaces(exchange->arena, url_join(exchange->arena, &target));
	exchange->response->url = http_client_keep_credentials(exchange->arena, url);
	return 0;
}

static int exchange_with_server(struct exchange *exchange)
{
	struct span scheme = url_split(exchange->first_url).scheme;
	if (!span_is_nocase(scheme, "http") && !span_is_nocase(scheme, "https"))
		return error_set(exchange->err, ERR_INPUT, "'%s' is not an http, https or file URL",
				 shown_url(exchange));
	for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
		if (attempt_until_answered(exchange) < 0)
			return -1;
		const char *location = pairs_get(&exchange->response->headers, "location");
		if (!is_redirect(exchange->response->status) || !location)
			return 0;
		if (follow_redirect(exchange, location) < 0)
			return -1;
	}
	return error_set(exchange->err, ERR_NETWORK, "'%s' redirects more than %d times, probably in a loop",
			 url_for_message(exchange->arena, exchange->first_url), MAX_REDIRECTS);
}

static int exchange_with_file(struct exchange *exchange, const char *path)
{
	const struct http_request *request = exchange->request;
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat file = { 0 };
	if (fd < 0 ? errno != ENOENT && errno != ENOTDIR : fstat(fd, &file) < 0)
		return error_sys(exchange->err, ERR_DISK, "cannot read '%s'", path);
	int found = request->range_start || request->range_len ? HTTP_PARTIAL_CONTENT : HTTP_OK;
	exchange->response->status = S_ISREG(file.st_mode) ? found : HTTP_NOT_FOUND;
	exchange->response->total_size = file.st_size;
	if (!S_ISREG(file.st_mode) || str_is(request->method, "HEAD"))
		return 0;

	AUTO(heap) char *chunk = xrealloc(NULL, FILE_CHUNK);
	exchange->attempt.position = request->range_start;
	while (!range_is_complete(exchange)) {
		ssize_t count = pread(fd, chunk, FILE_CHUNK, exchange->attempt.position);
		if (count <= 0)
			return count ? error_sys(exchange->err, ERR_DISK, "cannot read '%s'", path) : 0;
		if (take_wanted_part(exchange, (struct span){ chunk, count }) < 0)
			return -1;
	}
	return 0;
}

int http_send(struct http_response *out, struct arena *arena, const struct http_request *request, struct error *err)
{
	*out = (struct http_response){ .url = http_client_keep_credentials(arena, escape_spaces(arena, request->url)) };
	AUTO(exchange)
	struct exchange exchange = {
		.arena = arena, .request = request, .response = out, .err = err, .first_url = out->url
	};
	const char *path = url_to_path(arena, request->url);
	if ((path ? exchange_with_file(&exchange, path) : exchange_with_server(&exchange)) < 0)
		return -1;
	struct span body = buf_span(is_success(out->status) ? &exchange.body : &exchange.error_body);
	out->body = (struct span){ arena_span(arena, body), body.len };
	return 0;
}

static const char *status_meaning(int status)
{
	if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		return "access denied";
	if (http_is_missing(status))
		return "not found";
	if (status == 407)
		return "the proxy wants a login";
	if (status == 429)
		return "too many requests";
	return status >= 500 ? "the server failed" : "unexpected answer";
}

int http_expect_success(const struct http_response *response, struct error *err)
{
	if (is_success(response->status))
		return 0;
	AUTO(arena) struct arena arena = ARENA_INIT;
	const char *path = url_to_path(&arena, response->url);
	if (path)
		return error_set(err, ERR_NETWORK, "there is no file '%s'", path);
	error_format(err, ERR_NETWORK, "'%s': %s (HTTP %d)", url_for_message(&arena, response->url),
		     status_meaning(response->status), response->status);
	if (response->status == HTTP_UNAUTHORIZED)
		return error_hint(err, "give a login in ~/.netrc, or in the source's URL");
	return -1;
}
