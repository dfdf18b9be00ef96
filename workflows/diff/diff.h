#pragma once
/* What differs between two locks, environments or bundles. */
#include "workflows/diff/snapshot.h"

struct change {
	const char *name;
	const char *from, *to; /* NULL where it is absent */
	const char *verb;      /* added, removed, upgraded, downgraded, rebuilt or changed */
	const struct locked_package *old_package, *new_package; /* for packages alone */
};

static inline const struct locked_package *change_package(const struct change *change)
{
	return change->new_package ? change->new_package : change->old_package;
}

/* Sorted by name. */
struct changes {
	VEC_FIELDS(struct change);
};

struct diff {
	struct changes stack; /* base, Python, CUDA, NCCL, the target GPUs */
	struct changes packages, libraries, coverage;
	struct findings gained, lost, kept;
	struct strlist not_compared; /* the parts that a side does not know */
};

/* For two locks alone: diff_compare(arena, &(struct snapshot){ &old }, &(struct snapshot){ &new }). */
struct diff diff_compare(struct arena *arena, const struct snapshot *before, const struct snapshot *after);
bool diff_is_empty(const struct diff *diff);

json_t *changes_to_json(const struct changes *changes);
json_t *diff_to_json(const struct diff *diff);
/* The first may hold control characters: print it through print_text. */
void diff_write_text(struct buf *out, const struct diff *diff);
void diff_write_markdown(struct buf *out, const struct diff *diff);
/* "numpy 1.26.4 -> 2.0.0", "numpy 2.0.0 added" */
const char *change_describe(struct arena *arena, const struct change *change);
/* "error undefined-symbol in ours: ..." */
const char *finding_describe(struct arena *arena, const struct finding *finding);
