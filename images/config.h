#pragma once
#include "common/json.h"
#include "common/platform.h"

/* How an image wants to be started. */
struct image_config {
	const struct platform *platform;
	struct pairs env, labels;
	struct strlist entrypoint, cmd;
	const char *user, *workdir;
};

/* The "os", "architecture" and "config" of an OCI image configuration. */
json_t *image_config_to_json(const struct image_config *config);
/* Borrows the document's strings. `platform` is NULL for a machine that we do not know. */
struct image_config image_config_from_json(struct arena *arena, const json_t *document);
