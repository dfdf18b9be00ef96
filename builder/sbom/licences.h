#pragma once
#include "builder/lock/lock.h"
#include "common/map.h"

struct licence_reader {
	struct arena *arena;
	const char *rootfs;
	struct map dist_infos; /* normalised name -> folder on this host */
};

struct licence_reader licence_reader_make(struct arena *arena, const char *rootfs, const struct lock *lock);
/* CycloneDX's "licenses" array for the package; NULL where the package declares none. */
json_t *licences_of(const struct licence_reader *reader, const struct locked_package *package);
