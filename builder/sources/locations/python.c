/* The indexes that pip and uv are set to. Variables outrank files, and pip outranks uv. */
#include "builder/sources/locations/clients.h"

#include "common/file.h"
#include "common/http.h"
#include "common/ini.h"
#include "common/log.h"
#include "common/path.h"
#include "common/toml.h"
#include <ctype.h>

/* Lists are separated by white space. */
struct index_settings {
	struct setting preferred; /* uv's named indexes, which it asks before the default one */
	struct setting index, extra, find_links, no_index;
	struct setting certificates, proxy;
};

static const char WHITE_SPACE[] = " \t\r\n";

static void offer(struct setting *setting, struct setting candidate)
{
	if (!setting->value && candidate.value && *candidate.value)
		*setting = candidate;
}

/* The most binding first, as pip's manual lists them under "Configuration". */
static struct strlist pip_files(struct arena *arena)
{
	const char *chosen = setting_from_variable("PIP_CONFIG_FILE").value;
	if (str_is(chosen, "/dev/null"))
		return (struct strlist){ 0 };

	struct strlist files = { 0 };
	strlist_add(arena, &files, chosen);
	strlist_add(arena, &files, path_under_variable(arena, "VIRTUAL_ENV", "pip.conf"));
	if (!chosen || !file_exists(chosen)) {
		strlist_add(arena, &files, path_under_config_home(arena, "pip/pip.conf"));
		strlist_add(arena, &files, path_under_variable(arena, "HOME", ".pip/pip.conf"));
	}
	strlist_add(arena, &files, "/etc/pip.conf");
	const char *shared = setting_from_variable("XDG_CONFIG_DIRS").value;
	struct strlist dirs = strlist_split(arena, shared ? shared : "/etc/xdg", ":");
	vec_each (dir, &dirs)
		strlist_add(arena, &files, path_join(arena, *dir, "pip/pip.conf"));
	return files;
}

static void read_pip_section(struct index_settings *settings, struct arena *arena, const char *section)
{
	struct strlist files = pip_files(arena);
	vec_each (file, &files) {
		struct span text = span_of(file_read_optional(arena, *file));
		offer(&settings->index, (struct setting){ ini_get(arena, text, section, "index-url"), *file });
		offer(&settings->extra, (struct setting){ ini_get(arena, text, section, "extra-index-url"), *file });
		offer(&settings->find_links, (struct setting){ ini_get(arena, text, section, "find-links"), *file });
		offer(&settings->no_index, (struct setting){ ini_get(arena, text, section, "no-index"), *file });
		offer(&settings->certificates, (struct setting){ ini_get(arena, text, section, "cert"), *file });
		offer(&settings->proxy, (struct setting){ ini_get(arena, text, section, "proxy"), *file });
	}
}

static const char *uv_list(struct arena *arena, const json_t *table, const char *key)
{
	struct strlist list = json_get_strlist(arena, table, key);
	return strlist_join(arena, &list, " ");
}

static void read_uv_table(struct index_settings *settings, struct arena *arena, const json_t *table, const char *path)
{
	struct strlist preferred = { 0 };
	size_t position;
	const json_t *index;
	json_array_foreach (json_object_get(table, "index"), position, index) {
		const char *name = json_get_str(index, "name"), *url = json_get_str(index, "url");
		if (!url || json_get_bool(index, "explicit"))
			continue;
		const char *entry = name ? arena_printf(arena, "%s=%s", name, url) : url;
		if (json_get_bool(index, "default"))
			offer(&settings->index, (struct setting){ entry, path });
		else
			strlist_add(arena, &preferred, entry);
	}
	offer(&settings->preferred, (struct setting){ strlist_join(arena, &preferred, " "), path });
	offer(&settings->index, (struct setting){ json_get_str(table, "index-url"), path });
	offer(&settings->extra, (struct setting){ uv_list(arena, table, "extra-index-url"), path });
	offer(&settings->find_links, (struct setting){ uv_list(arena, table, "find-links"), path });
}

static void read_uv_file(struct index_settings *settings, struct arena *arena, const char *path)
{
	if (!path || !file_is_regular(path))
		return;
	struct error err = ERROR_INIT;
	json_t *table;
	if (toml_read(&table, arena, path, &err) < 0) {
		log_warning("ignoring uv's settings: %s", err.message);
		return;
	}
	if (str_is(path_base(path), "pyproject.toml"))
		table = toml_get(table, "tool.uv");
	read_uv_table(settings, arena, json_object_get(table, "pip"), path);
	read_uv_table(settings, arena, table, path);
}

static bool is_on(struct setting setting)
{
	struct span value = span_of(setting.value);
	return span_is(value, "1") || span_is_nocase(value, "true") || span_is_nocase(value, "yes") ||
	       span_is_nocase(value, "on");
}

