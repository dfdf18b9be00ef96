#pragma once
/* The bill of materials, in CycloneDX 1.5. */
#include "builder/lock/lock.h"

/* Licences are read from the packages' own files in `rootfs`. The same image always gives the same text. */
MUST_CHECK int sbom_write(const char *path, const struct manifest *manifest, const struct lock *lock,
			  const char *rootfs, const char *image_digest, struct error *err);
