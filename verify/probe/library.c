#include "verify/probe/probe.h"
#include <dlfcn.h>
#include <link.h>

struct library library_open(const char *path, const char *describer)
{
	struct link_map *map;
	void *handle = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &map) != 0)
		step_fail(0, "%s", dlerror());
	event_emit("\"file\": %s", event_quote(map->l_name));
	return (struct library){ handle, describer ? dlsym(handle, describer) : NULL };
}

bool library_has(const struct library *library, const char *name)
{
	return dlsym(library->handle, name) != NULL;
}

void *library_symbol(const struct library *library, const char *name)
{
	void *symbol = dlsym(library->handle, name);
	if (!symbol)
		step_fail(0, "%s", dlerror());
	return symbol;
}

void library_check(const struct library *library, const char *function, int status)
{
	if (status == 0)
		return;
	const char *meaning = library->describe ? library->describe(status) : NULL;
	step_fail(status, "%s returned %d%s%s", function, status, meaning ? ": " : "", meaning ?: "");
}
