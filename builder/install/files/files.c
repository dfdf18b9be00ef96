/* Finds the manifest's `files`. Of their metadata only the executable bit counts, as in git, so the image
 * does not depend on who checked them out. */
#include "builder/install/files/files.h"
#include "builder/install/files/dockerignore.h"
#include "builder/install/files/units.h"
#include "builder/lock/download.h"
#include "builder/lock/own_files.h"
#include "builder/sources/sources.h"
#include "common/file.h"
#include "common/log.h"
#include "common/login.h"
#include "common/map.h"
#include "common/path.h"
#include "common/url.h"
#include <sys/stat.h>
#include <time.h>

#define HASHES "file-hashes"

enum { SMALLEST_REMEMBERED = 1 << 20, SETTLING_SECONDS = 2 };

struct file_collection {
	struct arena *arena;
	struct assembly *assembly;
	struct local_files files;
	const char *new_lock; /* stands in for the assembly's `unsaved_lock` */
	struct dockerignore beside_manifest;

	/* Of the current entry. */
	const struct copied_file *entry;
	VEC(const struct dockerignore *) ignores;
};

static bool is_same_file(const struct stat *status, const char *path)
{
	struct stat other;
	return stat(path, &other) == 0 && other.st_dev == status->st_dev && other.st_ino == status->st_ino;
}

/* "from: ." must not swallow the cache, this build or an earlier one. */
static bool is_our_own(const struct file_collection *collection, const char *path, const struct stat *status)
{
	return path_is_our_own(path) ||
	       (S_ISDIR(status->st_mode) && (is_same_file(status, collection->assembly->builder->store->dir) ||
					     is_same_file(status, collection->assembly->output)));
}

/* A rebuild saves its lock last. The image gets that one, or it would differ from the next rebuild's. */
static bool holds_unsaved_lock(const struct file_collection *collection, const char *dir)
{
	const char *lock = collection->assembly->unsaved_lock;
	struct stat status;
	return lock && stat(dir, &status) == 0 && is_same_file(&status, path_dir(collection->arena, lock));
}

static const char *current_version(const struct file_collection *collection, const char *path)
{
	bool is_lock = collection->new_lock && str_is(path_base(path), path_base(collection->new_lock)) &&
		       holds_unsaved_lock(collection, path_dir(collection->arena, path));
	return is_lock ? collection->new_lock : path;
}

static int stage_unsaved_lock(struct file_collection *collection, struct error *err)
{
	const struct assembly *assembly = collection->assembly;
	const char *dir;
	if (!assembly->unsaved_lock || !assembly->builder->manifest->files.len)
		return 0;
	if (dir_make_temporary(&dir, collection->arena, assembly->output, err) < 0)
		return -1;
	collection->new_lock = path_join(collection->arena, dir, path_base(assembly->unsaved_lock));
	return lock_save(assembly->recorded, collection->new_lock, err);
}

/* The manifest, the files that it reads, and the like of those that other installers read. */
static bool is_settings_with_login(const struct file_collection *collection, const char *path,
				   const struct stat *status)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const struct manifest *manifest = collection->assembly->builder->manifest;
	if (is_same_file(status, manifest->path))
		return login_is_in(span_of(file_read_optional(&scratch, path)));
	struct strlist usual =
		STRLIST(&scratch, "*/pip.conf", "*/uv.toml", "*/pyproject.toml", "*/Pipfile", "*/.condarc",
			"*/environment.y*ml", "*/.git/config", "*/uv.lock", "*/pylock*.toml");
	struct strlist lists = STRLIST(&scratch, "*requirements*.txt", "*requirements*.in", "*constraints*.txt");
	const char *name = path_join(&scratch, path_base(path_dir(&scratch, path)), path_base(path));
	bool is_settings = strlist_matches(&usual, path) || strlist_matches(&lists, name);
	vec_each (imported, &manifest->imported_files)
		is_settings = is_settings || is_same_file(status, *imported);
	return is_settings && login_is_surely_in(span_of(file_read_optional(&scratch, path)));
}

static bool is_ignored(const struct file_collection *collection, const char *path, bool *may_hold_exceptions)
{
	bool ignored = false;
	*may_hold_exceptions = true;
	vec_each (ignore, &collection->ignores) {
		if (dockerignore_excludes(*ignore, path)) {
			ignored = true;
			*may_hold_exceptions &= (*ignore)->has_exceptions;
		}
	}
	return ignored;
}

