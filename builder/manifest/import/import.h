#pragma once
/* Reads other tools' lists of Python packages into a manifest. Local paths become relative to manifest->dir. */
#include "builder/manifest/manifest.h"

/* By its name, a pyproject.toml, pylock.toml or uv.lock; else a requirements file. `path` is absolute. */
MUST_CHECK int import_file(struct manifest *manifest, struct arena *arena, const char *path, struct error *err);
MUST_CHECK int import_requirements(struct manifest *manifest, struct arena *arena, const char *path, struct error *err);

/* Checks one requirement, path or URL that was written in `from_dir`, and gives it as seen from `to_dir`.
 * `name`, if not NULL, receives the project's normalised name, or NULL where the entry does not tell it. */
MUST_CHECK int import_entry(const char **out, const char **name, struct arena *arena, const char *text,
			    const char *from_dir, const char *to_dir, struct error *err);
/* Allows one more hash, written with or without "sha256:", for a project. */
MUST_CHECK int import_hash(struct pairs *hashes, struct arena *arena, const char *name, const char *hash,
			   struct error *err);
/* Adds an index that a file names. A PyTorch build's index also tells the CUDA version, unless that is chosen. */
void import_index(struct manifest *manifest, struct arena *arena, struct location index, bool extra);
