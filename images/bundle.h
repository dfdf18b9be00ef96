#pragma once
/* The config.json that makes a folder with a rootfs/ an OCI runtime bundle. */
#include "images/config.h"

/* Rootless and read-only, for the user who calls. */
MUST_CHECK int bundle_write_config(const char *dir, const struct image_config *config, struct error *err);
