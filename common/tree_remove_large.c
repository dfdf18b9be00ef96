/* Removing a tree mostly waits for the disk, above all where each freed block is discarded at once, so many threads
 * help even on few cores. */
#include "common/file.h"
#include "common/parallel.h"
#include "common/path.h"
#include <dirent.h>
#include <pthread.h>
#include <sys/param.h>
#include <sys/stat.h>

enum { MOST_THREADS = 16, DIRS_PER_THREAD = 8 };

/* The directories at one depth. */
struct level {
	struct strlist dirs, deeper;
	struct arena *arena;
	pthread_mutex_t mutex;
};

static int remove_files(void *context, size_t index, struct error *err)
{
	struct level *level = context;
	DIR *dir = opendir(level->dirs.items[index]);
	if (!dir)
		return 0;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (entry->d_type != DT_DIR) {
			unlinkat(dirfd(dir), entry->d_name, 0);
		} else if (!str_is(entry->d_name, ".") && !str_is(entry->d_name, "..")) {
			pthread_mutex_lock(&level->mutex);
			strlist_add(level->arena, &level->deeper,
				    path_join(level->arena, level->dirs.items[index], entry->d_name));
			pthread_mutex_unlock(&level->mutex);
		}
	}
	closedir(dir);
	return 0;
}

static int remove_dir(void *context, size_t index, struct error *err)
{
	rmdir(((const struct level *)context)->dirs.items[index]);
	return 0;
}

static int clear_level(struct strlist dirs, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct level level = { .dirs = dirs, .arena = &arena, .mutex = PTHREAD_MUTEX_INITIALIZER };
	int threads = MIN(MOST_THREADS, howmany(dirs.len, DIRS_PER_THREAD));
	if (parallel_for(dirs.len, threads, remove_files, &level, err) < 0 ||
	    (level.deeper.len && clear_level(level.deeper, err) < 0))
		return -1;
	return parallel_for(dirs.len, threads, remove_dir, &level, err);
}

/* Whatever the threads could not remove is left to tree_remove, which mends permissions and names the cause. */
int tree_remove_large(const char *path, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct stat status;
	if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && clear_level(STRLIST(&arena, path), err) < 0)
		return -1;
	return tree_remove(path, err);
}
