#pragma once
/* The RECORD file of a wheel or an installed package: a CSV row of path, hash and size for each file. */
#include "common/buf.h"
#include "common/digest.h"
#include "common/map.h"

struct record_claim {
	const char *hash; /* as record_spell_hash gives it */
	uint64_t size;
};

/* path -> struct record_claim. Rows without a SHA-256 and a size are left out. */
struct map record_read_claims(struct arena *arena, struct span record);
/* "sha256=" and the digest in URL-safe base64. */
const char *record_spell_hash(struct arena *arena, const struct digest *digest);
/* `claim` is NULL for the RECORD's own row. */
void record_add_row(struct buf *record, const char *path, const struct record_claim *claim);
