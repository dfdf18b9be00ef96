#include "workflows/bundle/redact.h"

#include "common/buf.h"
#include "common/path.h"
#include "common/pattern.h"
#include "common/product.h"
#include "common/url.h"
#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <pwd.h>

enum { SHORTEST_SECRET = 8, SHORTEST_PLAIN_SECRET = 12, SHORTEST_NAME = 3, LARGEST_SEARCHED_TEXT = 1 << 20 };

/* In each, the second group is what to hide. */
static const struct {
	const char *expression;
	bool certain; /* else it would also match innocent source code */
} patterns[] = {
	{ "(://)([^/[:space:]@{%$]+)@", true },
	{ "\\b(hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[a-z]-|pypi-|nvapi-)([A-Za-z0-9_-]{20,})", true },
	{ "\\b(AKIA|ASIA)([A-Z0-9]{16})\\b", true },
	{ "(PRIVATE KEY-----)([A-Za-z0-9+/=[:space:]]{40,})", true },
	{ "(/home/|/Users/)([A-Za-z0-9._@-]+)", false },
	{ "(bearer |authorization: basic )([A-Za-z0-9._~+/=-]{8,})", false },
	{ "(token|secret|password|passwd|[_-]key|apikey|signature)[\"']?=[\"']?([^[:space:]\"'&]+)", false },
	{ "(token|secret|password|[_-]key)[\"']: *[\"']([^\"']+)", false },
};

struct redactor {
	struct strlist secrets;
	struct pairs words; /* replaced where they stand alone, in this order */
	struct strlist private_paths;
	const regex_t *expressions[ARRAY_SIZE(patterns)];
};

