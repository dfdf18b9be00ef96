#pragma once
/* libcurl handles that are set up as the user's environment asks. */
#include "common/arena.h"
#include <curl/curl.h>

/* A handle for `url`, with its certificates, proxy and credentials set and perhaps a connection open. `first_url` is
 * where the request began. */
CURL *http_client_take(const char *url, const char *first_url);
void http_client_release(CURL *handle);
DEFINE_POINTER_CLEANUP(http_client, CURL, http_client_release)

/* How long a server may stay silent. */
double http_client_timeout(bool impatient);
