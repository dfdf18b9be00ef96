/* Each folder is one job. Its entries are reached through its descriptor, so the kernel walks each path once, and no
 * two threads fight over its lock. */
#include "builder/assemble/rootfs.h"
#include "builder/assemble/rootfs_links.h"
#include "common/file.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/path.h"
#include "images/layer.h"
#include <fcntl.h>

static const struct timespec layer_times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = LAYER_MTIME } };

struct rootfs {
	const char *dir;
	int fd;
	const struct assembly *assembly;
	struct strlist left_empty;
	struct nodes level; /* the folders at one depth */
};

static const struct node *first_written(const struct rootfs *rootfs, const struct node *folder)
{
	vec_each (empty, &rootfs->left_empty) {
		if (path_is_under(folder->facts.path, *empty))
			return NULL;
	}
	return folder->first_child;
}

static const char *relative_path(const struct node *node)
{
	return node->parent ? node->facts.path + 1 : ".";
}

static int fail(const struct rootfs *rootfs, const struct node *node, struct error *err)
{
	return error_sys(err, ERR_DISK, "cannot create '%s%s'", rootfs->dir, node->facts.path);
}

int assembly_require_intact(const struct assembly *assembly, int state, const char *path, struct error *err)
{
	if (state != STORE_DAMAGED)
		return state;
	*assembly->edited = true;
	return error_set(err, ERR_INTEGRITY, "'%s' was changed during the build", path);
}

static int make_entry(const struct rootfs *rootfs, int folder_fd, const struct node *node, struct error *err)
{
	const char *name = path_base(node->facts.path);
	if (node->facts.type == ENTRY_DIR)
		return mkdirat(folder_fd, name, S_IRWXU) < 0 ? fail(rootfs, node, err) : 0;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = path_join(&scratch, rootfs->dir, node->facts.path);
	if (node_file(node)) {
		int state = shared_file_place(node_file(node), unit_file_path(node->unit, node->entry).text, folder_fd,
					      path, err);
		return assembly_require_intact(rootfs->assembly, state, node->facts.path, err);
	}
	if (node->facts.type == ENTRY_SYMLINK) {
		if (symlinkat(node->facts.link, folder_fd, name) < 0)
			return fail(rootfs, node, err);
	} else if (file_write(path, (struct span){ node->content, node->facts.size }, node_host_mode(node), err) < 0) {
		return -1;
	}
	return utimensat(folder_fd, name, layer_times, AT_SYMLINK_NOFOLLOW) < 0 ? fail(rootfs, node, err) : 0;
}

static int fill_folder(void *context, size_t index, struct error *err)
{
	const struct rootfs *rootfs = context;
	const struct node *folder = rootfs->level.items[index];
	AUTO(fd) int fd = openat(rootfs->fd, relative_path(folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return fail(rootfs, folder, err);
	for (const struct node *child = first_written(rootfs, folder); child; child = child->next_sibling) {
		if (!child->removed && make_entry(rootfs, fd, child, err) < 0)
			return -1;
	}
	/* Last, since filling a folder changes its time and needs it writable. Filling those inside it does neither. */
	return fchmod(fd, node_host_mode(folder)) < 0 || futimens(fd, layer_times) < 0 ? fail(rootfs, folder, err) : 0;
}

static struct nodes next_level(struct arena *arena, const struct rootfs *rootfs)
{
	struct nodes deeper = { 0 };
	vec_each (folder, &rootfs->level) {
		for (const struct node *child = first_written(rootfs, *folder); child; child = child->next_sibling) {
			if (child->facts.type == ENTRY_DIR && !child->removed)
				vec_push(arena, &deeper, (struct node *)child);
		}
	}
	return deeper;
}

int rootfs_write(const char *dir, const struct assembly *assembly, struct error *err)
{
	return rootfs_write_without(dir, assembly, &(struct strlist){ 0 }, err);
}

int rootfs_write_without(const char *dir, const struct assembly *assembly, const struct strlist *left_empty,
			 struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	if (dir_make(dir, err) < 0)
		return -1;
	AUTO(fd) int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, ERR_DISK, "cannot open '%s'", dir);
	struct rootfs rootfs = { dir, fd, assembly, *left_empty };
	vec_push(&scratch, &rootfs.level, &assembly->tree->root);
	for (; rootfs.level.len; rootfs.level = next_level(&scratch, &rootfs)) {
		if (parallel_for(rootfs.level.len, assembly->builder->jobs, fill_folder, &rootfs, err) < 0)
			return -1;
	}
	return 0;
}

void rootfs_discard(const char *dir, const struct merged_tree *tree)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct shared_files linked = { 0 };
	struct error left = ERROR_INIT;
	struct rootfs_links links = rootfs_links_of(&scratch, tree);
	rootfs_links_list(&linked, &scratch, &links);
	struct unlinker unlinker = shared_files_unlinker(&linked);
	if (tree_remove_with(dir, &unlinker, &left) < 0)
		log_debug("%s", left.message);
}
