#pragma once
/* Manifest to lock. */
#include "builder/builder.h"

struct resolve_options {
	const struct lock *previous;	 /* its versions are kept where they still fit; or NULL */
	struct strlist upgrade_packages; /* except these */
	int64_t as_of;			 /* as in the manifest; the earlier of the two counts */
	int64_t cooldown_from;	    /* like as_of, but not for the base, whose security updates should flow; or 0 */
	const struct lock *current; /* its Python packages are exempt from the cooldown, but not preferred; or NULL */
};

/* Whether `upgrade_packages` has this name, in any spelling. */
bool resolve_upgrades(const struct resolve_options *options, const char *name);

MUST_CHECK int resolve_manifest(struct lock *out, struct arena *arena, const struct builder *builder,
				const struct resolve_options *options, struct error *err);

/* The steps, in their order. Each adds to the lock and may read what the earlier ones wrote. */
struct resolution {
	struct arena *arena;
	const struct builder *builder;
	struct resolve_options options; /* as_of already merged, after the base with the cooldown too */
	struct lock *lock;
	int64_t as_of_without_cooldown;
	struct strlist cuda_choices; /* where nothing settles CUDA: the releases that would do, best first */
};

/* Sets base, base_date, glibc and gcc, and python and python_executable if the base's own serves. */
MUST_CHECK int resolve_base(struct resolution *resolution, struct error *err);
/* Takes Python from conda-forge where the base did not set it. */
MUST_CHECK int resolve_interpreter(struct resolution *resolution, struct error *err);
/* The venv's packages. Sets framework, cuda and nccl, and toolkit where the framework pins a release. */
MUST_CHECK int resolve_packages(struct resolution *resolution, struct error *err);
/* The toolkit's parts that the packages do not bring, and a host compiler if nvcc refuses the base's. */
MUST_CHECK int resolve_toolkit(struct resolution *resolution, struct error *err);
/* What the KIND_SOURCE packages need in order to be built. */
MUST_CHECK int resolve_build_tools(struct resolution *resolution, struct error *err);

struct locked_packages {
	VEC_FIELDS(struct locked_package);
};

/* Wheels for a list of PEP 508 requirements, apart from the venv's but at its versions where those will do. They have
 * ROLE_BUILD, and are not added to the lock. */
MUST_CHECK int resolve_build_requirements(struct locked_packages *out, const struct resolution *resolution,
					  const struct strlist *requirements, struct error *err);
