#include "images/runner/account.h"
#include "common/file.h"
#include "common/passwd.h"
#include "common/path.h"

static struct span read_table(struct arena *arena, const char *rootfs, const char *path)
{
	return span_of(file_read_optional(arena, path_on_host(arena, rootfs, path)));
}

int account_find(struct account *out, struct arena *arena, const char *rootfs, const char *user, struct error *err)
{
	struct span name, group;
	struct passwd_entry entry;
	span_cut(span_of(user && *user ? user : "0"), ":", &name, &group);
	*out = (struct account){ 0 };
	if (passwd_find(&entry, read_table(arena, rootfs, "/etc/passwd"), name))
		*out = (struct account){ entry.id, entry.group, arena_span(arena, entry.name),
					 arena_span(arena, entry.home) };
	else if (!passwd_parse_id(&out->uid, name) && !span_is(name, "root"))
		return error_set(err, ERR_INPUT, "the image has no user '" SPAN_FORMAT "'", SPAN_ARGS(name));
	if (!group.len || passwd_parse_id(&out->gid, group))
		return 0;
	if (!passwd_find(&entry, read_table(arena, rootfs, "/etc/group"), group))
		return error_set(err, ERR_INPUT, "the image has no group '" SPAN_FORMAT "'", SPAN_ARGS(group));
	out->gid = entry.id;
	return 0;
}
