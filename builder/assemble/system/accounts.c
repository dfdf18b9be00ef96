/* /etc/passwd and /etc/group, with the manifest's user in them. */
#include "builder/assemble/steps.h"
#include "builder/assemble/system/system.h"
#include "common/path.h"
#include <ctype.h>
#include <inttypes.h>

#define DEFAULT_NAME "user"

enum { FIRST_USER_ID = 1000, APT_ID = 42, NOBODY_ID = 65534 };

/* One line of either file. Both begin name:password:id, and passwd goes on with the user's group. */
struct account {
	const char *name;
	uint64_t id, group;
};

struct account_file {
	const char *path;
	VEC(struct account) accounts;
	struct strlist lines;
	bool changed;
};

static void add_line(struct arena *arena, struct account_file *file, struct span line)
{
	strlist_add(arena, &file->lines, arena_span(arena, line));
	struct span name, password, id, group;
	struct account account = { 0 };
	if (!span_next(&line, ':', &name) || !span_next(&line, ':', &password) || !span_next(&line, ':', &id) ||
	    !span_to_u64(id, &account.id))
		return;
	account.name = arena_span(arena, name);
	if (span_next(&line, ':', &group))
		span_to_u64(group, &account.group);
	vec_push(arena, &file->accounts, account);
}

static void add_account(struct arena *arena, struct account_file *file, const char *line)
{
	add_line(arena, file, span_of(line));
	file->changed = true;
}

/* The image's own file, else base-passwd's original, else root alone. */
static int load(struct account_file *file, struct assembly *assembly, const char *root_line, struct error *err)
{
	struct span text, line;
	if (system_read_optional(&text, assembly, file->path, err) < 0)
		return -1;
	file->changed = !text.len;
	const char *original = arena_printf(assembly->arena, "/usr/share/base-passwd/%s.master", path_base(file->path));
	if (!text.len && system_read_optional(&text, assembly, original, err) < 0)
		return -1;
	if (!text.len)
		text = span_of(root_line);
	while (span_next_line(&text, &line))
		add_line(assembly->arena, file, line);
	return 0;
}

static void save(const struct account_file *file, struct assembly *assembly)
{
	const char *text = arena_printf(assembly->arena, "%s\n", strlist_join(assembly->arena, &file->lines, "\n"));
	if (file->changed)
		assembly_add_file(assembly, file->path, 0644, span_of(text));
}

static const struct account *find_id(const struct account_file *file, uint64_t id)
{
	vec_each (account, &file->accounts)
		if (account->id == id)
			return account;
	return NULL;
}

/* By number or by name. */
static const struct account *find(const struct account_file *file, struct span wanted)
{
	uint64_t id;
	if (span_to_u64(wanted, &id))
		return find_id(file, id);
	vec_each (account, &file->accounts)
		if (span_is(wanted, account->name))
			return account;
	return NULL;
}

/* Completes a number with a name, or a name with a number, so that both are still free. */
static struct account invent(struct arena *arena, const struct account_file *file, struct span given, const char *name)
{
	struct account account = { .name = name };
	if (!span_to_u64(given, &account.id)) {
		account.name = arena_span(arena, given);
		for (account.id = FIRST_USER_ID; find_id(file, account.id);)
			account.id++;
	} else if (find(file, span_of(name))) {
		account.name = arena_printf(arena, "%s%" PRIu64, name, account.id);
	}
	return account;
}

static uint64_t ensure_group(struct arena *arena, struct account_file *groups, struct span given, const char *name)
{
	const struct account *known = find(groups, given);
	if (known)
		return known->id;
	struct account group = invent(arena, groups, given, name);
	add_account(arena, groups, arena_printf(arena, "%s:*:%" PRIu64 ":", group.name, group.id));
	return group.id;
}

static const char *add_user(struct assembly *assembly, struct account_file *users, struct account_file *groups,
			    struct span given, struct span group)
{
	struct arena *arena = assembly->arena;
	struct account user = invent(arena, users, given, DEFAULT_NAME);
	if (!group.len)
		group = span_of(arena_printf(arena, "%" PRIu64, user.id));
	user.group = ensure_group(arena, groups, group, user.name);
	const char *home = path_join(arena, "/home", user.name);
	const char *shell = system_has(assembly, "/bin/bash", ENTRY_FILE) ? "/bin/bash" : "/bin/sh";
	add_account(arena, users,
		    arena_printf(arena, "%s:*:%" PRIu64 ":%" PRIu64 "::%s:%s", user.name, user.id, user.group, home,
				 shell));
	assembly_add_dir(assembly, home, 0755, user.id, user.group);
	return user.name;
}

static bool is_valid(struct span part)
{
	uint64_t id;
	if (span_to_u64(part, &id))
		return id < UINT32_MAX;
	for (size_t i = 0; i < part.len; i++)
		if (!isalnum((unsigned char)part.data[i]) && part.data[i] != '_' && (!i || !strchr(".-", part.data[i])))
			return false;
	return true;
}

/* `user` is USER or USER:GROUP, each a name or a number. */
static int ensure_user(const char **name, struct assembly *assembly, struct account_file *users,
		       struct account_file *groups, struct error *err)
{
	struct span user, group;
	span_cut(span_of(str_is(assembly->config.user, "") ? "0" : assembly->config.user ?: "0"), ":", &user, &group);
	if (!user.len || !is_valid(user) || !is_valid(group))
		return error_set(err, ERR_INPUT, "the user '%s' is not USER or USER:GROUP, each a name or a number",
				 assembly->config.user);
	const struct account *known = find(users, user);
	*name = known ? known->name : add_user(assembly, users, groups, user, group);
	if (group.len)
		ensure_group(assembly->arena, groups, group, *name);
	return 0;
}

int finish_accounts(struct assembly *assembly, struct error *err)
{
	struct account_file users = { .path = "/etc/passwd" }, groups = { .path = "/etc/group" };
	if (load(&users, assembly, "root:*:0:0:root:/root:/bin/sh", err) < 0 ||
	    load(&groups, assembly, "root:*:0:", err) < 0)
		return -1;
	if (system_has(assembly, "/usr/bin/apt-get", ENTRY_FILE) && !find(&users, span_of("_apt")) &&
	    !find_id(&users, APT_ID))
		add_account(assembly->arena, &users,
			    arena_printf(assembly->arena, "_apt:*:%d:%d::/nonexistent:/usr/sbin/nologin", APT_ID,
					 NOBODY_ID));

	const char *name;
	if (ensure_user(&name, assembly, &users, &groups, err) < 0)
		return -1;
	/* An image is often run under another UID that has no name, and torch's inductor then needs USER. */
	if (!pairs_get(&assembly->builder->manifest->image.env, "USER"))
		pairs_set(assembly->arena, &assembly->config.env, "USER", name);
	save(&users, assembly);
	save(&groups, assembly);
	return 0;
}
