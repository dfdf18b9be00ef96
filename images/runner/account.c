#include "images/runner/account.h"
#include "common/file.h"
#include "common/path.h"

/* Of passwd(5); group(5) has its name and number in the same places. */
enum { FIELD_NAME, FIELD_ID = 2, FIELD_GROUP, FIELD_HOME = 5, FIELD_COUNT };

static bool find_row(struct span fields[FIELD_COUNT], const char *table, struct span wanted)
{
	struct span rest = span_of(table), line;
	while (span_next_line(&rest, &line)) {
		for (int i = 0; i < FIELD_COUNT; i++)
			span_cut(line, ":", &fields[i], &line);
		if (span_equal(fields[FIELD_NAME], wanted) || span_equal(fields[FIELD_ID], wanted))
			return true;
	}
	return false;
}

static bool parse_id(uint32_t *out, struct span text)
{
	uint64_t id;
	if (!span_to_u64(text, &id) || id >= UINT32_MAX)
		return false;
	*out = (uint32_t)id;
	return true;
}

int account_find(struct account *out, struct arena *arena, const char *rootfs, const char *user, struct error *err)
{
	struct span name, group, fields[FIELD_COUNT];
	span_cut(span_of(user && *user ? user : "0"), ":", &name, &group);
	*out = (struct account){ 0 };
	const char *users = file_read_optional(arena, path_on_host(arena, rootfs, "/etc/passwd"));
	if (find_row(fields, users, name) && parse_id(&out->uid, fields[FIELD_ID]) &&
	    parse_id(&out->gid, fields[FIELD_GROUP])) {
		out->name = arena_span(arena, fields[FIELD_NAME]);
		out->home = arena_span(arena, fields[FIELD_HOME]);
	} else if (!parse_id(&out->uid, name) && !span_is(name, "root")) {
		return error_set(err, ERR_INPUT, "the image has no user '" SPAN_FORMAT "'", SPAN_ARGS(name));
	}
	if (!group.len || parse_id(&out->gid, group))
		return 0;
	const char *groups = file_read_optional(arena, path_on_host(arena, rootfs, "/etc/group"));
	if (!find_row(fields, groups, group) || !parse_id(&out->gid, fields[FIELD_ID]))
		return error_set(err, ERR_INPUT, "the image has no group '" SPAN_FORMAT "'", SPAN_ARGS(group));
	return 0;
}
