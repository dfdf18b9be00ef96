#pragma once
#include "builder/resolve/resolve.h"

/* For source builds, a compiler and Python's headers are taken even without `jit`, where they can be had. */
enum base_purpose { BASE_FOR_IMAGE, BASE_FOR_BUILDS };

/* As resolve_base, which is this for the image. */
MUST_CHECK int base_resolve(struct resolution *resolution, enum base_purpose purpose, struct error *err);
