#pragma once
/* libcurl handles that are set up as the user's environment asks. */
#include "common/arena.h"
#include <curl/curl.h>

/* A handle for `url`, with its certificates, proxy and credentials set and perhaps a connection open. */
CURL *http_client_take(const char *url);
void http_client_give_back(CURL *handle);
DEFINE_POINTER_CLEANUP(http_client, CURL, http_client_give_back)

/* Keeps the URL's user and password for its origin, and returns it without them. */
const char *http_client_keep_credentials(struct arena *arena, const char *url);
/* Whether handles now trust the certificate bundles too, as they do after http_client_load_bundles. */
bool http_client_has_bundles(void);
void http_client_load_bundles(void);
/* How long a server may stay silent. */
double http_client_timeout(void);
