#pragma once
/* Fixes that can be pasted. In an image that envbuild built they are lines for its manifest, elsewhere commands.
 * Each is a clause without a capital or a full stop. */
#include "verify/model.h"

const char *remedy_install(const struct environment *environment, const struct strlist *requirements);
const char *remedy_install_system(const struct environment *environment, const struct strlist *packages);
/* Puts another release of an installed package in its place. */
const char *remedy_replace(const struct environment *environment, const char *name, const char *specifier);
const char *remedy_reinstall(const struct environment *environment, const struct distribution *package);
/* Of two packages that overwrite each other. */
const char *remedy_keep_one(const struct environment *environment, const struct distribution *kept,
			    const struct distribution *dropped);
const char *remedy_add_to_path(const struct environment *environment, const struct strlist *dirs);
/* How to make the loader take `wanted` instead of the copy that it finds by this route. */
const char *remedy_unshadow(const struct environment *environment, const struct mapping *found,
			    const struct object *wanted);
/* The clause with a capital and a full stop. */
const char *remedy_sentence(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
