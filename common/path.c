#include "common/path.h"
#include "common/buf.h"
#include <limits.h>

/* As in Linux. */
enum { MAX_SYMLINKS = 40 };

char *path_join(struct arena *arena, const char *dir, const char *name)
{
	name += strspn(name, "/");
	if (!*dir || !*name)
		return arena_str(arena, *dir ? dir : name);
	const char *slash = str_ends(dir, "/") ? "" : "/";
	char *path = arena_text(arena, strlen(dir) + strlen(slash) + strlen(name));
	stpcpy(stpcpy(stpcpy(path, dir), slash), name);
	return path;
}

char *path_absolute(struct arena *arena, const char *dir, const char *path)
{
	if (path[0] == '/')
		return path_clean(arena, path);
	if (dir)
		path = path_join(arena, dir, path);
	if (path[0] == '/')
		return path_clean(arena, path);
	AUTO(heap) char *cwd = getcwd(NULL, 0);
	return path_clean(arena, path_join(arena, cwd ? cwd : "/", path));
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? slash + 1 : path;
}

char *path_dir(struct arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');
	if (!slash)
		return arena_str(arena, ".");
	return arena_span(arena, (struct span){ path, slash == path ? 1 : (size_t)(slash - path) });
}

/* `path` is a run of "/name" parts. */
static void drop_last_part(struct buf *path)
{
	const char *slash = strrchr(buf_str(path), '/');
	buf_resize(path, slash ? (size_t)(slash - path->data) : 0);
}

static bool is_plainly_clean(const char *path)
{
	return *path && *path != '.' && !str_ends(path, "/") && !strstr(path, "//") && !strstr(path, "/.");
}

char *path_clean(struct arena *arena, const char *path)
{
	if (is_plainly_clean(path))
		return arena_str(arena, path);
	bool absolute = path[0] == '/';
	AUTO(buf) struct buf clean = BUF_INIT;
	struct span rest = span_of(path), part;
	while (span_next(&rest, '/', &part)) {
		if (!part.len || span_is(part, "."))
			continue;
		if (span_is(part, "..") && (absolute || (clean.len && !span_ends(buf_span(&clean), "/..")))) {
			drop_last_part(&clean);
			continue;
		}
		buf_add_char(&clean, '/');
		buf_add_span(&clean, part);
	}
	if (!clean.len)
		return arena_str(arena, absolute ? "/" : ".");
	return arena_str(arena, clean.data + !absolute);
}

bool path_is_under(const char *path, const char *dir)
{
	size_t len = strlen(dir);
	return str_starts(path, dir) && (!path[len] || path[len] == '/' || str_ends(dir, "/"));
}

char *path_relative(struct arena *arena, const char *from, const char *to)
{
	AUTO(buf) struct buf relative = BUF_INIT;
	while (!path_is_under(to, from) && strrchr(from, '/') && !str_is(from, "/")) {
		from = path_dir(arena, from);
		buf_add_str(&relative, "../");
	}
	const char *below = path_is_under(to, from) ? to + strlen(from) : to;
	buf_add_str(&relative, below + strspn(below, "/"));
	return path_clean(arena, buf_str(&relative));
}

bool path_has_dotdot(const char *path)
{
	struct span rest = span_of(path), part;
	while (span_next(&rest, '/', &part)) {
		if (span_is(part, ".."))
			return true;
	}
	return false;
}

char *path_resolve_in(struct arena *arena, const char *root, const char *path)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(buf) struct buf host = BUF_INIT;
	size_t root_len = strlen(root) - str_ends(root, "/");
	buf_add(&host, root, root_len);

	int links = 0;
	struct span rest = span_of(path), part;
	while (span_next(&rest, '/', &part)) {
		if (!part.len || span_is(part, "."))
			continue;
		if (span_is(part, "..")) {
			if (host.len > root_len)
				drop_last_part(&host);
			continue;
		}
		buf_add_char(&host, '/');
		buf_add_span(&host, part);
		char target[PATH_MAX];
		ssize_t len = readlink(buf_str(&host), target, sizeof(target));
		if (len < 0 && errno == EINVAL)
			continue;
		if (len <= 0)
			return NULL;
		if (++links > MAX_SYMLINKS) {
			errno = ELOOP;
			return NULL;
		}
		if (target[0] == '/')
			buf_resize(&host, root_len);
		else
			drop_last_part(&host);
		rest = span_of(arena_printf(&scratch, "%.*s/" SPAN_FORMAT, (int)len, target, SPAN_ARGS(rest)));
	}
	return arena_str(arena, host.len > root_len ? host.data + root_len : "/");
}

char *path_on_host(struct arena *arena, const char *root, const char *path)
{
	const char *real = path_resolve_in(arena, root, path);
	return real ? path_join(arena, root, real) : NULL;
}
