#include "common/passwd.h"

enum { FIELD_NAME, FIELD_ID = 2, FIELD_GROUP, FIELD_HOME = 5, FIELD_COUNT };

bool passwd_parse_id(uint32_t *out, struct span text)
{
	uint64_t id;
	if (!span_to_u64(text, &id) || id >= UINT32_MAX)
		return false;
	*out = (uint32_t)id;
	return true;
}

static bool parse_line(struct passwd_entry *out, struct span line)
{
	struct span fields[FIELD_COUNT];
	for (int i = 0; i < FIELD_COUNT; i++)
		span_cut(line, ":", &fields[i], &line);
	*out = (struct passwd_entry){ .name = fields[FIELD_NAME], .home = fields[FIELD_HOME] };
	passwd_parse_id(&out->group, fields[FIELD_GROUP]);
	return passwd_parse_id(&out->id, fields[FIELD_ID]);
}

/* By `name`, or by `id` where that is NULL. */
static bool find(struct passwd_entry *out, struct span table, const struct span *name, uint32_t id)
{
	struct passwd_entry entry;
	for (struct span line; span_next_line(&table, &line);) {
		if (!parse_line(&entry, line) || (name ? !span_equal(entry.name, *name) : entry.id != id))
			continue;
		if (out)
			*out = entry;
		return true;
	}
	return false;
}

bool passwd_find_id(struct passwd_entry *out, struct span table, uint32_t id)
{
	return find(out, table, NULL, id);
}

bool passwd_find(struct passwd_entry *out, struct span table, struct span wanted)
{
	uint32_t id = 0;
	bool is_number = passwd_parse_id(&id, wanted);
	return find(out, table, is_number ? NULL : &wanted, id);
}
