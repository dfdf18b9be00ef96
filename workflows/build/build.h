#pragma once
/* The main job: manifest to verified output folder. */
#include "builder/resolve/resolve.h"
#include "workflows/build/output.h"
#include "workflows/check/check.h"

struct lock_policy {
	const char *path; /* NULL: beside the manifest */
	bool frozen;	  /* it must exist and be up to date */
	bool upgrade;	  /* resolve from scratch */
	bool read_only;
	struct strlist upgrade_packages;
	int64_t as_of;
};

const char *build_default_lock(struct arena *arena, const struct manifest *manifest);
/* The stored lock if it is up to date, else a new one, which is saved. */
MUST_CHECK int build_obtain_lock(struct lock *out, struct arena *arena, const struct builder *builder,
				 const struct lock_policy *policy, struct error *err);

/* Says which choices the resolver made for the user. */
void build_log_notes(const struct lock *lock);

/* Keeps the lock's files in the cache, though a warm build reads none of them. */
void build_use_downloads(const struct store *store, const struct lock *lock);

struct build_options {
	const char *output; /* appears whole or not at all; replaces only an empty folder or an earlier build */
	bool no_verify;
	struct check_options check;
	struct gpus check_for;	  /* if any, in place of the manifest's */
	const char *unsaved_lock; /* where the caller saves the lock afterwards, or NULL */
	bool rerun_steps;
	bool is_try;		  /* one of many in a command: the cache's bound is applied before it */
	const char *step_results; /* see struct assemble_options */
};

/* A failed verification is not an error here: it is in the report, and the output is kept. */
MUST_CHECK int build_from_lock(struct report *out, struct arena *arena, const struct settings *settings,
			       const struct builder *builder, const struct lock *lock,
			       const struct build_options *options, struct error *err);
