#include "builder/store/in_use.h"
#include "builder/store/needs.h"
#include "builder/store/upkeep.h"
#include "common/digest.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/staged.h"
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Backup tools skip a folder that has this file (bford.info/cachedir). */
#define TAG_NAME "CACHEDIR.TAG"
#define TAG_TEXT "Signature: 8a477f597d28d172789f06886806bc55\n# This is envbuild's cache.\n"
#define OTHER_CACHE_HINT "--cache DIR or ENVBUILD_CACHE selects another folder"
#define HASH_GLOB "????????????????????????????????????????????????????????????????"

const char *store_default_dir(struct arena *arena)
{
	const char *own = getenv("ENVBUILD_CACHE"), *caches = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
	if (own && *own)
		return own;
	if (str_starts(caches, "/"))
		return path_join(arena, caches, "envbuild");
	return home && *home ? path_join(arena, home, ".cache/envbuild") : NULL;
}

bool store_is_staging_name(const char *name)
{
	return str_starts(name, ".envbuild-") || fnmatch("units-" HASH_GLOB "*", name, 0) == 0 ||
	       fnmatch("layers-" HASH_GLOB "*", name, 0) == 0;
}

/* What killed processes left. */
static void sweep_staging(struct arena *arena, const char *dir)
{
	const char *staging = path_join(arena, dir, "tmp");
	struct strlist names = dir_list(arena, staging);
	struct error err = ERROR_INIT;
	vec_each (name, &names)
		if (store_is_staging_name(*name) && tree_remove(path_join(arena, staging, *name), &err) < 0)
			log_debug("%s", err.message);
}

/* A cache that cannot be locked is still used. */
static void hold_lock(struct arena *arena, const char *dir, bool sweep)
{
	const char *path = path_join(arena, dir, "lock");
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
	if (fd < 0)
		fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return;
	arena_defer_close(arena, fd);
	if (sweep && flock(fd, LOCK_EX | LOCK_NB) == 0)
		sweep_staging(arena, dir);
	flock(fd, LOCK_SH);
}

static void begin_use(struct store *store, struct arena *arena, bool sweep)
{
	hold_lock(arena, store->dir, sweep);
	needs_note_earlier_version(store->dir);
	store->uses = store_uses_open(arena, store->dir);
}

static int find_or_make(struct store *out, struct arena *arena, const char *dir, bool offline, struct error *err)
{
	dir = dir ? dir : store_default_dir(arena);
	if (!dir) {
		error_format(err, ERR_INPUT, "cannot choose a cache folder, since HOME is not set");
		return error_hint(err, "give --cache DIR or set ENVBUILD_CACHE");
	}
	*out = (struct store){ path_absolute(arena, NULL, dir), offline };
	if (dir_make(out->dir, err) < 0 ||
	    (!dir_list(arena, out->dir).len &&
	     file_write(path_join(arena, out->dir, TAG_NAME), span_of(TAG_TEXT), 0644, err) < 0)) {
		error_format_prefix(err, "opening the cache");
		return error_hint(err, OTHER_CACHE_HINT);
	}
	return 0;
}

int store_open(struct store *out, struct arena *arena, const char *dir, bool offline, struct error *err)
{
	if (find_or_make(out, arena, dir, offline, err) < 0)
		return -1;
	begin_use(out, arena, true);
	return 0;
}

int store_open_without_cleanup(struct store *out, struct arena *arena, const char *dir, struct error *err)
{
	if (find_or_make(out, arena, dir, true, err) < 0)
		return -1;
	begin_use(out, arena, false);
	return 0;
}

int store_area(const char **path, struct arena *arena, const struct store *store, const char *name, struct error *err)
{
	*path = path_join(arena, store->dir, name);
	return dir_make(*path, err) < 0 ? error_hint(err, OTHER_CACHE_HINT) : 0;
}

int store_make_scratch(const char **path, struct arena *arena, const struct store *store, struct error *err)
{
	const char *area;
	if (store_area(&area, arena, store, "tmp", err) < 0)
		return -1;
	if (dir_make_temporary(path, arena, path_absolute(arena, NULL, area), err) < 0)
		return -1;
	store_use(store, "tmp", path_base(*path));
	return 0;
}

static const char *fact_path(struct arena *arena, const struct store *store, const char *topic, const char *key)
{
	struct digest name = digest_of(span_of(key));
	store_use(store, path_join(arena, "facts", topic), name.hex);
	return arena_printf(arena, "%s/facts/%s/%s", store->dir, topic, name.hex);
}

/* A fact's file is its value's hash, a newline and the value. Damage thus shows, and nothing needs syncing. */
static bool parse_fact(struct span *value, struct span content)
{
	struct span hash;
	if (!span_cut(content, "\n", &hash, value))
		return false;
	struct digest actual = digest_of(*value);
	return span_is(hash, actual.hex);
}

enum store_state store_check_fact(const char *path, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span content, value;
	if (file_map(&content, &scratch, path, err) < 0)
		return STORE_ERROR;
	return parse_fact(&value, content) ? STORE_INTACT : STORE_DAMAGED;
}

bool store_recall(struct span *out, struct arena *arena, const struct store *store, const char *topic, const char *key)
{
	struct error ignored;
	struct span value;
	AUTO(buf) struct buf content = BUF_INIT;
	AUTO(fd) int fd = open(fact_path(arena, store, topic, key), O_RDONLY | O_CLOEXEC);
	if (fd < 0 || fd_read_all(&content, fd, topic, &ignored) < 0 || !parse_fact(&value, buf_span(&content)))
		return false;
	futimens(fd, NULL); /* its last use */
	/* Not copied, since a conda index is a fact too. */
	arena_defer(arena, free, TAKE(content.data));
	*out = value;
	return true;
}

int store_write(const struct store *store, const char *path, struct span head, struct span body, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(staged) struct staged file = STAGED_INIT;
	const char *staging;
	if (store_area(&staging, &arena, store, "tmp", err) < 0 || dir_make(path_dir(&arena, path), err) < 0 ||
	    staged_open(&file, staging, err) < 0 || fd_write_all(file.fd, head.data, head.len, path, err) < 0 ||
	    fd_write_all(file.fd, body.data, body.len, path, err) < 0)
		return -1;
	return staged_commit_unsynced(&file, path, err);
}

void store_remember(const struct store *store, const char *topic, const char *key, struct span value)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	const char *head = arena_printf(&arena, "%s\n", digest_of(value).hex);
	if (store_write(store, fact_path(&arena, store, topic, key), span_of(head), value, &err) < 0)
		log_debug("not kept in the cache: %s", err.message);
}
