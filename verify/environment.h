#pragma once
/* A directory tree with its Python and its installed packages. Paths are as seen inside the tree. */
#include "common/error.h"
#include "common/map.h"
#include "common/platform.h"
#include "common/strlist.h"

struct environment_location {
	const char *root;   /* on this host; "/" for a venv checked in place */
	const char *python; /* NULL: look for it on the PATH of `env`, then in the usual places */
	struct pairs env;   /* the variables that programs start with */
	const char *cache;  /* a folder for facts that outlive one run, or NULL */
	int jobs;
};

struct distribution {
	const char *name; /* normalised */
	const char *version;
	const char *site, *dist_info;
	struct strlist files; /* absolute, from RECORD */
};

struct environment {
	struct arena *arena;
	const char *root;
	struct pairs env;
	const char *cache;
	int jobs;
	const struct platform *platform;
	const char *glibc;
	const char *python;	    /* NULL if there is none */
	const char *python_version; /* X.Y */
	const char *prefix;	    /* the venv or conda folder */
	struct strlist sites;
	VEC(struct distribution) distributions;
	struct map owners; /* path -> struct distribution */
};

/* Executes nothing. */
MUST_CHECK int environment_open(struct environment *out, struct arena *arena,
				const struct environment_location *location, struct error *err);
const struct distribution *environment_distribution(const struct environment *environment, const char *name);
const struct distribution *environment_owner(const struct environment *environment, const char *path);
/* Where to open `path` on this host, symlinks resolved inside the tree; NULL if it does not exist. */
const char *environment_file(const struct environment *environment, const char *path);
/* Searches the environment's PATH. */
const char *environment_program(const struct environment *environment, const char *name);
