#pragma once
#include "common/platform.h"
#include "common/strlist.h"

/* How an image wants to be started. */
struct image_config {
	const struct platform *platform;
	struct pairs env, labels;
	struct strlist entrypoint, cmd;
	const char *user, *workdir;
};
