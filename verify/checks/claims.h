#pragma once
/* What installed packages say of their own files. Each RECORD is read when it is first asked about. */
#include "common/record.h"
#include "verify/environment.h"

struct claims {
	struct arena *arena;
	const struct environment *environment;
	struct map records; /* dist-info -> what record_read_claims gives */
};

/* NULL if there is no package, or it gives no hash for this path. */
const struct record_claim *claim_of(struct claims *claims, const struct distribution *package, const char *path);
