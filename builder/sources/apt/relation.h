#pragma once
/* The values of Depends, Provides, Conflicts and the like: "a (>= 1) | b, c". */
#include "common/error.h"
#include "common/vec.h"

enum relation_order { RELATION_EARLIER = 1, RELATION_EQUAL = 2, RELATION_LATER = 4 };

struct deb_relation {
	const char *name;
	const char *version; /* NULL: any */
	unsigned accepted;   /* the enum relation_order values that satisfy it */
};

/* Satisfied by any one of its relations. */
struct deb_clause {
	VEC_FIELDS(struct deb_relation);
	const char *text;
};

struct deb_clauses {
	VEC_FIELDS(struct deb_clause);
};

/* Appends to `out`. Also takes apt's "name=version". A name for another architecture than `arch` keeps its
 * ":qualifier", and so matches nothing. */
MUST_CHECK int deb_clauses_parse(struct deb_clauses *out, struct arena *arena, struct span text, const char *arch,
				 struct error *err);
/* `version` is NULL for a Provides without one, which satisfies only a relation without one. */
bool deb_relation_accepts(const struct deb_relation *relation, const char *version);
bool deb_name_valid(struct span name);
