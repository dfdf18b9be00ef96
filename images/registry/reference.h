#pragma once
#include "common/arena.h"
#include "common/error.h"

#define DOCKER_HUB "docker.io"

/* [HOST[:PORT]/]REPOSITORY[:TAG][@DIGEST], with Docker's defaults filled in. */
struct reference {
	const char *host, *repository;
	const char *name; /* the digest if there is one, else the tag */
	bool by_digest;
};

/* "docker://" may come first. */
MUST_CHECK int reference_parse(struct reference *out, struct arena *arena, const char *text, struct error *err);
