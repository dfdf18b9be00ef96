#include "builder/resolve/resolve.h"
#include "builder/sources/apt/apt.h"

int resolve_base(struct resolution *resolution, struct error *err)
{
	const char *base = resolution->builder->manifest->base;
	const struct distro *distro = distro_find(base);
	if (!distro)
		return error_set(err, ERR_INPUT, "'%s' is no base that we know", base);
	resolution->lock->base = distro->name;
	if (apt_resolve_system(resolution, distro, err) < 0)
		return error_wrap(err, "resolving the base %s", base);
	return 0;
}
