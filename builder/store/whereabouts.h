#pragma once
/* Whether a build still exists, some time after it was made, and perhaps asked on another machine. */
#include "common/strlist.h"

struct build_place {
	const char *image; /* its digest */
	const char *host, *path;
	const char *mount;     /* of the filesystem that it is on */
	struct strlist layers; /* the store's layers that it has hard links to, by name */
};

enum whereabouts { BUILD_PRESENT, BUILD_MOVED, BUILD_UNREACHABLE, BUILD_GONE };

/* For the build that now lies at `files`, and will at `path`. `used` names the entries of the store in `dir` that it
 * may link to. */
struct build_place build_place_of(struct arena *arena, const char *dir, const char *path, const char *files,
				  const char *image, const struct strlist *used);
const char *build_place_host(struct arena *arena);
/* Looks at its path, and beside it under other names. `links_broken`: the store has seen the build's links go, so a
 * path that cannot be reached hides nothing. */
enum whereabouts build_place_look(const struct build_place *place, bool links_broken);
