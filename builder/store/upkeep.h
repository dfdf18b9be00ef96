#pragma once
/* Listing and checking the store's entries. */
#include "builder/store/store.h"
#include "common/vec.h"

#define STORE_LAYERS "derived/layers"
#define STORE_LAYER_FILE "layer.tar.gz"

/* A layer's file, which several entries may have a link to. */
struct store_layer {
	uint64_t size;
	int64_t other_links; /* from outside the store */
	bool counted;
};

/* What is kept or dropped as one. */
struct store_entry {
	const char *area; /* blobs, derived/units, facts, ... */
	const char *path;
	const char *name;	 /* as store_use knows it */
	uint64_t size, own_size; /* with its layer, if no earlier entry has that; and without */
	struct store_layer *layer;
	int64_t made, changed, last_used; /* in nanoseconds */
	bool linked;			  /* a build shares a file with it, so that dropping it frees little */
	bool measured;			  /* else its size was remembered, and `linked` is unknown */
	int rank;			  /* for pruning */
};

struct store_entries {
	VEC_FIELDS(struct store_entry);
};

/* NULL if the environment names none. */
const char *store_default_dir(struct arena *arena);
/* As store_open, but what killed runs left stays, to be counted. */
MUST_CHECK int store_open_without_cleanup(struct store *out, struct arena *arena, const char *dir, struct error *err);
/* Whether we make this name in "tmp": `--cache .` must not empty the user's own. */
bool store_is_staging_name(const char *name);
/* Replaces one of the store's own files with `head` and `body`, atomically but without syncing. */
MUST_CHECK int store_write(const struct store *store, const char *path, struct span head, struct span body,
			   struct error *err);
struct store_entries store_list(struct arena *arena, const struct store *store);
/* Without "tmp", and without walking the folders that `sizes` knows. That is text from store_sizes_text. */
struct store_entries store_list_quickly(struct arena *arena, const char *dir, struct span sizes);
const char *store_sizes_text(struct arena *arena, const struct store_entries *entries);
void store_entry_measure(struct store_entry *entry);
/* As store_use, and makes now its last use, without reading it. */
void store_use_download(const struct store *store, const char *sha256);
/* Counts each layer for the first entry that has it. */
void store_entries_count(struct store_entries *entries);
/* Changes whenever an entry other than a fact comes or goes. It costs a few system calls. */
const char *store_fingerprint(struct arena *arena, const char *dir);

static inline int64_t store_nanoseconds(int64_t seconds, int64_t nanoseconds)
{
	return seconds * INT64_C(1000000000) + nanoseconds;
}

/* The result of checking an entry. Only a wrong hash is damage; content that cannot be read is an error. */
enum store_state { STORE_ERROR = -1, STORE_INTACT, STORE_DAMAGED };

/* For a file that is named by its SHA-256. */
MUST_CHECK enum store_state store_check_blob(const char *path, struct error *err);
MUST_CHECK enum store_state store_check_fact(const char *path, struct error *err);
/* Removes a damaged entry atomically, with a warning. */
MUST_CHECK int store_drop(const struct store *store, const char *path, struct error *err);
