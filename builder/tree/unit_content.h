#pragma once
/* The inside of a unit, for the assembler itself. A unit is a folder of files named by number, so no path from a
 * package ever reaches the store's filesystem, and a list of entries that says where each belongs. */
#include "builder/lock/lock.h"
#include "builder/tree/shared_file.h"
#include "builder/tree/unit.h"
#include "common/map.h"
#include "common/zip.h"
#include <limits.h>

enum { UNIT_MAX_ENTRIES = ZIP_MAX_MEMBERS, UNIT_MAX_GIB = 64, UNIT_MAX_PATH = 2048, UNIT_MAX_DEPTH = 128 };

struct gpus;

struct unit_entry {
	struct archive_item item; /* with an absolute path; a hard link is an ENTRY_FILE with its target's `number` */
	uint32_t number;
	uint32_t crc32;
	bool hard_linked;
	struct zip_stream stream; /* where the package's own file holds the content deflated; else zero */
};

struct unit {
	struct arena *arena;
	const char *dir;		      /* NULL: an archive's items are only listed, with their CRCs */
	const char *key;		      /* names the content */
	const char *name;		      /* for people */
	const struct locked_package *package; /* NULL for what is no package */
	VEC(struct unit_entry) entries;
	struct map notes;
	uint64_t size; /* of all files */

	struct shared_file *files;	       /* by number */
	const char **downloads;		       /* by number: the hash of a file that is a download; may be NULL */
	const struct early_layer *early_layer; /* see layer_write_early */

	/* Only while unpacking. */
	int threads;
	const struct gpus *slim_for; /* or NULL */
	struct map indexes;	     /* path -> size_t *, for hard links */
};

void unit_reserve(struct unit *unit, size_t entries);
/* Checks the path and the limits, counting `item->size`. The result moves when more entries are added. */
MUST_CHECK int unit_add_entry(struct unit_entry **out, struct unit *unit, const char *path,
			      const struct archive_item *item, struct error *err);

struct host_path {
	char text[PATH_MAX];
};

struct host_path unit_file_path(const struct unit *unit, const struct unit_entry *entry);
/* The mode on this host: no setuid or setgid, and its owner can read it. */
mode_t unit_host_mode(const struct archive_item *item);

/* Writes one entry's content. Several threads may each write their own, as long as no entry is added. */
struct unit_writer {
	struct unit_entry *entry;
	struct host_path path;
	int fd;
	uint64_t size;
	uint32_t crc32;
	bool crc32_is_given; /* by a caller who holds the content to it */
};

#define UNIT_WRITER_INIT ((struct unit_writer){ .fd = -1 })

MUST_CHECK int unit_writer_open(struct unit_writer *writer, const struct unit *unit, struct unit_entry *entry,
				struct error *err);
MUST_CHECK int unit_writer_add(void *writer, const void *data, size_t len, struct error *err);
MUST_CHECK int unit_writer_commit(struct unit_writer *writer, struct error *err);
void unit_writer_cleanup(struct unit_writer *writer);

/* Adds a regular file of this host. */
MUST_CHECK int unit_add_host_file(struct unit *unit, const char *path, mode_t mode, const char *from,
				  struct error *err);
