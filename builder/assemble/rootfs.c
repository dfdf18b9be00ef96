#include "builder/assemble/rootfs.h"
#include "builder/assemble/derived.h"
#include "common/file.h"
#include "common/parallel.h"
#include "images/layer.h"
#include <fcntl.h>
#include <sys/param.h>

/* Neighbours share a directory, whose lock two threads would fight over. */
enum { NODES_PER_JOB = 256 };

struct rootfs {
	const char *dir;
	int fd;
	const struct merged_tree *tree;
};

static const char *relative_path(const struct node *node)
{
	return node->parent ? node->facts.path + 1 : ".";
}

static int fail(const struct rootfs *rootfs, const struct node *node, struct error *err)
{
	return error_sys(err, ERR_DISK, "cannot create '%s%s'", rootfs->dir, node->facts.path);
}

static int set_time(const struct rootfs *rootfs, const struct node *node, struct error *err)
{
	static const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { .tv_sec = LAYER_MTIME } };
	return utimensat(rootfs->fd, relative_path(node), times, AT_SYMLINK_NOFOLLOW) < 0 ? fail(rootfs, node, err) : 0;
}

static int make_dirs(const struct rootfs *rootfs, const struct node *dir, struct error *err)
{
	if (dir->parent && mkdirat(rootfs->fd, relative_path(dir), S_IRWXU) < 0)
		return fail(rootfs, dir, err);
	for (const struct node *child = dir->first_child; child; child = child->next_sibling) {
		if (!child->removed && child->facts.type == ENTRY_DIR && make_dirs(rootfs, child, err) < 0)
			return -1;
	}
	return 0;
}

/* Last, since filling a directory changes its time and needs it writable. */
static int finish_dirs(const struct rootfs *rootfs, const struct node *dir, struct error *err)
{
	for (const struct node *child = dir->first_child; child; child = child->next_sibling) {
		if (!child->removed && child->facts.type == ENTRY_DIR && finish_dirs(rootfs, child, err) < 0)
			return -1;
	}
	if (fchmodat(rootfs->fd, relative_path(dir), node_host_mode(dir), 0) < 0)
		return fail(rootfs, dir, err);
	return set_time(rootfs, dir, err);
}

static int copy_file(const struct rootfs *rootfs, const struct node *node, struct error *err)
{
	AUTO(buf) struct buf path = BUF_INIT;
	buf_printf(&path, "%s%s", rootfs->dir, node->facts.path);
	int result = node->unit ? file_copy(unit_file_path(node->unit, node->entry).text, path.data,
					    node_host_mode(node), err)
				: file_write(path.data, (struct span){ node->content, node->facts.size },
					     node_host_mode(node), err);
	return result < 0 ? -1 : set_time(rootfs, node, err);
}

static int make_leaf(const struct rootfs *rootfs, const struct node *node, struct error *err)
{
	if (node->facts.type == ENTRY_SYMLINK)
		return symlinkat(node->facts.link, rootfs->fd, relative_path(node)) < 0 ? fail(rootfs, node, err)
											: set_time(rootfs, node, err);
	if (node->unit &&
	    linkat(AT_FDCWD, unit_file_path(node->unit, node->entry).text, rootfs->fd, relative_path(node), 0) == 0)
		return 0;
	return copy_file(rootfs, node, err);
}

static int make_leaves(void *context, size_t job, struct error *err)
{
	const struct rootfs *rootfs = context;
	const struct map *paths = &rootfs->tree->paths;
	for (size_t i = job * NODES_PER_JOB; i < MIN(paths->len, (job + 1) * NODES_PER_JOB); i++) {
		const struct node *node = paths->items[i].value;
		if (node && node->facts.type != ENTRY_DIR && make_leaf(rootfs, node, err) < 0)
			return -1;
	}
	return 0;
}

int rootfs_write(const char *dir, const struct merged_tree *tree, int threads, struct error *err)
{
	if (dir_make(dir, err) < 0)
		return -1;
	AUTO(fd) int fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, ERR_DISK, "cannot open '%s'", dir);
	struct rootfs rootfs = { dir, fd, tree };
	if (make_dirs(&rootfs, &tree->root, err) < 0 ||
	    parallel_for(howmany(tree->paths.len, NODES_PER_JOB), threads, make_leaves, &rootfs, err) < 0)
		return -1;
	return finish_dirs(&rootfs, &tree->root, err);
}
