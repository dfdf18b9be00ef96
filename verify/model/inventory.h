#pragma once
/* The packages of an environment as the model sees them: their modules and their native files. */
#include "verify/loader/loader.h"
#include "verify/model/observation.h"
#include "verify/python/source.h"

struct packages {
	VEC_FIELDS(struct package *);
};

struct modules {
	VEC_FIELDS(struct module *);
};

struct module {
	const char *name; /* dotted */
	const char *path;
	struct package *package;
	struct object *object; /* for an extension */
	const char *root;      /* its folder on sys.path */
	int rank;	       /* of its kind of file, where several could be this module */
	bool importable;       /* the object has its init function */
	bool is_folder;

	/* For imports.c. */
	bool scanned;
	unsigned visit; /* the number of the last walk that came here */
	enum certainty visited_as;
	VEC(struct link) links;
};

/* A distribution, or else what lies under one top-level name with no record of its installer. */
struct package {
	const char *name;
	const struct distribution *owner; /* or NULL */
	struct objects objects;
	struct modules modules;
	struct public_modules *public; /* for public.c */
	bool has_extensions;
	bool described;	  /* data/packages.txt tells how it loads its libraries, so nothing more is assumed */
	bool application; /* a folder such as /app, where only what is seen to be loaded is surely in use */

	bool is_root, imported_by_root;

	/* For preloads.c, which works these out on first use. */
	bool requirements_known, calls_known, startup_known;
	bool runs_at_startup;
	struct packages requirements;
	struct source_calls calls;
};

struct inventory {
	struct arena *arena;
	const struct environment *environment;
	struct object_store *store;
	const struct observation *observation; /* or NULL */
	struct map packages;		       /* name -> struct package */
	struct map modules;		       /* dotted name -> struct module */
	struct map files;		       /* an object's path -> struct package */
	struct map libraries;		       /* soname or file name -> struct objects */
	struct objects objects;
	size_t application_files;
	unsigned visits;
};

void inventory_take(struct inventory *out, struct object_store *store, const struct observation *observation);
struct package *inventory_package_of(const struct inventory *inventory, const struct object *object);
/* The packages' files that go by this soname or file name. */
struct objects inventory_copies(const struct inventory *inventory, const char *name);
bool packages_have(const struct packages *packages, const struct package *package);
/* "libfoo.so" or "libfoo.so.1.2", but not "libfoo.so.debug". */
bool is_shared_object_name(const char *name);
/* Named as extensions are, whatever it exports: "_C.so", "ops.abi3.so". */
bool is_extension_name(const char *name);
