/* Removing a tree mostly waits for the disk, above all where each freed block is discarded at once, so many threads
 * help even on few cores. A last pass with one thread takes what they left, and names the cause if it cannot. */
#include "common/tree_remove.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/path.h"
#include <dirent.h>
#include <fcntl.h>
#include <mntent.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { MAX_THREADS = 16, MOST_JOBS = 2 * MAX_THREADS, FEWEST_DIRS_PER_JOB = 8, MAX_MOUNT_LINE_LENGTH = 4 * PATH_MAX };

DEFINE_POINTER_CLEANUP(dir, DIR, closedir)
DEFINE_POINTER_CLEANUP(mounts, FILE, endmntent)

/* Removes an empty folder, or opens one that must be emptied first. On every kernel rmdir refuses a mount point with
 * EBUSY before it looks inside, whereas st_dev does not show a bind mount. */
static int remove_or_open(DIR **out, int parent, const char *name)
{
	if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return 0;
	if (errno != ENOTEMPTY && errno != EEXIST)
		return -1;
	struct stat status;
	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode) &&
	    (status.st_mode & S_IRWXU) != S_IRWXU)
		fchmodat(parent, name, S_IRWXU, 0);
	AUTO(fd) int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || !(*out = fdopendir(fd)))
		return errno == ENOENT ? 0 : -1;
	take_fd(&fd);
	return 0;
}

static bool is_dots(const char *name)
{
	return str_is(name, ".") || str_is(name, "..");
}

/* The directories at one depth. */
struct level {
	struct strlist dirs, deeper;
	const struct unlinker *unlinker;
	struct arena *arena;
	pthread_mutex_t mutex;
	void (*visit)(struct level *level, size_t index);
	size_t dirs_per_job;
};

static void remove_files(struct level *level, size_t index)
{
	AUTO(dir) DIR *dir = NULL;
	remove_or_open(&dir, AT_FDCWD, level->dirs.items[index]);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		if (is_dots(entry->d_name))
			continue;
		if (entry->d_type == DT_DIR) {
			pthread_mutex_lock(&level->mutex);
			strlist_add(level->arena, &level->deeper,
				    path_join(level->arena, level->dirs.items[index], entry->d_name));
			pthread_mutex_unlock(&level->mutex);
		} else if (level->unlinker) {
			level->unlinker->unlink(level->unlinker->context, dirfd(dir), entry->d_name, entry->d_ino);
		} else {
			unlinkat(dirfd(dir), entry->d_name, 0);
		}
	}
}

static void remove_dir(struct level *level, size_t index)
{
	rmdir(level->dirs.items[index]);
}

/* Neighbours share a parent, whose lock rmdir takes, so they go to one thread. */
static int visit_neighbours(void *context, size_t job, struct error *err)
{
	struct level *level = context;
	for (size_t i = job * level->dirs_per_job; i < MIN(level->dirs.len, (job + 1) * level->dirs_per_job); i++)
		level->visit(level, i);
	return 0;
}

static int visit_level(struct level *level, void (*visit)(struct level *, size_t), struct error *err)
{
	level->visit = visit;
	level->dirs_per_job = MAX(FEWEST_DIRS_PER_JOB, level->dirs.len / MOST_JOBS);
	return parallel_for(howmany(level->dirs.len, level->dirs_per_job), MAX_THREADS, visit_neighbours, level, err);
}

static int clear_level(struct strlist dirs, const struct unlinker *unlinker, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct level level = { dirs, .unlinker = unlinker, .arena = &arena, .mutex = PTHREAD_MUTEX_INITIALIZER };
	if (visit_level(&level, remove_files, err) < 0 ||
	    (level.deeper.len && clear_level(level.deeper, unlinker, err) < 0))
		return -1;
	return visit_level(&level, remove_dir, err);
}

/* Returns 0, or the errno of the first failure. */
static int remove_at(int parent, const char *name)
{
	if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
		return 0;
	AUTO(dir) DIR *dir = NULL;
	if (remove_or_open(&dir, parent, name) < 0)
		return errno == ENOTDIR && unlinkat(parent, name, 0) == 0 ? 0 : errno;
	if (!dir)
		return 0;
	int first_cause = 0;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		int cause = is_dots(entry->d_name) ? 0 : remove_at(dirfd(dir), entry->d_name);
		first_cause = first_cause ?: cause;
	}
	return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT ? 0 : first_cause ?: errno;
}

int tree_remove_with(const char *path, const struct unlinker *unlinker, struct error *err)
{
	if (unlink(path) == 0 || errno == ENOENT)
		return 0;
	AUTO(arena) struct arena arena = ARENA_INIT;
	if (clear_level(STRLIST(&arena, path), unlinker, err) < 0)
		return -1;
	int cause = remove_at(AT_FDCWD, path);
	const char *mount = cause == EBUSY ? tree_find_mount(&arena, path) : NULL;
	if (mount)
		return error_set(err, ERR_DISK, "cannot remove '%s': '%s' is a mount point", path, mount);
	errno = cause;
	return cause ? error_sys(err, ERR_DISK, "cannot remove '%s'", path) : 0;
}

int tree_remove(const char *path, struct error *err)
{
	return tree_remove_with(path, NULL, err);
}

void tree_discard(const char *path)
{
	struct error ignored;
	(void)!tree_remove(path, &ignored);
}

const char *tree_find_mount(struct arena *arena, const char *path)
{
	AUTO(heap) char *real = realpath(path, NULL);
	AUTO(mounts) FILE *mounts = real ? setmntent("/proc/self/mounts", "re") : NULL;
	struct mntent mount;
	char line[MAX_MOUNT_LINE_LENGTH];
	while (mounts && getmntent_r(mounts, &mount, line, sizeof(line))) {
		if (path_is_under(mount.mnt_dir, real) && file_exists(mount.mnt_dir))
			return arena_str(arena, mount.mnt_dir);
	}
	return NULL;
}
