/* Preloaded into envbuild, makes the FAIL_AT-th call of the kind FAIL_CALL fail with ENOSPC; with FAIL_ONWARD set,
 * every later one too. It announces each fault on stderr. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fails_now(const char *kind)
{
	static atomic_long calls;
	const char *chosen = getenv("FAIL_CALL"), *at = getenv("FAIL_AT");
	if (!chosen || !at || strcmp(chosen, kind) != 0)
		return false;
	long call = ++calls, first = strtol(at, NULL, 10);
	if (call < first || (call > first && !getenv("FAIL_ONWARD")))
		return false;
	fputs("[fault]\n", stderr);
	errno = ENOSPC;
	return true;
}

static bool is_file(int fd)
{
	struct stat status;
	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 0;
}

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

ssize_t write(int fd, const void *data, size_t len)
{
	return is_file(fd) && fails_now("write") ? -1 : REAL(write)(fd, data, len);
}

int fsync(int fd)
{
	return fails_now("sync") ? -1 : REAL(fsync)(fd);
}

int syncfs(int fd)
{
	return fails_now("sync") ? -1 : REAL(syncfs)(fd);
}

int rename(const char *from, const char *to)
{
	return fails_now("rename") ? -1 : REAL(rename)(from, to);
}

int renameat2(int from_dir, const char *from, int to_dir, const char *to, unsigned flags)
{
	return fails_now("rename") ? -1 : REAL(renameat2)(from_dir, from, to_dir, to, flags);
}

int link(const char *from, const char *to)
{
	return fails_now("link") ? -1 : REAL(link)(from, to);
}

int linkat(int from_dir, const char *from, int to_dir, const char *to, int flags)
{
	return fails_now("link") ? -1 : REAL(linkat)(from_dir, from, to_dir, to, flags);
}
