#pragma once
/* Puts into words why symbols are undefined, and what to change. */
#include "verify/diagnosis/cause.h"
#include "verify/diagnosis/suspect.h"

/* One for each problem of a cause, in the same order. */
struct suspects {
	VEC_FIELDS(struct suspect);
};

/* `cause->detail` is its struct suspects. The first names the library; later ones may be SUSPECT_NONE. */
struct finding undefined_finding(struct model *model, const struct cause *cause);
/* "`unsigned int` where `int` is wanted", or both parameter lists where they differ in length. */
const char *undefined_parameter_change(struct arena *arena, const char *present, const char *wanted);