/* Weights take seconds to hash. Any edit changes the ctime, unless it falls in the same tick as the last. */
static int hash_file(struct digest *out, const struct store *store, const char *path, const struct stat *status,
		     struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span known;
	if (status->st_size < SMALLEST_REMEMBERED || time(NULL) - status->st_ctim.tv_sec < SETTLING_SECONDS)
		return digest_of_file(out, path, err);
	const char *key = arena_printf(&scratch, "%s %ju %ju %jd %jd.%ld", path, (uintmax_t)status->st_dev,
				       (uintmax_t)status->st_ino, (intmax_t)status->st_size,
				       (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
	if (store_recall(&known, &scratch, store, HASHES, key) && digest_valid(arena_span(&scratch, known))) {
		*out = (struct digest){ 0 };
		memcpy(out->hex, known.data, sizeof(out->hex) - 1);
		return 0;
	}
	if (digest_of_file(out, path, err) < 0)
		return -1;
	store_remember(store, HASHES, key, span_of(out->hex));
	return 0;
}

static int collect(struct file_collection *collection, const char *from, const char *to, const struct stat *status,
		   struct error *err);

static int collect_dir(struct file_collection *collection, const char *from, const char *to, struct error *err)
{
	struct arena *arena = collection->arena;
	bool may_hold_exceptions, ignored = is_ignored(collection, from, &may_hold_exceptions);
	if (access(from, R_OK | X_OK) < 0)
		return ignored ? 0 : error_sys(err, ERR_INPUT, "cannot read '%s'", from);
	size_t index = collection->files.len;
	vec_push(arena, &collection->files,
		 (struct local_file){ from, { .path = to, .type = ENTRY_DIR, .mode = 0755 } });

	bool skipped = false;
	struct strlist names = dir_list(arena, from);
	if (holds_unsaved_lock(collection, from) && strlist_add_once(arena, &names, path_base(collection->new_lock)))
		strlist_sort(&names);
	vec_each (name, &names) {
		const char *child = current_version(collection, path_join(arena, from, *name));
		struct stat status;
		if (lstat(child, &status) < 0)
			return error_sys(err, ERR_INPUT, "cannot read '%s'", child);
		if (is_ignored(collection, path_join(arena, from, *name), &may_hold_exceptions) &&
		    !(S_ISDIR(status.st_mode) && may_hold_exceptions))
			continue;
		if (is_our_own(collection, child, &status))
			skipped = true;
		else if (collect(collection, child, path_join(arena, to, *name), &status, err) < 0)
			return -1;
	}
	/* Nor the out/ that holds only such builds. */
	if ((skipped || ignored) && collection->files.len == index + 1)
		collection->files.len = index;
	return 0;
}

static int collect(struct file_collection *collection, const char *from, const char *to, const struct stat *status,
		   struct error *err)
{
	if (S_ISDIR(status->st_mode))
		return collect_dir(collection, from, to, err);
	if (S_ISREG(status->st_mode) && is_settings_with_login(collection, from, status)) {
		log_warning("left '%s' out of the image: a URL in it has a login", from);
		return 0;
	}
	mode_t mode = collection->entry->mode ?: status->st_mode & S_IXUSR ? 0755 : 0644;
	struct local_file file = { from, { to, ENTRY_FILE, mode, .size = status->st_size } };
	if (S_ISLNK(status->st_mode)) {
		file.item =
			(struct archive_item){ to, ENTRY_SYMLINK, .link = file_link_target(collection->arena, from) };
	} else if (!S_ISREG(status->st_mode)) {
		return error_set(err, ERR_INPUT, "'%s' is not a file, folder or symlink, so it cannot be copied", from);
	} else if (hash_file(&file.hash, collection->assembly->builder->store, from, status, err) < 0) {
		return -1;
	}
	vec_push(collection->arena, &collection->files, file);
	return 0;
}

static bool names_folder(const struct file_collection *collection, const char *to)
{
	const struct tree_node *there = assembly_find(collection->assembly, to, true);
	vec_each (earlier, &collection->files)
		if (path_is_under(earlier->item.path, to) &&
		    (earlier->item.type == ENTRY_DIR || !str_is(earlier->item.path, to)))
			return true;
	return str_ends(to, "/") || (there && there->type == ENTRY_DIR);
}

/* Where nothing would be left of what the manifest names, the patterns that match it do not count. */
static int choose_ignores(struct file_collection *collection, const char *from, struct error *err)
{
	struct dockerignore *own = arena_new(collection->arena, struct dockerignore);
	struct dockerignore *usual = arena_new(collection->arena, struct dockerignore);
	*usual = collection->beside_manifest;
	if (dockerignore_excludes_all(usual, from))
		*usual = dockerignore_sparing(collection->arena, usual, from);
	collection->ignores.len = 0;
	vec_push(collection->arena, &collection->ignores, usual);
	if (str_is(from, usual->dir))
		return 0;
	vec_push(collection->arena, &collection->ignores, own);
	return dockerignore_read(own, collection->arena, from, err);
}

static int collect_path(struct file_collection *collection, const struct copied_file *copied, struct error *err)
{
	struct arena *arena = collection->arena;
	const char *from = path_absolute(arena, collection->assembly->builder->manifest->dir, copied->from);
	from = current_version(collection, from);
	struct stat status;
	if (stat(from, &status) < 0)
		return error_sys(err, ERR_INPUT, "cannot read '%s'", from);
	if (choose_ignores(collection, from, err) < 0)
		return -1;
	bool into_dir = !S_ISDIR(status.st_mode) && names_folder(collection, copied->to);
	const char *to = into_dir ? path_join(arena, copied->to, path_base(from)) : copied->to;
	return collect(collection, from, path_clean(arena, to), &status, err);
}

static int collect_url(struct file_collection *collection, const struct copied_file *copied, struct error *err)
{
	struct arena *arena = collection->arena;
	const struct assembly *assembly = collection->assembly;
	const struct locked_package *package = lock_find_download(assembly->lock, copied);
	const char *name = copied_file_name(arena, copied), *shown = url_for_message(arena, copied->from);
	bool into_dir = names_folder(collection, copied->to);
	struct blob blob;
	if (!package)
		return error_set(err, ERR_INPUT, "the lock lacks '%s'", shown);
	if (into_dir && !name)
		return error_set(err, ERR_INPUT, "'%s' ends in no file's name, so 'to' must give one", shown);
	if (!store_has(&blob.size, assembly->builder->store, package->sha256) &&
	    source_fetch(&blob, arena, assembly->builder, assembly->lock, package, err) < 0) {
		if (err->kind == ERR_INTEGRITY && !copied->sha256)
			error_format_hint(err, "if the file was meant to change: envbuild lock --upgrade-package %s",
					  package->name);
		return -1;
	}
	const char *to = path_clean(arena, into_dir ? path_join(arena, copied->to, name) : copied->to);
	struct local_file file = { .item = { to, ENTRY_FILE, copied->mode ?: 0644, .size = blob.size },
				   .download = package };
	memcpy(file.hash.hex, package->sha256, sizeof(file.hash.hex));
	vec_push(arena, &collection->files, file);
	return 0;
}

static bool is_new(const struct assembly *assembly, const char *path)
{
	return !assembly_find(assembly, path, true);
}

/* Folders that the image has already keep their owner. `owners` maps a path to its last entry. */
static void note_owner(struct map *owners, const struct file_collection *collection, size_t first)
{
	const struct copied_file *entry = collection->entry;
	const char *to = path_clean(collection->arena, entry->to);
	if (entry->owner && str_ends(entry->to, "/") && is_new(collection->assembly, to))
		map_put(collection->arena, owners, to, entry);
	for (size_t i = first; i < collection->files.len; i++) {
		const struct archive_item *item = &collection->files.items[i].item;
		if (item->type != ENTRY_DIR || (entry->owner && is_new(collection->assembly, item->path)))
			map_put(collection->arena, owners, item->path, entry);
	}
}

static void ask_for_owners(struct assembly *assembly, const struct map *owners)
{
	vec_each (entry, &assembly->builder->manifest->files) {
		if (!entry->owner)
			continue;
		struct owned_paths *owned =
			vec_push(assembly->arena, &assembly->owned, (struct owned_paths){ entry->owner });
		vec_each (path, owners)
			if (path->value == entry)
				strlist_add(assembly->arena, &owned->paths, arena_str(assembly->arena, path->key));
	}
}

static int copy_files(struct assembly *assembly, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const struct manifest *manifest = assembly->builder->manifest;
	struct file_collection collection = { &scratch, assembly };
	struct map owners = { 0 };
	if (stage_unsaved_lock(&collection, err) < 0 ||
	    dockerignore_read(&collection.beside_manifest, &scratch, manifest->dir, err) < 0)
		return -1;
	vec_each (entry, &manifest->files) {
		size_t first = collection.files.len;
		collection.entry = entry;
		if ((copied_file_is_url(entry) ? collect_url : collect_path)(&collection, entry, err) < 0)
			return -1;
		note_owner(&owners, &collection, first);
	}
	ask_for_owners(assembly, &owners);
	return local_files_merge(assembly, &collection.files, err);
}

static bool is_vacant(const struct assembly *assembly, const char *dir)
{
	const struct tree_node *node = assembly_find(assembly, dir, true);
	return !node || (node->type == ENTRY_DIR && !(node->mode & S_ISVTX) && !assembly_list(assembly, dir).len);
}

int finish_files(struct assembly *assembly, struct error *err)
{
	const char *workdir = assembly->builder->manifest->image.workdir;
	assembly->workdir_was_vacant = workdir && is_vacant(assembly, workdir);
	if (assembly->builder->manifest->files.len && copy_files(assembly, err) < 0)
		return error_wrap(err, "copying the manifest's files");
	return 0;
}
