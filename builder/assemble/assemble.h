#pragma once
/* Lock to rootfs and OCI image. */
#include "builder/builder.h"

struct assemble_options {
	const char *dir;      /* an empty folder that receives rootfs/, config.json and image/ */
	struct span verifier; /* the envbuild-verify program; empty leaves it out */
	const char *earlier;  /* an earlier build's folder, or NULL */
	bool rootfs_only;
	const struct lock *recorded; /* for /etc/envbuild, if not the lock that is assembled */
};

struct assembled {
	const char *digest; /* sha256:... of the image's manifest */
	struct image_config config;
	struct expectation expectation;
	bool unchanged; /* `earlier` holds this very image and rootfs, so rootfs/ is only a symlink to its own */
};

/* Fetches what the store lacks while it unpacks the rest. */
MUST_CHECK int assemble_image(struct assembled *out, struct arena *arena, const struct builder *builder,
			      const struct lock *lock, const struct assemble_options *options, struct error *err);
