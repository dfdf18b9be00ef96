#include "common/http/certificates.h"
#include "common/carried.h"
#include "common/file.h"
#include "common/http/http.h"
#include "common/log.h"
#include "common/map.h"
#include "common/path.h"
#include "common/text.h"
#include <openssl/err.h>
#include <openssl/pem.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

enum { MAX_BUNDLE_SIZE = 16 << 20 };

static const char *const bundle_variables[] = { "SSL_CERT_FILE",  "PIP_CERT",	      "REQUESTS_CA_BUNDLE",
						"CURL_CA_BUNDLE", "CONDA_SSL_VERIFY", "NIX_SSL_CERT_FILE" };
static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",		     /* Debian, Ubuntu, Arch */
	"/etc/pki/tls/certs/ca-bundle.crt",		     /* Red Hat, Amazon Linux */
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* the same, where that link is gone */
	"/etc/ssl/ca-bundle.pem",			     /* SUSE */
	"/var/lib/ca-certificates/ca-bundle.pem",
	"/etc/ssl/cert.pem",
};

static struct {
	pthread_mutex_t mutex;
	struct arena arena;
	struct strlist named; /* files and folders */
	const char *unusable; /* the first of them that gave no certificate */
	struct buf bundle;
	atomic_bool loaded;
} trusted = { .mutex = PTHREAD_MUTEX_INITIALIZER };

struct certificate_reader {
	struct arena *arena;
	struct map blocks; /* one bundle often has several names, and each copy would be parsed for every connection */
};

void http_trust_certificates(const char *path)
{
	pthread_mutex_lock(&trusted.mutex);
	const char *home = getenv("HOME");
	bool in_home = home && str_starts(path, "~/");
	strlist_add_once(&trusted.arena, &trusted.named,
			 in_home ? path_join(&trusted.arena, home, path + 1) : arena_str(&trusted.arena, path));
	pthread_mutex_unlock(&trusted.mutex);
}

static bool is_certificate(const char *block)
{
	BIO *text = BIO_new_mem_buf(block, -1);
	X509 *certificate = text ? PEM_read_bio_X509_AUX(text, NULL, NULL, "") : NULL;
	X509_free(certificate);
	BIO_free(text);
	return certificate;
}

/* libcurl refuses the whole bundle for one damaged block. */
static bool add_block(struct certificate_reader *reader, const char *block)
{
	if (map_has(&reader->blocks, block))
		return true;
	if (!is_certificate(block))
		return false;
	map_put(reader->arena, &reader->blocks, block, NULL);
	buf_add_span(&trusted.bundle, span_of(block));
	return true;
}

/* Files that were joined with cat may have a byte order mark, or no newline, between two blocks. */
static bool add_pem(struct certificate_reader *reader, struct span text)
{
	bool found = false;
	struct span label, body, line;
	while (span_cut(text, "-----BEGIN ", NULL, &text) && span_cut(text, "-----", &label, &text)) {
		if (!span_ends(label, "CERTIFICATE") || !span_cut(text, "-----", &body, NULL))
			continue;
		AUTO(buf) struct buf block = BUF_INIT;
		buf_printf(&block, "-----BEGIN " SPAN_FORMAT "-----\n", SPAN_ARGS(label));
		while (span_next_word(&body, &line))
			buf_printf(&block, SPAN_FORMAT "\n", SPAN_ARGS(line));
		buf_printf(&block, "-----END " SPAN_FORMAT "-----\n", SPAN_ARGS(label));
		found |= add_block(reader, arena_span(reader->arena, buf_span(&block)));
	}
	return found;
}

/* As Windows exports a certificate. */
static bool add_der(struct certificate_reader *reader, struct span bytes)
{
	const unsigned char *cursor = (const unsigned char *)bytes.data;
	X509 *certificate = d2i_X509(NULL, &cursor, (long)bytes.len);
	BIO *pem = certificate ? BIO_new(BIO_s_mem()) : NULL;
	char *text = NULL;
	long len = pem && PEM_write_bio_X509(pem, certificate) ? BIO_get_mem_data(pem, &text) : 0;
	bool found = len > 0 && add_pem(reader, (struct span){ text, len });
	BIO_free(pem);
	X509_free(certificate);
	return found;
}

static bool add_file(struct certificate_reader *reader, const char *path)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct error ignored = ERROR_INIT;
	struct stat status;
	struct span bytes, text;
	if (stat(path, &status) < 0 || status.st_size > MAX_BUNDLE_SIZE ||
	    file_read(&bytes, &scratch, path, &ignored) < 0)
		return false;
	return add_pem(reader, text_decode(&text, &scratch, bytes, &ignored) == 0 ? text : bytes) ||
	       add_der(reader, bytes);
}

/* pip, conda and uv also take a folder, and uv one without OpenSSL's hashed links. */
static bool add_named(struct certificate_reader *reader, const char *path)
{
	if (!dir_exists(path))
		return add_file(reader, path);
	bool found = false;
	struct strlist names = dir_list(reader->arena, path);
	vec_each (name, &names) {
		const char *file = path_join(reader->arena, path, *name);
		found |= file_is_regular(file) && add_file(reader, file);
	}
	return found;
}

static void name_those_of_variables(struct arena *arena)
{
	for (size_t i = 0; i < ARRAY_SIZE(bundle_variables); i++) {
		const char *value = str_unless_empty(getenv(bundle_variables[i]));
		/* conda's may be a word, such as true. */
		if (value && (strchr(value, '/') || strchr(value, '.') || file_exists(value)))
			http_trust_certificates(value);
	}
	struct strlist folders = strlist_split(arena, getenv("SSL_CERT_DIR"), ":");
	vec_each (folder, &folders)
		http_trust_certificates(*folder);
}

/* Each of the user's tools has its own authorities, and we trust all of them. */
static void load(void)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct certificate_reader reader = { &arena };
	for (size_t i = 0; i < ARRAY_SIZE(system_bundles); i++)
		add_file(&reader, system_bundles[i]);
	/* A bare system has no authorities at all. pip and uv bring Mozilla's for that, and so does the wheel. */
	const char *mozillas = trusted.bundle.len ? NULL : carried_file(&arena, "cacert.pem");
	if (mozillas)
		add_file(&reader, mozillas);
	name_those_of_variables(&arena);
	pthread_mutex_lock(&trusted.mutex);
	vec_each (path, &trusted.named)
		if (!add_named(&reader, *path) && !trusted.unusable)
			trusted.unusable = *path;
	pthread_mutex_unlock(&trusted.mutex);
	ERR_clear_error(); /* or libcurl takes them for its own */
	log_debug("loaded the certificate bundles");
	trusted.loaded = true;
}

void certificates_load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load);
}

bool certificates_are_loaded(void)
{
	return trusted.loaded;
}

struct span certificates_bundle(void)
{
	return trusted.loaded ? buf_span(&trusted.bundle) : span_of("");
}

struct span http_trusted_certificates(void)
{
	certificates_load();
	return certificates_bundle();
}

const char *certificates_advice(struct arena *arena)
{
	if (trusted.loaded && trusted.unusable)
		return arena_printf(arena, "your settings name '%s' for certificate authorities, but %s",
				    trusted.unusable,
				    access(trusted.unusable, R_OK) < 0 ? "it cannot be read" : "it holds none");
	return "if your network has its own certificate authority, set SSL_CERT_FILE";
}
