#include "builder/resolve/frameworks/torch_undeclared.h"
#include "common/dotted.h"

#define TRITON_THAT_DECLARES_SETUPTOOLS "3.3"

static void require(struct metadata *metadata, struct arena *arena, const char *name, const char *specifier)
{
	vec_each (requirement, &metadata->requirements)
		if (str_is(requirement->name, name))
			return;
	struct demands implied = { 0 };
	demands_add(arena, &implied, NULL, "%s%s", name, specifier);
	vec_push(arena, &metadata->requirements, implied.items[0].requirement);
}

static bool is_on_offer(const struct stack_search *search, const struct request *request, const char *name)
{
	const struct releases *releases;
	struct error repeated_by_the_solver;
	return catalog_releases(&releases, search->catalog, request, name, &repeated_by_the_solver) < 0 ||
	       releases->len;
}

void torch_add_undeclared(struct metadata *metadata, const struct stack_search *search, const struct request *request,
			  const char *name, const char *version)
{
	struct arena *arena = search->arena;
	/* torchaudio 2.11.0 names no torch, yet it loads only with its own or a later one. */
	if (str_is(name, "torchaudio") && !request_pins(request, name))
		require(metadata, arena, "torch",
			arena_printf(arena, ">=%d.%d", dotted_part(version, 0), dotted_part(version, 1)));
	/* These cannot be imported without it, and count on a venv having it. */
	if (str_is(name, "triton") && search->manifest->jit &&
	    dotted_compare(version, TRITON_THAT_DECLARES_SETUPTOOLS) < 0 && is_on_offer(search, request, "setuptools"))
		require(metadata, arena, "setuptools", "");
}
