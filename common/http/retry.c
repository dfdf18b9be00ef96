/* Which failures are retried, and the messages for those that persist. */
#include "common/http/certificates.h"
#include "common/http/client.h"
#include "common/http/exchange.h"
#include "common/log.h"
#include <inttypes.h>

enum {
	MAX_FAILURES = 5,	  /* in a row, without a new byte */
	MAX_CONNECT_FAILURES = 3, /* a wrong address should fail at once */
	MAX_RETRY_AFTER_SECONDS = 120,
	FIRST_PAUSE_MILLISECONDS = 200,
};

static bool is_passing_status(int status)
{
	return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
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

/* The server may have stored the file although its answer was lost. Only the caller can ask it. */
static bool may_have_been_stored(const struct exchange *exchange, CURLcode code)
{
	int status = exchange->response->status;
	return exchange_file_is_sent(exchange) && (code != CURLE_OK || status == 502 || status == 504);
}

/* Waits, if there is to be another attempt. */
static bool pause_for_retry(struct exchange *exchange, CURLcode code)
{
	if (may_have_been_stored(exchange, code))
		return false;
	if (exchange->delivered > exchange->most_delivered) {
		exchange->most_delivered = exchange->delivered;
		exchange->failures = 0;
		if (allowed_failures(code) > 1)
			return true;
	}
	int64_t asked = code == CURLE_OK ? retry_after(exchange->response) : 0;
	if (exchange->request->impatient &&
	    (asked > 0 || code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_OPERATION_TIMEDOUT))
		return false;
	if (++exchange->failures >= allowed_failures(code) || asked > MAX_RETRY_AFTER_SECONDS)
		return false;
	int64_t milliseconds = FIRST_PAUSE_MILLISECONDS << (exchange->failures - 1);
	if (asked * 1000 > milliseconds) {
		log_info("waiting %" PRId64 " s, as the server of '%s' asks", asked, exchange_shown_url(exchange));
		milliseconds = asked * 1000;
	}
	usleep(milliseconds * 1000);
	return true;
}

static int report_failure(const struct exchange *exchange, CURLcode code)
{
	const char *cause = exchange->attempt.detail;
	if (code == CURLE_ABORTED_BY_CALLBACK)
		cause = arena_printf(exchange->arena, "the server stalled for %.4g s",
				     exchange_silence_limit(exchange));
	else if (code == CURLE_PARTIAL_FILE)
		cause = "the server cut the transfer short";
	else if (!*cause || strchr(cause, '@')) /* libcurl quotes a bad proxy's URL with its password */
		cause = curl_easy_strerror(code);
	error_format(exchange->err, ERR_NETWORK, "cannot reach '%s': %s", exchange_shown_url(exchange), cause);

	if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE)
		return error_hint(exchange->err, "%s", certificates_advice(exchange->arena));
	if (code == CURLE_ABORTED_BY_CALLBACK)
		return error_hint(exchange->err, "ENVBUILD_HTTP_TIMEOUT sets how many seconds to wait");
	if (code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT)
		return error_hint(exchange->err, "check the address ('envbuild sources' shows it) and https_proxy");
	return -1;
}

/* How object stores answer a signature that has expired. */
static bool is_refusal(int status)
{
	return status == 400 || status == HTTP_UNAUTHORIZED || http_is_missing(status);
}

enum answer exchange_attempt_until_answered(struct exchange *exchange)
{
	const char *method = exchange->request->method;
	bool may_start_over = !str_is(exchange->response->url, exchange->first_url) &&
			      (!method || str_is(method, "GET") || str_is(method, "HEAD"));
	for (bool retried = false;;) {
		bool had_bundles = certificates_are_loaded();
		CURLcode code = CURLE_OK;
		if (exchange_attempt_once(exchange, &code) < 0)
			return ANSWER_NONE;
		int status = exchange->response->status;
		if (code == CURLE_OK && !is_passing_status(status))
			return may_start_over && retried && is_refusal(status) ? ANSWER_START_OVER : ANSWER_FINAL;
		if ((code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) && !had_bundles)
			certificates_load();
		else if (pause_for_retry(exchange, code))
			retried = true;
		else
			return code == CURLE_OK ? ANSWER_FINAL : report_failure(exchange, code);
		if (exchange_restart_body(exchange) < 0)
			return ANSWER_NONE;
		/* An interrupted body is resumed. If no body began, another address may work better. */
		if (may_start_over && retried && !exchange->attempt.body_began)
			return ANSWER_START_OVER;
	}
}
