#include "common/http/client.h"
#include "common/file.h"
#include "common/http/access.h"
#include "common/http/certificates.h"
#include "common/http/http.h"
#include "common/log.h"
#include "common/path.h"
#include "common/product.h"
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>

enum {
	DEFAULT_TIMEOUT_SECONDS = 60,
	IMPATIENT_SECONDS = 5,
	CONNECT_TIMEOUT_SECONDS = 15,
	RECEIVE_BUFFER_BYTES = 512 << 10
};

static const char *const timeout_variables[] = { "ENVBUILD_HTTP_TIMEOUT", "UV_HTTP_TIMEOUT", "PIP_TIMEOUT",
						 "PIP_DEFAULT_TIMEOUT" };

/* Connections are shared by the whole process. */
static struct {
	pthread_mutex_t mutex;
	struct arena arena;
	VEC(CURL *) idle;
	char one_certificate[PATH_MAX];
} shared = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static const char *variable(const char *name)
{
	return str_unless_empty(getenv(name));
}

double http_client_timeout(bool impatient)
{
	for (size_t i = 0; i < ARRAY_SIZE(timeout_variables); i++) {
		const char *value = variable(timeout_variables[i]);
		double seconds = value ? strtod(value, NULL) : 0;
		/* pip's and uv's are often set to many minutes, for large downloads. */
		if (seconds > 0 && (!impatient || i == 0))
			return seconds;
	}
	return impatient ? IMPATIENT_SECONDS : DEFAULT_TIMEOUT_SECONDS;
}

static const char *certificate_folder(void)
{
	return variable("SSL_CERT_DIR") ?: "/etc/ssl/certs";
}

/* Told of no bundle, a recent libcurl takes that of the machine that compiled it. So it is told of one certificate
 * that the folder makes it trust anyway. */
static void choose_one_certificate(void)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	glob_t found;
	if (glob(path_join(&arena, certificate_folder(), "????????.0"), 0, NULL, &found) != 0)
		return;
	snprintf(shared.one_certificate, sizeof(shared.one_certificate), "%s", found.gl_pathv[0]);
	globfree(&found);
}

/* Parsing a bundle costs every connection tens of milliseconds, while a folder is read one certificate at a time. So
 * the bundles are loaded only after the folder has failed to verify a server. */
static void set_certificates(CURL *handle)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, choose_one_certificate);
	curl_easy_setopt(handle, CURLOPT_CAINFO, str_unless_empty(shared.one_certificate));
	curl_easy_setopt(handle, CURLOPT_CAPATH, certificate_folder());
	curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, str_unless_empty(shared.one_certificate));
	curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, certificate_folder());
	struct span bundle = certificates_bundle();
	if (bundle.len) {
		struct curl_blob blob = { (void *)bundle.data, bundle.len, CURL_BLOB_NOCOPY };
		curl_easy_setopt(handle, CURLOPT_CAINFO_BLOB, &blob);
		curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO_BLOB, &blob);
	}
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

CURL *http_client_take(const char *url, const char *first_url)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, start_library);

	pthread_mutex_lock(&shared.mutex);
	CURL *handle = shared.idle.len ? shared.idle.items[--shared.idle.len] : curl_easy_init();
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
	struct http_login login = http_login_for(url);
	curl_easy_setopt(handle, CURLOPT_USERNAME, login.user);
	curl_easy_setopt(handle, CURLOPT_PASSWORD, login.password);
	curl_easy_setopt(handle, CURLOPT_PROXY, http_proxy_for(url, first_url));
	return handle;
}

void http_client_release(CURL *handle)
{
	curl_easy_reset(handle);
	pthread_mutex_lock(&shared.mutex);
	vec_push(&shared.arena, &shared.idle, handle);
	pthread_mutex_unlock(&shared.mutex);
}
