#pragma once
/* Which login and which proxy a request gets. */
#include "common/arena.h"

struct http_login {
	const char *user, *password; /* NULL if there is none */
};

/* Keeps the URL's user and password for its origin, and returns it without them. */
const char *http_keep_credentials(struct arena *arena, const char *url);
struct http_login http_login_for(const char *url);
/* "" for none; NULL leaves it to libcurl, which reads the usual variables. `first_url` redirected to `url`, or is it.
 */
const char *http_proxy_for(const char *url, const char *first_url);
