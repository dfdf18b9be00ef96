/* Where conda and mamba are set to find the conda-forge channel. */
#include "builder/locations/clients.h"

#include "common/file.h"
#include "common/http/http.h"
#include "common/log.h"
#include "common/path.h"
#include "common/url.h"
#include "common/yaml.h"

static const char CHANNEL[] = "conda-forge";

static bool is_channel_url(const char *channel)
{
	return channel && url_has_scheme(channel) && strstr(channel, CHANNEL) && !strstr(channel, "/label/");
}

static const char *channel_under(struct arena *arena, const char *server)
{
	return server ? url_append(arena, server, CHANNEL) : NULL;
}

static const char *channel_in_list(const struct yaml_value *list)
{
	if (!list)
		return NULL;
	vec_each (entry, &list->entries)
		if (is_channel_url(entry->value->text))
			return entry->value->text;
	return NULL;
}

static const char *channel_in_file(struct arena *arena, const char *path)
{
	if (!path || !file_is_regular(path))
		return NULL;
	struct error err = ERROR_INIT;
	struct yaml_value *settings;
	if (yaml_read(&settings, arena, path, &err) < 0) {
		log_warning("ignoring conda's settings: %s", err.message);
		return NULL;
	}
	const char *certificates = yaml_get_text(settings, "ssl_verify");
	if (str_starts(certificates, "/") || str_starts(certificates, "~/"))
		http_trust_certificates(certificates);

	const struct yaml_value *mirrors = yaml_get(yaml_get(settings, "mirrored_channels"), CHANNEL);
	if (mirrors && mirrors->entries.len)
		return mirrors->entries.items[0].value->text;
	const char *url = channel_in_list(yaml_get(settings, "channels"));
	if (!url)
		url = channel_under(arena, yaml_get_text(yaml_get(settings, "custom_channels"), CHANNEL));
	return url ? url : channel_under(arena, yaml_get_text(settings, "channel_alias"));
}

static struct setting channel_in_variables(struct arena *arena, const char *channels_name, const char *alias_name)
{
	struct setting channels = setting_from_variable(channels_name);
	struct strlist listed = strlist_split(arena, channels.value, ",");
	vec_each (channel, &listed)
		if (is_channel_url(*channel))
			return (struct setting){ *channel, channels_name };
	return (struct setting){ channel_under(arena, setting_from_variable(alias_name).value), alias_name };
}

static struct setting channel_in_files(struct arena *arena)
{
	const char *const files[] = {
		setting_from_variable("MAMBARC").value,
		setting_from_variable("CONDARC").value,
		path_under_variable(arena, "CONDA_PREFIX", ".condarc"),
		path_under_variable(arena, "HOME", ".mambarc"),
		path_under_variable(arena, "HOME", ".condarc"),
		path_under_variable(arena, "HOME", ".conda/.condarc"),
		path_under_variable(arena, "HOME", ".conda/condarc"),
		path_under_config_home(arena, "conda/.condarc"),
		path_under_config_home(arena, "conda/condarc"),
		path_under_variable(arena, "MAMBA_ROOT_PREFIX", ".condarc"),
		path_under_variable(arena, "CONDA_ROOT", ".condarc"),
		"/etc/conda/.condarc",
		"/etc/conda/condarc",
	};
	struct setting setting = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(files) && !setting.value; i++)
		setting = (struct setting){ channel_in_file(arena, files[i]), files[i] };
	return setting;
}

void locations_from_conda(struct locations *locations, struct arena *arena)
{
	if (locations->conda_forge.len)
		return;
	struct setting setting = channel_in_variables(arena, "CONDA_CHANNELS", "CONDA_CHANNEL_ALIAS");
	if (!setting.value)
		setting = channel_in_variables(arena, "MAMBA_CHANNELS", "MAMBA_CHANNEL_ALIAS");
	if (!setting.value)
		setting = channel_in_files(arena);

	struct location location;
	if (setting.value && setting_to_location(&location, arena, setting))
		vec_push(arena, &locations->conda_forge, location);
}
