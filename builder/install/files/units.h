#pragma once
/* Makes units of the manifest's files, split so that editing a small file leaves the layers of large ones alone. */
#include "builder/tree/assembly.h"
#include "common/digest.h"

struct local_file {
	const char *from;
	struct archive_item item;
	struct digest hash;
	const struct locked_package *download; /* instead of `from` */
};

struct local_files {
	VEC_FIELDS(struct local_file);
};

/* Of two at one path, the later counts. */
MUST_CHECK int local_files_merge(struct assembly *assembly, const struct local_files *files, struct error *err);
