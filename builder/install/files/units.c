#include "builder/install/files/units.h"
#include "builder/sources/sources.h"
#include "builder/tree/tree.h"
#include "builder/tree/unit_cache.h"
#include "common/path.h"

enum { LARGE_FILE_SIZE = 16 << 20, MEDIUM_FILE_SIZE = 1 << 20, LARGE_GROUPS = 12 };
enum { GROUP_SMALL, GROUP_MEDIUM, FIRST_LARGE_GROUP, GROUP_COUNT = FIRST_LARGE_GROUP + LARGE_GROUPS };

struct file_group {
	const struct assembly *assembly;
	const struct local_files *files;
};

static int copy_file(struct unit *unit, const struct assembly *assembly, const struct local_file *file,
		     struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct blob source = { file->from };
	struct digest copied;
	if (file->download &&
	    source_fetch(&source, &scratch, assembly->builder, assembly->lock, file->download, err) < 0)
		return -1;
	if (unit_add_host_file(unit, file->item.path, file->item.mode, source.path, err) < 0 ||
	    digest_of_file(&copied, unit_file_path(unit, &unit->entries.items[unit->entries.len - 1]).text, err) < 0)
		return -1;
	if (!str_is(copied.hex, file->hash.hex))
		return error_set(err, ERR_INPUT, "'%s' changed during the build", source.path);
	return 0;
}

static int fill(struct unit *unit, void *context, struct error *err)
{
	const struct file_group *group = context;
	vec_each (file, group->files) {
		struct unit_entry *entry;
		if ((file->item.type == ENTRY_FILE
			     ? copy_file(unit, group->assembly, file, err)
			     : unit_add_entry(&entry, unit, file->item.path, &file->item, err)) < 0)
			return -1;
	}
	return 0;
}

/* Smaller ones stay whole in the store, since their unit is filled again whenever a neighbour is edited. */
static void note_large_downloads(struct unit *unit, const struct local_files *files)
{
	unit->downloads = arena_array(unit->arena, const char *, files->len);
	vec_each (file, files)
		if (file->download && file->item.size >= LARGE_FILE_SIZE)
			unit->downloads[file - files->items] = file->download->sha256;
}

static int merge_group(struct assembly *assembly, struct local_files *files, const char *name, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct unit_recipe recipe = { .name = name, .fill = fill, .context = &(struct file_group){ assembly, files } };
	vec_each (file, files) {
		strlist_add(&scratch, &recipe.identity, file->item.path);
		strlist_add(&scratch, &recipe.identity, file->item.link);
		strlist_add(&scratch, &recipe.identity,
			    arena_printf(&scratch, "%o %s", file->item.mode, file->hash.hex));
	}
	struct unit *unit = arena_new(assembly->arena, struct unit);
	struct part *part;
	if (unit_obtain(unit, assembly->arena, assembly->builder, &recipe, err) < 0)
		return -1;
	note_large_downloads(unit, files);
	return tree_merge(&part, assembly->tree, unit, err);
}

static void split(struct local_files groups[GROUP_COUNT], struct arena *arena, const struct local_files *files)
{
	struct map last = { 0 };
	size_t large_count = 0, large_seen = 0;
	uint64_t medium_size = 0;
	vec_each (file, files) {
		map_put(arena, &last, file->item.path, file);
		if (file->item.size >= LARGE_FILE_SIZE)
			large_count++;
		else if (file->item.size >= MEDIUM_FILE_SIZE)
			medium_size += file->item.size;
	}
	vec_each (file, files) {
		const char *path = file->item.path;
		size_t group = GROUP_SMALL;
		if (file->item.type == ENTRY_FILE && map_get(&last, path) != file)
			continue;
		/* Where they must share, their names decide, so that one more file moves no other. */
		if (file->item.size >= LARGE_FILE_SIZE)
			group = FIRST_LARGE_GROUP +
				(large_count <= LARGE_GROUPS ? large_seen++ : hash_bytes(span_of(path)) % LARGE_GROUPS);
		else if (file->item.size >= MEDIUM_FILE_SIZE && medium_size >= LARGE_FILE_SIZE)
			group = GROUP_MEDIUM;
		vec_push(arena, &groups[group], *file);
	}
}

int local_files_merge(struct assembly *assembly, const struct local_files *files, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct local_files groups[GROUP_COUNT] = { 0 };
	split(groups, &scratch, files);
	/* The small ones come first, since they hold the folders and symlinks. */
	for (struct local_files *group = groups; group < groups + GROUP_COUNT; group++) {
		const char *name = group == groups   ? "the manifest's files"
				   : group->len == 1 ? group->items[0].item.path
						     : "the manifest's large files";
		if (group->len && merge_group(assembly, group, name, err) < 0)
			return -1;
	}
	return 0;
}
