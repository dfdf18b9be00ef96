#pragma once
/* Unpacks untrusted archives. Nothing is written outside `dir`; owners, devices and setuid bits are dropped. */
#include "images/image.h"

/* One archive on top of what `dir` holds, honouring whiteouts. */
MUST_CHECK int unpack_archive(const char *archive, const char *dir, struct error *err);
/* All layers, downloading with up to `jobs` threads. */
MUST_CHECK int unpack_image(const struct image *image, const char *dir, int jobs, struct error *err);
