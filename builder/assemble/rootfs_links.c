#include "builder/assemble/rootfs_links.h"
#include "builder/assemble/rootfs.h"
#include "common/parallel.h"
#include "common/path.h"
#include <fcntl.h>

struct linked_file {
	const struct unit_entry *entry;
	struct shared_file *file;
};

struct linked_folder {
	const char *path;
	VEC(struct linked_file) files;
};

static void add_folder(struct rootfs_links *links, struct arena *arena, const struct node *dir)
{
	struct linked_folder folder = { dir->facts.path };
	size_t count = 0;
	for (const struct node *child = dir->first_child; child; child = child->next_sibling)
		count += node_file(child) != NULL;
	vec_reserve(arena, &folder.files, count);
	for (const struct node *child = dir->first_child; child; child = child->next_sibling) {
		if (!child->removed && node_file(child))
			vec_push(arena, &folder.files, (struct linked_file){ child->entry, node_file(child) });
		else if (!child->removed && child->first_child)
			add_folder(links, arena, child);
	}
	if (folder.files.len)
		vec_push(arena, links, folder);
}

struct rootfs_links rootfs_links_of(struct arena *arena, const struct merged_tree *tree)
{
	struct rootfs_links links = { 0 };
	add_folder(&links, arena, &tree->root);
	return links;
}

struct links_check {
	const struct rootfs_links *links;
	int root_fd;
	const struct assembly *assembly;
};

static int check_folder(void *context, size_t index, struct error *err)
{
	const struct links_check *check = context;
	const struct linked_folder *folder = &check->links->items[index];
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(fd)
	int fd = openat(check->root_fd, path_join(&scratch, ".", folder->path), O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
		return error_sys(err, ERR_DISK, "cannot read '%s'", folder->path);
	vec_each (linked, &folder->files) {
		/* Another name of a copied file may still be a link. */
		if (linked->file->copied && !linked->entry->hard_linked)
			continue;
		const char *name = path_base(linked->entry->item.path);
		enum store_state state = fd < 0 ? STORE_DAMAGED : shared_file_check(linked->file, fd, name, err);
		if (state == STORE_ERROR)
			return error_wrap(err, "in '%s'", folder->path);
		if (state == STORE_DAMAGED)
			return assembly_require_intact(check->assembly, state, path_join(&scratch, folder->path, name),
						       err);
	}
	return 0;
}

int rootfs_links_check(const struct rootfs_links *links, const char *dir, const struct assembly *assembly,
		       struct error *err)
{
	AUTO(fd) int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, ERR_DISK, "cannot open '%s'", dir);
	return parallel_for(links->len, assembly->builder->jobs, check_folder,
			    &(struct links_check){ links, fd, assembly }, err);
}

void rootfs_links_list(struct shared_files *files, struct arena *arena, const struct rootfs_links *links)
{
	size_t count = 0;
	vec_each (folder, links)
		count += folder->files.len;
	vec_reserve(arena, files, count);
	vec_each (folder, links)
		vec_each (linked, &folder->files)
			vec_push(arena, files, linked->file);
}
