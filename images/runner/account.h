#pragma once
#include "common/arena.h"
#include "common/error.h"

struct account {
	uint32_t uid, gid;
	const char *name, *home; /* NULL if the rootfs does not know the user */
};

/* Looks up USER[:GROUP], names or numbers, in the rootfs's own files. NULL is root. */
MUST_CHECK int account_find(struct account *out, struct arena *arena, const char *rootfs, const char *user,
			    struct error *err);
