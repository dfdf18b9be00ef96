#include "common/http/client.h"
#include "common/file.h"
#include "common/http.h"
#include "common/log.h"
#include "common/product.h"
#include "common/url.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>

enum { DEFAULT_TIMEOUT_SECONDS = 60, CONNECT_TIMEOUT_SECONDS = 15, RECEIVE_BUFFER_BYTES = 512 << 10 };

static const char *const bundle_variables[] = { "SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
						"CONDA_SSL_VERIFY" };
static const char *const system_bundles[] = { "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
					      "/etc/ssl/ca-bundle.pem" };
static const char *const timeout_variables[] = { "ENVBUILD_HTTP_TIMEOUT", "UV_HTTP_TIMEOUT", "PIP_TIMEOUT",
						 "PIP_DEFAULT_TIMEOUT" };

struct login {
	const char *url, *user, *password;
};

/* Connections and logins are shared by the whole process. */
static struct {
	pthread_mutex_t mutex;
	struct arena arena;
	VEC(CURL *) idle;
	VEC(struct login) logins;
	struct strlist bundle_files;
	const char *proxy;
	struct buf bundle;
	atomic_bool has_bundles;
} shared = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static const char *variable(const char *name)
{
	return str_unless_empty(getenv(name));
}

void http_trust_certificates(const char *path)
{
	strlist_add_once(&shared.arena, &shared.bundle_files, arena_str(&shared.arena, path));
}

void http_use_proxy(const char *url)
{
	shared.proxy = arena_str(&shared.arena, url);
}

double http_client_timeout(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(timeout_variables); i++) {
		const char *value = variable(timeout_variables[i]);
		double seconds = value ? strtod(value, NULL) : 0;
		if (seconds > 0)
			return seconds;
	}
	return DEFAULT_TIMEOUT_SECONDS;
}

/* Each of the user's tools trusts its own bundle, and we stand in for all of them. */
static void join_bundles(void)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct strlist files = { 0 };
	strlist_extend(&arena, &files, &shared.bundle_files);
	for (size_t i = 0; i < ARRAY_SIZE(bundle_variables); i++)
		if (variable(bundle_variables[i]))
			strlist_add_once(&arena, &files, variable(bundle_variables[i]));
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles); i++)
		strlist_add_once(&arena, &files, system_bundles[i]);
	vec_each (file, &files) {
		const char *text = file_read_optional(&arena, *file);
		if (text)
			buf_printf(&shared.bundle, "%s\n", text);
	}
	log_debug("loaded the certificate bundles");
	shared.has_bundles = true;
}

void http_client_load_bundles(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, join_bundles);
}

bool http_client_has_bundles(void)
{
	return shared.has_bundles;
}

/* Parsing a bundle costs every connection tens of milliseconds, while a folder is read one certificate at a time.
 * So the bundles wait until the folder has failed to vouch for a server. */
static void set_certificates(CURL *handle)
{
	const char *folder = variable("SSL_CERT_DIR");
	curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
	curl_easy_setopt(handle, CURLOPT_CAPATH, folder ? folder : "/etc/ssl/certs");
	if (shared.has_bundles && shared.bundle.len) {
		struct curl_blob blob = { shared.bundle.data, shared.bundle.len, CURL_BLOB_NOCOPY };
		curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB, &blob);
		curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO_BLOB, &blob);
	}
}

/* libcurl reads the other variables, no_proxy included. */
static void set_proxy(CURL *handle, const char *url)
{
	const char *proxy = variable("PIP_PROXY") ? variable("PIP_PROXY") : shared.proxy;
	if (!proxy && span_is_nocase(url_split(url).scheme, "http") && !variable("http_proxy"))
		proxy = variable("HTTP_PROXY");
	if (proxy)
		curl_easy_setopt(handle, CURLOPT_PROXY, proxy);
}

/* One host can serve several indexes with a login each, so the nearest path wins. Needs the mutex. */
static struct login nearest_login(const char *url)
{
	struct login nearest = { 0 };
	vec_each (login, &shared.logins)
		if (url_same_origin(login->url, url) &&
		    (!nearest.url || str_common_prefix(login->url, url) >= str_common_prefix(nearest.url, url)))
			nearest = *login;
	return nearest;
}

const char *http_client_keep_credentials(struct arena *arena, const char *url)
{
	struct url_parts parts = url_split(url);
	struct span credentials = parts.credentials, user, password;
	parts.credentials = parts.fragment = span_of("");
	const char *bare = url_join(arena, &parts);
	if (!credentials.len)
		return bare;

	span_cut(credentials, ":", &user, &password);
	pthread_mutex_lock(&shared.mutex);
	vec_push(&shared.arena, &shared.logins,
		 (struct login){ arena_str(&shared.arena, bare), url_decode(&shared.arena, user),
				 url_decode(&shared.arena, password) });
	pthread_mutex_unlock(&shared.mutex);
	return bare;
}

static void set_login(CURL *handle, struct login login)
{
	if (login.user) {
		curl_easy_setopt(handle, CURLOPT_USERNAME, login.user);
		curl_easy_setopt(handle, CURLOPT_PASSWORD, login.password);
		return;
	}
	curl_easy_setopt(handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
	if (variable("NETRC"))
		curl_easy_setopt(handle, CURLOPT_NETRC_FILE, variable("NETRC"));
}

/* A container must not inherit our connections. */
static int close_on_exec(void *context, curl_socket_t socket, curlsocktype purpose)
{
	return fcntl(socket, F_SETFD, FD_CLOEXEC) < 0 ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

static void start_library(void)
{
	if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
		BUG("libcurl did not start");
}

CURL *http_client_take(const char *url)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_library);

	pthread_mutex_lock(&shared.mutex);
	CURL *handle = shared.idle.len ? shared.idle.items[--shared.idle.len] : curl_easy_init();
	struct login login = nearest_login(url);
	pthread_mutex_unlock(&shared.mutex);
	if (!handle)
		BUG("out of memory for a connection");

	curl_easy_setopt(handle, CURLOPT_URL, url);
	curl_easy_setopt(handle, CURLOPT_USERAGENT, "envbuild/" ENVBUILD_VERSION);
	curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_SECONDS);
	curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)RECEIVE_BUFFER_BYTES);
	curl_easy_setopt(handle, CURLOPT_SOCKOPTFUNCTION, close_on_exec);
	curl_easy_setopt(handle, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
	/* Each transfer has a connection to itself, so HTTP/2 would only add framing and flow control. */
	curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	set_certificates(handle);
	set_proxy(handle, url);
	set_login(handle, login);
	return handle;
}

void http_client_give_back(CURL *handle)
{
	curl_easy_reset(handle);
	pthread_mutex_lock(&shared.mutex);
	vec_push(&shared.arena, &shared.idle, handle);
	pthread_mutex_unlock(&shared.mutex);
}