static void read_uv_files(struct index_settings *settings, struct arena *arena)
{
	const char *chosen = setting_from_variable("UV_CONFIG_FILE").value;
	read_uv_file(settings, arena, chosen);
	if (chosen || is_on(setting_from_variable("UV_NO_CONFIG")))
		return;
	read_uv_file(settings, arena, file_exists("uv.toml") ? "uv.toml" : "pyproject.toml");
	read_uv_file(settings, arena, path_under_config_home(arena, "uv/uv.toml"));
	read_uv_file(settings, arena, "/etc/uv/uv.toml");
}

static void read_variables(struct index_settings *settings, struct arena *arena)
{
	offer(&settings->index, setting_from_variable("PIP_INDEX_URL"));
	offer(&settings->index, setting_from_variable("UV_DEFAULT_INDEX"));
	offer(&settings->index, setting_from_variable("UV_INDEX_URL"));
	offer(&settings->preferred, setting_from_variable("UV_INDEX"));
	offer(&settings->extra, setting_from_variable("PIP_EXTRA_INDEX_URL"));
	offer(&settings->extra, setting_from_variable("UV_EXTRA_INDEX_URL"));
	offer(&settings->no_index, setting_from_variable("PIP_NO_INDEX"));
	offer(&settings->proxy, setting_from_variable("PIP_PROXY"));
	offer(&settings->find_links, setting_from_variable("PIP_FIND_LINKS"));

	struct setting uv_links = setting_from_variable("UV_FIND_LINKS");
	struct strlist links = strlist_split(arena, uv_links.value, ",");
	offer(&settings->find_links, (struct setting){ strlist_join(arena, &links, " "), uv_links.origin });
}

/* UV_INDEX_<NAME>_<PART>, escaped for a URL. */
static const char *uv_credential(struct arena *arena, struct span index_name, const char *part)
{
	char *variable = arena_printf(arena, "UV_INDEX_" SPAN_FORMAT "_%s", SPAN_ARGS(index_name), part);
	for (char *at = variable; *at; at++)
		*at = isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_';
	AUTO(buf) struct buf escaped = BUF_INIT;
	for (const char *at = getenv(variable); at && *at; at++)
		buf_printf(&escaped, "%%%02X", (unsigned char)*at);
	return arena_span(arena, buf_span(&escaped));
}

/* uv writes a named index as NAME=URL, and finds its credentials by that name. */
static const char *unname_index(struct arena *arena, const char *entry)
{
	struct span name, url, scheme, rest;
	if (!span_cut(span_of(entry), "=", &name, &url) || span_find(name, "/"))
		return entry;
	const char *user = uv_credential(arena, name, "USERNAME"), *password = uv_credential(arena, name, "PASSWORD");
	if ((!*user && !*password) || span_find(url, "@") || !span_cut(url, "://", &scheme, &rest))
		return url.data;
	return arena_printf(arena, SPAN_FORMAT "://%s:%s@%s", SPAN_ARGS(scheme), user, password, rest.data);
}

static struct location_list locations_of(struct arena *arena, struct setting setting)
{
	struct location_list list = { 0 };
	struct strlist entries = strlist_split(arena, setting.value, WHITE_SPACE);
	vec_each (entry, &entries) {
		struct location location;
		if (setting_to_location(&location, arena,
					(struct setting){ unname_index(arena, *entry), setting.origin }))
			vec_push(arena, &list, location);
	}
	return list;
}

static void add_indexes(struct locations *found, struct arena *arena, struct setting setting, bool extra)
{
	struct location_list indexes = locations_of(arena, setting);
	vec_each (index, &indexes)
		locations_add_index(found, arena, *index, extra);
}

void locations_from_python_clients(struct locations *locations, struct arena *arena)
{
	struct index_settings settings = { 0 };
	read_variables(&settings, arena);
	read_pip_section(&settings, arena, "install");
	read_pip_section(&settings, arena, "global");
	read_uv_files(&settings, arena);
	if (settings.certificates.value)
		http_trust_certificates(settings.certificates.value);
	if (settings.proxy.value)
		http_use_proxy(settings.proxy.value);

	struct locations found = { 0 };
	add_indexes(&found, arena, settings.preferred, false);
	size_t preferred_count = found.pypi.len;
	add_indexes(&found, arena, settings.index, false);
	add_indexes(&found, arena, settings.extra, true);

	if (!locations->pytorch.len)
		locations->pytorch = found.pytorch;
	if (!locations->find_links.len)
		locations->find_links = locations_of(arena, settings.find_links);
	if (locations->pypi.len)
		return;
	locations->no_index |= is_on(settings.no_index);
	locations->pypi = found.pypi;
	if (found.pypi.len == preferred_count)
		locations_add_default_pypi(locations, arena);
	if (!locations->extra_pypi.len)
		locations->extra_pypi = found.extra_pypi;
}
