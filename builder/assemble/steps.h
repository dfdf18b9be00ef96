#pragma once
/* The unpackers and the finishing steps, each defined beside the source that it belongs to. */
#include "builder/assemble/assembly.h"

extern const struct unpacker deb_unpacker, image_layer_unpacker, conda_unpacker, redist_unpacker;
/* Where a ROLE_TOOLKIT wheel's member goes, or NULL to leave it out. Such wheels stay out of the venv. */
const char *toolkit_wheel_path(struct arena *arena, const char *member);

/* In the order in which they run. */
MUST_CHECK int finish_base(struct assembly *assembly, struct error *err);
MUST_CHECK int finish_conda(struct assembly *assembly, struct error *err);
MUST_CHECK int finish_venv(struct assembly *assembly, struct error *err);
MUST_CHECK int finish_toolkit(struct assembly *assembly, struct error *err);
/* Here the manifest's own files, variables and user are added. */
MUST_CHECK int finish_accounts(struct assembly *assembly, struct error *err);
MUST_CHECK int finish_loader_cache(struct assembly *assembly, struct error *err);
