#pragma once
/* What existing builds need of the store, like Nix's roots. Each build and each `fetch` leaves a record in `builds/`
 * of all that it used. Nobody reports a deleted build, so a record is judged when room is needed. */
#include "builder/store/upkeep.h"
#include "common/map.h"

/* Call it before the build `staged` moves to `path`, so that no kill leaves a build without a record. A record that
 * cannot be written is only a warning, here and below. */
void needs_record_build(const struct store *store, const char *path, const char *staged, const char *image);
/* For a build that may be a copy, or may have been moved: it needs what others of its image do. */
void needs_adopt_build(const struct store *store, const char *path, const char *image);
/* `lock` is the lock's file. NULL is for a folder that is carried elsewhere, which keeps its files for good. */
void needs_record_fetch(const struct store *store, const char *lock);
/* The index pages that a manifest was just resolved from count as used by its later builds. */
void needs_remember_resolution(const struct store *store, const char *manifest);
void needs_use_resolution(const struct store *store, const char *manifest);
/* For store_open: notes that the store has content from a version that wrote no records. */
void needs_note_earlier_version(const char *dir);

/* Something that keeps entries. */
struct keeper {
	const char *state; /* present, moved, unreachable, fetched or unrecorded */
	const char *path;  /* or NULL */
	const char *record;
};

struct needs {
	struct map names;
	int64_t unrecorded_until; /* in nanoseconds: any download or result from before may be needed */
	VEC(struct keeper) keepers;
	struct map seen; /* a record's name -> its version when it was read */
};

/* Judges all records. With a `probe` from in_use_open it also removes those of builds that are gone; NULL changes
 * nothing. */
struct needs needs_read(struct arena *arena, const char *dir, const struct store_entries *entries,
			struct store_uses *probe);
/* Call it after removing needed entries. A moved build was known by its links to them, and is out of reach now. */
void needs_lose_track(const struct needs *needs, const char *dir);
/* Whether there are so many records that they are worth judging though no room is needed. */
bool needs_have_piled_up(const char *dir);
/* Adds the records that were written since. */
void needs_refresh(struct needs *needs, struct arena *arena, const char *dir);
bool needs_entry(const struct needs *needs, const struct store_entry *entry);
/* Adds the names of the blobs that a fact's file mentions. */
void needs_follow_fact(struct map *names, struct arena *arena, const char *path);
