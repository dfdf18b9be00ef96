#include "verify/checks/claims.h"
#include "common/path.h"

const struct record_claim *claim_of(struct claims *claims, const struct distribution *package, const char *path)
{
	struct arena *arena = claims->arena;
	if (!package || !package->dist_info)
		return NULL;
	struct map *record = map_get(&claims->records, package->dist_info);
	if (!record) {
		const char *text =
			environment_read(claims->environment, arena, path_join(arena, package->dist_info, "RECORD"));
		record = arena_new(arena, struct map);
		*record = record_read_claims(arena, span_of(text));
		map_put(arena, &claims->records, package->dist_info, record);
	}
	return map_get(record, path_relative(arena, package->site, path));
}
