#include "images/registry/credentials.h"
#include "common/file.h"
#include "common/json.h"
#include "common/log.h"
#include "common/path.h"
#include "common/process.h"
#include "images/registry/reference.h"
#include <openssl/evp.h>

enum { HELPER_TIME_LIMIT = 120 };

/* Docker files the Hub's credentials under this address. */
static const char hub_key[] = "https://index.docker.io/v1/";

static void set_login(struct credentials *out, struct arena *arena, const char *user, const char *secret)
{
	if (!user || !secret)
		return;
	if (str_is(user, "<token>")) {
		out->refresh_token = secret;
		return;
	}
	struct span plain = span_of(arena_printf(arena, "%s:%s", user, secret));
	unsigned char *encoded = arena_array(arena, unsigned char, plain.len * 2 + 4);
	EVP_EncodeBlock(encoded, (const unsigned char *)plain.data, (int)plain.len);
	out->basic = (char *)encoded;
}

static int ask_helper(struct credentials *out, struct arena *arena, const char *helper, const char *host,
		      struct error *err)
{
	const char *program = arena_printf(arena, "docker-credential-%s", helper);
	struct process process = { .argv = STRLIST(arena, program, "get"),
				   .input = span_of(str_is(host, DOCKER_HUB) ? hub_key : host),
				   .time_limit = HELPER_TIME_LIMIT };
	struct process_result result;
	json_t *answer;
	struct error malformed;
	if (process_run(&result, arena, &process, err) < 0)
		return -1;
	if (result.status == 0 && json_parse(&answer, arena, result.out, &malformed) == 0)
		set_login(out, arena, json_get_str(answer, "Username"), json_get_str(answer, "Secret"));
	else if (!span_find(result.out, "credentials not found"))
		log_warning("'%s' gave no credentials for '%s': it %s", program, host, process_outcome(arena, &result));
	return 0;
}

/* Keys may be bare hosts or URLs. */
static const json_t *entry_for(const json_t *entries, const char *host)
{
	const char *key;
	json_t *entry;
	json_object_foreach ((json_t *)entries, key, entry) {
		struct span name = span_of(key);
		if (!span_eat(&name, "https://"))
			span_eat(&name, "http://");
		span_cut(name, "/", &name, NULL);
		if (span_is(name, host) || (str_is(host, DOCKER_HUB) && str_is(key, hub_key)))
			return entry;
	}
	return NULL;
}

static int read_configuration(struct credentials *out, struct arena *arena, const char *path, const char *host,
			      struct error *err)
{
	json_t *configuration;
	struct error detail;
	/* The parser's own message would quote the file, which holds secrets. */
	if (json_read(&configuration, arena, path, &detail) < 0)
		return error_set(err, ERR_INPUT, "cannot read '%s' as JSON", path);
	const char *helper = json_string_value(entry_for(json_object_get(configuration, "credHelpers"), host));
	if (!helper)
		helper = json_get_str(configuration, "credsStore");
	if (helper && *helper && ask_helper(out, arena, helper, host, err) < 0)
		return -1;
	if (out->basic || out->refresh_token)
		return 0;
	const json_t *entry = entry_for(json_object_get(configuration, "auths"), host);
	out->basic = str_unless_empty(json_get_str(entry, "auth"));
	out->refresh_token = json_get_str(entry, "identitytoken");
	set_login(out, arena, json_get_str(entry, "username"), json_get_str(entry, "password"));
	return 0;
}

int credentials_find(struct credentials *out, struct arena *arena, const char *host, struct error *err)
{
	static const struct pair places[] = {
		{ "REGISTRY_AUTH_FILE", "" },
		{ "DOCKER_CONFIG", "config.json" },
		{ "XDG_RUNTIME_DIR", "containers/auth.json" },
		{ "HOME", ".config/containers/auth.json" },
		{ "HOME", ".docker/config.json" },
	};
	*out = (struct credentials){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(places) && !out->basic && !out->refresh_token; i++) {
		const char *dir = str_unless_empty(getenv(places[i].key));
		const char *path = dir ? path_join(arena, dir, places[i].value) : NULL;
		if (file_is_regular(path) && read_configuration(out, arena, path, host, err) < 0)
			return -1;
		/* As in Docker, it stands in place of the home folder's. */
		if (path && str_is(places[i].key, "DOCKER_CONFIG"))
			break;
	}
	return 0;
}
