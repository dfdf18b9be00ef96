#pragma once
/* A wheel being installed, as "Binary distribution format" and "Recording installed projects" specify it. */
#include "builder/tree/unit_content.h"

struct wheel {
	struct arena *arena;
	struct unit *unit;
	const struct locked_package *package;
	struct zip zip;
	const char *site_packages, *headers;
	const char *dist_info; /* its name alone */
	/* The unit's first entries are extracted from these, in the same order. */
	VEC(const struct zip_member *) members;
};

/* The file `name` in the .dist-info folder; empty if there is none. */
MUST_CHECK int wheel_read_metadata(struct buf *out, const struct wheel *wheel, const char *name, struct error *err);
/* Points the extracted scripts at the venv's Python, and adds one for each entry point. */
MUST_CHECK int wheel_install_scripts(struct wheel *wheel, struct error *err);
/* Adds INSTALLER, direct_url.json and RECORD, which lists everything added so far. */
MUST_CHECK int wheel_record_installation(struct wheel *wheel, struct error *err);
/* The content of direct_url.json (PEP 610), or NULL for a wheel from an index. */
const char *wheel_direct_url(struct arena *arena, const struct locked_package *package);
