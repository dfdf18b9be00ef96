#pragma once
/* A file of the cache that outputs hold hard links to, so that anyone may have edited it at any time.
 *
 * Every edit changes the inode's ctime, and a file is read again unless its ctime is the one at which it was last
 * found intact. Linking and unlinking change the ctime too, so each of ours carries that knowledge over.
 * All of this is safe in threads. */
#include "builder/store/upkeep.h"
#include "common/tree_remove.h"
#include <stdatomic.h>
#include <sys/stat.h>

struct shared_file {
	uint64_t size;
	const char *sha256; /* if set, it decides instead of the CRC */
	uint32_t crc32;
	mode_t mode; /* with the layers' mtime; 0 leaves both open */

	_Atomic uint64_t stamp; /* of the inode when it was last intact; or 0 */
	_Atomic ino_t inode;
	_Atomic dev_t device;
	atomic_bool copied; /* the output got a checked copy, which shares nothing */
};

/* For a file that was written or hashed just now. */
void shared_file_trust(struct shared_file *file, int dir_fd, const char *name);
/* STORE_DAMAGED if it is changed or gone. */
MUST_CHECK enum store_state shared_file_check(struct shared_file *file, int dir_fd, const char *name,
					      struct error *err);
/* Links, or copies where that is impossible. A link remains to be checked; for a copy, returns as a check does.
 * `folder_fd` is the folder of `to`, to save walking its path; or AT_FDCWD. */
MUST_CHECK enum store_state shared_file_place(struct shared_file *file, const char *from, int folder_fd, const char *to,
					      struct error *err);

struct shared_files {
	VEC_FIELDS(struct shared_file *);
};

/* For removing a tree that links to some of `files`, which it sorts and borrows. */
struct unlinker shared_files_unlinker(struct shared_files *files);
