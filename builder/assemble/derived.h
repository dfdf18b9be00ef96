#pragma once
/* A folder under the store's derived/: some files, and an index that describes them. Outputs hold hard links to those
 * files, so any of them may have been edited since. Nothing is synced; what may have suffered is read again. */
#include "builder/store/store.h"
#include "common/buf.h"
#include <sys/stat.h>

struct derived {
	const char *dir, *staging;
	int lock_fd, dir_fd;
	bool staged;
	struct timespec sealed; /* a file whose inode has not changed since then is known to be intact */
};

#define DERIVED_INIT ((struct derived){ .lock_fd = -1, .dir_fd = -1 })

struct derived_file {
	uint64_t size;
	uint32_t crc32;
	mode_t mode;
};

/* Waits until no other thread or process works on derived/AREA/KEY. The claim lasts until the cleanup. */
MUST_CHECK int derived_claim(struct derived *entry, struct arena *arena, const struct store *store, const char *area,
			     const char *key, struct error *err);
/* False if the entry is absent or its index damaged. */
bool derived_read_index(struct span *index, struct arena *arena, struct derived *entry);
/* After derived_read_index. */
bool derived_file_is_intact(const struct derived *entry, const char *name, struct derived_file expected,
			    struct stat *status);
/* Makes an empty `staging` folder, which the cleanup removes unless it was committed. */
MUST_CHECK int derived_begin(struct derived *entry, struct error *err);
/* Gives a finished file the mode and time by which an edit is noticed, and closes it. */
MUST_CHECK int derived_finish_file(int *fd, const char *path, mode_t mode, struct error *err);
MUST_CHECK int derived_commit(struct derived *entry, struct span index, struct error *err);
/* Linking and unlinking a file changes its inode too. This vouches for the entry when the arena ends, after the
 * build has done both. The index's mtime is thus also the entry's last use. */
void derived_seal_later(struct arena *arena, const struct derived *entry);
void derived_cleanup(struct derived *entry);
