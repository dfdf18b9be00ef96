#pragma once
/* HTTP(S) and file: URLs, through libcurl. Safe in threads; connections are reused. Passing faults (cut or stalled
 * bodies, 429, 5xx) are retried. Credentials come from the URL or netrc, never follow a redirect to another host
 * and never appear in a message. */
#include "common/buf.h"
#include "common/error.h"
#include "common/strlist.h"

struct http_request {
	const char *url;
	const char *method;		 /* default GET */
	struct strlist headers;		 /* "Name: value" */
	uint64_t range_start, range_len; /* a range_len of 0 asks for everything from range_start */
	bool range_only;		 /* where the server ignores the range, stop at once: status 200 and no body */
	struct span body;
	const char *body_file;
	uint64_t max_size; /* of the reply; 0 is a generous default, or none with a sink */
	/* If set, receives a 2xx body instead of `response.body`: each byte once and in order, across retries. */
	int (*sink)(void *context, const void *data, size_t len, struct error *err);
	void *context;
};

struct http_response {
	int status;	      /* a missing file: URL gives 404 */
	const char *url;      /* after redirects */
	struct pairs headers; /* names in lower case */
	struct span body;     /* NUL-terminated */
	uint64_t total_size;  /* of the whole resource, 0 if unknown */
};

/* Fails with ERR_NETWORK if no final answer came. An answer such as 404 is a success. */
MUST_CHECK int http_send(struct http_response *out, struct arena *arena, const struct http_request *request,
			 struct error *err);
/* Turns any status but 2xx into an error. */
MUST_CHECK int http_expect_success(const struct http_response *response, struct error *err);