static bool matches_any(const char *text, const char *const *globs)
{
	for (; *globs; globs++)
		if (fnmatch(*globs, text, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

bool variable_is_secret(const char *name)
{
	static const char *const globs[] = { "*TOKEN", "*TOKEN[_-]*", "*SECRET*", "*PASSWORD*", "*PASSWD*",
					     "*_PASS", "*_PAT",	      "*KEY",	  "*KEY_*",	"*CREDENTIAL*",
					     "*AUTH",  "*AUTH_*",     "*COOKIE*", NULL };
	return matches_any(name, globs);
}

bool file_is_secret(const char *path)
{
	static const char *const globs[] = {
		"*/.env",	  "*/.env.*",		"*/.netrc", "*/.pypirc",   "*/pip.conf",
		"*/.git/*",	  "*/.git-credentials", "*/.ssh/*", "*/.aws/*",	   "*/id_rsa*",
		"*/id_ecdsa*",	  "*/id_ed25519*",	"*.key",    "*.pem",	   "*.p12",
		"*/credentials",  "*/credentials.json", "*/token",  "*/token.txt", "*/secrets.json",
		"*/secrets.y*ml", "*/secrets.toml",	NULL
	};
	return matches_any(path, globs) && !str_ends(path, "/cacert.pem");
}

/* A short plain word, such as "disabled", would be struck out of innocent text. */
static void add_secret(struct redactor *redactor, struct arena *arena, struct span value)
{
	size_t letters = 0;
	while (letters < value.len && isalpha((unsigned char)value.data[letters]))
		letters++;
	if (value.len >= (letters == value.len ? SHORTEST_PLAIN_SECRET : SHORTEST_SECRET) && value.data[0] != '/')
		strlist_add_once(arena, &redactor->secrets, arena_span(arena, value));
}

static void learn_secrets(struct redactor *redactor, struct arena *arena, const struct pairs *variables)
{
	vec_each (variable, variables) {
		struct span user, password;
		if (variable_is_secret(variable->key))
			add_secret(redactor, arena, span_of(variable->value));
		else if (span_cut(url_split(variable->value).credentials, ":", &user, &password))
			add_secret(redactor, arena, password);
	}
}

static void learn_name(struct redactor *redactor, struct arena *arena, const char *name, const char *stand_in)
{
	static const char *const impersonal[] = { "root",   "user", "admin",	 "nobody", "ubuntu", "debian",
						  "nvidia", "cuda", "gpu",	 "python", "torch",  "app",
						  "test",   "home", "localhost", NULL };
	if (!name || strlen(name) < SHORTEST_NAME || matches_any(name, impersonal))
		return;
	pairs_set(arena, &redactor->words, arena_str(arena, name), stand_in);
}

static void learn_identity(struct redactor *redactor, struct arena *arena)
{
	const struct passwd *account = getpwuid(getuid());
	const char *const users[] = { getenv("USER"), getenv("LOGNAME"), getenv("SUDO_USER"),
				      account ? account->pw_name : NULL };
	const char *home = path_clean(arena, span_of(getenv("HOME")).data);
	if (home[0] == '/' && strchr(home + 1, '/')) {
		pairs_set(arena, &redactor->words, home, "/home/user");
		strlist_add(arena, &redactor->private_paths, home);
	}
	char machine[HOST_NAME_MAX + 1] = "";
	if (gethostname(machine, sizeof(machine) - 1) == 0)
		learn_name(redactor, arena, machine, "host");
	for (size_t i = 0; i < ARRAY_SIZE(users); i++) {
		learn_name(redactor, arena, users[i], "user");
		if (users[i] && pairs_get(&redactor->words, users[i]))
			strlist_add_once(arena, &redactor->private_paths, arena_printf(arena, "/%s/", users[i]));
	}
}

struct redactor *redactor_new(struct arena *arena, const struct pairs *more_variables, const char *prefix)
{
	struct redactor *redactor = arena_new(arena, struct redactor);
	struct pairs own_variables = pairs_from_environ(arena);
	learn_secrets(redactor, arena, &own_variables);
	learn_secrets(redactor, arena, more_variables);
	if (prefix)
		pairs_set(arena, &redactor->words, prefix, IMAGE_VENV);
	learn_identity(redactor, arena);
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		redactor->expressions[i] = pattern_compile(arena, patterns[i].expression, !patterns[i].certain);
	return redactor;
}

static void overwrite(char *data, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (!strchr("/\n", data[i]))
			data[i] = 'x';
}

static void overwrite_each(char *data, size_t len, const struct strlist *needles)
{
	vec_each (needle, needles)
		for (char *at = data; (at = memmem(at, len - (at - data), *needle, strlen(*needle)));
		     at += strlen(*needle))
			overwrite(at, strlen(*needle));
}

static void overwrite_matches(const struct redactor *redactor, char *text, bool certain_only)
{
	const regoff_t len = strlen(text);
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		regmatch_t groups[3] = { { 0, len } };
		while ((patterns[i].certain || !certain_only) &&
		       regexec(redactor->expressions[i], text, ARRAY_SIZE(groups), groups, REG_STARTEND) == 0) {
			overwrite(text + groups[2].rm_so, groups[2].rm_eo - groups[2].rm_so);
			groups[0] = (regmatch_t){ groups[0].rm_eo, len };
		}
	}
}

static char *replace_word(struct arena *arena, const char *text, const struct pair *word)
{
	AUTO(buf) struct buf out = BUF_INIT;
	const char *rest = text;
	for (const char *at; (at = strstr(rest, word->key));) {
		const char *end = at + strlen(word->key);
		bool alone =
			!isalnum((unsigned char)*end) && (at == text || *at == '/' || !isalnum((unsigned char)at[-1]));
		buf_add(&out, rest, at - rest);
		buf_add_str(&out, alone ? word->value : word->key);
		rest = end;
	}
	buf_add_str(&out, rest);
	return arena_span(arena, buf_span(&out));
}

const char *redact_text(const struct redactor *redactor, struct arena *arena, const char *text)
{
	char *copy = arena_str(arena, text);
	overwrite_each(copy, strlen(copy), &redactor->secrets);
	vec_each (word, &redactor->words)
		copy = replace_word(arena, copy, word);
	overwrite_matches(redactor, copy, false);
	return copy;
}

void redact_json(const struct redactor *redactor, json_t *json)
{
	/* Findings are told apart by these, which hold nothing of the user's. */
	static const char *const kept[] = { "code", "severity", "package", "symbols", "name", "status", "check", NULL };
	const char *key;
	size_t index;
	json_t *member;
	json_object_foreach (json, key, member)
		if (!matches_any(key, kept))
			redact_json(redactor, member);
	json_array_foreach (json, index, member)
		redact_json(redactor, member);
	if (json_is_string(json)) {
		AUTO(arena) struct arena scratch = ARENA_INIT;
		json_string_set(json, redact_text(redactor, &scratch, json_string_value(json)));
	}
}

struct span redact_file(const struct redactor *redactor, struct arena *arena, struct span content)
{
	char *copy = arena_span(arena, content);
	overwrite_each(copy, content.len, &redactor->secrets);
	overwrite_each(copy, content.len, &redactor->private_paths);
	if (content.len <= LARGEST_SEARCHED_TEXT && strlen(copy) == content.len)
		overwrite_matches(redactor, copy, true);
	return (struct span){ copy, content.len };
}
