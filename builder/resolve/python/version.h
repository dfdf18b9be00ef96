#pragma once
/* Versions of Python packages, and specifiers such as ">=1.0,!=1.5.*" (PEP 440). */
#include "common/error.h"
#include "common/strlist.h"

enum pre_release { PRE_ALPHA, PRE_BETA, PRE_CANDIDATE, PRE_NONE };

struct version {
	const char *text; /* as written */
	uint64_t epoch;
	VEC(uint64_t) release;
	enum pre_release pre;
	bool has_post, has_dev;
	uint64_t pre_number, post_number, dev_number;
	const char *local; /* in lower case with dots, or NULL */
};

bool version_parse(struct version *out, struct arena *arena, struct span text);
int version_compare(const struct version *a, const struct version *b);
/* Without the local parts: 2.0+cu128 equals 2.0. */
int version_compare_public(const struct version *a, const struct version *b);
bool version_is_prerelease(const struct version *version);
/* The text before any "+". */
const char *version_public_text(struct arena *arena, const char *text);

enum comparison {
	COMPARE_IDENTICAL,
	COMPARE_EQUAL,
	COMPARE_UNEQUAL,
	COMPARE_COMPATIBLE,
	COMPARE_AT_MOST,
	COMPARE_AT_LEAST,
	COMPARE_BELOW,
	COMPARE_ABOVE,
};

struct clause {
	enum comparison comparison;
	struct version version; /* only its text for COMPARE_IDENTICAL */
	bool wildcard;
};

/* A zeroed one accepts everything. */
struct specifier {
	const char *text; /* without spaces */
	VEC(struct clause) clauses;
};

/* Also takes the slips that published metadata has, such as ">=3.6.*". Failures are ERR_INPUT. */
MUST_CHECK int specifier_parse(struct specifier *out, struct arena *arena, struct span text, struct error *err);
/* Pre-releases count like any other version: whether to offer them is the caller's decision. */
bool specifier_accepts(const struct specifier *specifier, const struct version *version);
/* False if either text is malformed. */
bool specifier_text_accepts(const char *specifier, const char *version);
bool specifier_names_prerelease(const struct specifier *specifier);
/* The version of an "==" or "===" clause without a wildcard, or NULL. */
const struct version *specifier_pin(const struct specifier *specifier);
