#include "verify/diagnosis/remedy.h"
#include "common/path.h"
#include "common/product.h"
#include "common/text.h"
#include <ctype.h>

static bool has_manifest(const struct environment *environment)
{
	return environment_file(environment, IMAGE_MANIFEST) && str_is(environment->prefix, IMAGE_VENV);
}

static const char *add_packages(const struct environment *environment, const char *key, const char *command,
				const struct strlist *names)
{
	struct arena *arena = environment->arena;
	if (has_manifest(environment))
		return arena_printf(arena, "add `%s: [%s]` to the manifest", key, strlist_join(arena, names, ", "));
	return arena_printf(arena, "run `%s %s`", command, text_join_words(arena, names));
}

const char *remedy_install(const struct environment *environment, const struct strlist *requirements)
{
	return add_packages(environment, "packages", "pip install", requirements);
}

const char *remedy_install_system(const struct environment *environment, const struct strlist *packages)
{
	return add_packages(environment, "system", "apt-get install", packages);
}

static bool is_condas(const struct environment *environment, const char *name)
{
	vec_each (package, &environment->conda_packages)
		if (str_is(package->name, name))
			return true;
	return false;
}

const char *remedy_replace(const struct environment *environment, const char *name, const char *specifier)
{
	struct arena *arena = environment->arena;
	const char *requirement = arena_printf(arena, "%s%s", name, specifier);
	if (!has_manifest(environment))
		return arena_printf(arena, "run `%s install %s`", is_condas(environment, name) ? "conda" : "pip",
				    shell_quote(arena, requirement));
	if (str_starts(name, "nvidia-nccl") && (str_starts(specifier, "==") || str_starts(specifier, ">=")))
		return arena_printf(arena, "set `nccl: %s` in the manifest", specifier + strlen("=="));
	return arena_printf(arena, "ask for `%s` in the manifest", requirement);
}

const char *remedy_reinstall(const struct environment *environment, const struct distribution *package)
{
	struct arena *arena = environment->arena;
	if (has_manifest(environment))
		return arena_printf(arena, "build again, and if that does not help take another release of %s",
				    package->name);
	const char *requirement = shell_quote(arena, arena_printf(arena, "%s==%s", package->name, package->version));
	return arena_printf(arena, "run `%s %s`",
			    package->conda ? "conda install --force-reinstall"
					   : "pip install --force-reinstall --no-deps",
			    requirement);
}

const char *remedy_keep_one(const struct environment *environment, const struct distribution *kept,
			    const struct distribution *dropped)
{
	struct arena *arena = environment->arena;
	if (has_manifest(environment))
		return arena_printf(arena, "take %s, or what requires it, out of the manifest", dropped->name);
	return arena_printf(arena, "run `pip uninstall -y %s`, then %s", shell_quote(arena, dropped->name),
			    remedy_reinstall(environment, kept));
}

const char *remedy_add_to_path(const struct environment *environment, const struct strlist *dirs)
{
	struct arena *arena = environment->arena;
	const char *path = strlist_join(arena, dirs, ":");
	if (has_manifest(environment))
		return arena_printf(arena, "add `env: {LD_LIBRARY_PATH: %s}` to the manifest", path);
	return arena_printf(arena, "run `export LD_LIBRARY_PATH=%s:$LD_LIBRARY_PATH`", shell_quote(arena, path));
}

const char *remedy_unshadow(const struct environment *environment, const struct mapping *found,
			    const struct object *wanted)
{
	struct arena *arena = environment->arena;
	if (found->route.kind == ROUTE_LIBRARY_PATH)
		return arena_printf(arena, "take %s off LD_LIBRARY_PATH", found->origin);
	if (found->route.kind == ROUTE_PRELOAD)
		return arena_printf(arena, "take %s out of LD_PRELOAD", found->object->path);
	if (found->route.kind == ROUTE_CACHE || found->route.kind == ROUTE_DEFAULT ||
	    found->route.kind == ROUTE_RUNPATH) {
		struct strlist dirs = STRLIST(arena, path_dir(arena, wanted->path));
		return remedy_add_to_path(environment, &dirs);
	}
	/* Nothing else outranks an RPATH. */
	if (has_manifest(environment))
		return arena_printf(arena, "add `env: {LD_PRELOAD: %s}` to the manifest", wanted->path);
	return arena_printf(arena, "run `export LD_PRELOAD=%s`", shell_quote(arena, wanted->path));
}

const char *remedy_sentence(struct arena *arena, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *sentence = arena_printf(arena, "%s.", arena_vprintf(arena, format, arguments));
	va_end(arguments);
	sentence[0] = (char)toupper((unsigned char)sentence[0]);
	return sentence;
}
