#include "workflows/build/build_damage.h"
#include "builder/assemble/inventory.h"
#include "builder/tree/shared_file.h"
#include "common/file.h"
#include "common/log.h"
#include "common/parallel.h"
#include "common/path.h"
#include "verify/report/report.h"
#include "workflows/build/build_time.h"
#include "workflows/target/target.h"
#include <fcntl.h>

#define STAMPS_TOPIC "build-stamps"
#define CHECK_NAME "build"

struct content_check {
	const char *name, *path; /* for the report, and below the checks' folder */
	struct shared_file file;
	int state, cause;
};

struct content_checks {
	VEC_FIELDS(struct content_check);
	const char *folder;
	int64_t build_time;
};

struct expected_path {
	const struct inventory_item *item;
	bool found, listed; /* it exists; it is a folder that was read */
};

struct build_comparison {
	struct arena *arena;
	const struct store *store; /* or NULL */
	const char *dir, *rootfs;
	int jobs;
	int64_t build_time;
	struct build_damage *damage;
	struct map expected; /* path -> struct expected_path */
	struct content_checks files;
};

static void note_unreadable(const struct build_comparison *comparison, const char *path, int cause)
{
	if (!comparison->damage->unreadable)
		comparison->damage->unreadable =
			arena_printf(comparison->arena, "cannot read '%s': %s", path, strerror(cause));
}

static int check_content(void *context, size_t index, struct error *err)
{
	const struct content_checks *checks = context;
	struct content_check *check = &checks->items[index];
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = path_join(&scratch, checks->folder, check->path);
	struct stat status;
	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size == check->file.size &&
	    is_older_than_build(&status, checks->build_time))
		return 0;
	check->state = shared_file_check(&check->file, AT_FDCWD, path, err);
	check->cause = errno;
	return 0;
}

/* Adds the names of the damaged ones to `out`. */
static int check_contents(struct strlist *out, const struct build_comparison *comparison, const char *part,
			  struct content_checks checks, struct error *err)
{
	struct arena *arena = comparison->arena;
	const char *key = path_join(arena, comparison->dir, part);
	struct span before = { 0 },
		    after = { (char *)arena_array(arena, uint64_t, checks.len), checks.len * sizeof(uint64_t) };
	uint64_t *stamps = (uint64_t *)after.data;
	if (comparison->store && store_recall(&before, arena, comparison->store, STAMPS_TOPIC, key) &&
	    before.len == after.len)
		memcpy(stamps, before.data, before.len);
	for (size_t i = 0; i < checks.len; i++)
		checks.items[i].file.stamp = stamps[i];
	checks.build_time = comparison->build_time;
	if (parallel_for(checks.len, comparison->jobs, check_content, &checks, err) < 0)
		return -1;
	vec_each (check, &checks) {
		*stamps++ = check->file.stamp;
		if (check->state == STORE_DAMAGED)
			strlist_add(arena, out, check->name);
		else if (check->state < 0)
			note_unreadable(comparison, path_join(arena, checks.folder, check->path), check->cause);
	}
	if (comparison->store && !span_equal(before, after))
		store_remember(comparison->store, STAMPS_TOPIC, key, after);
	return 0;
}

/* Only the type and the executable bit are compared, since copying a build keeps no more. */
static bool has_expected_type(struct arena *arena, const struct inventory_item *item, const char *path,
			      const struct stat *status)
{
	if (item->type == ENTRY_SYMLINK)
		return str_is(file_link_target(arena, path), item->link);
	if (item->type == ENTRY_DIR)
		return S_ISDIR(status->st_mode);
	return S_ISREG(status->st_mode) && !((status->st_mode ^ item->mode) & S_IXUSR);
}

/* A runtime makes mount points, and Python its bytecode. */
static bool is_run_time_leftover(struct arena *arena, const char *path, const struct stat *status)
{
	return S_ISDIR(status->st_mode) && (str_is(path_base(path), "__pycache__") || !dir_list(arena, path).len);
}

/* From the top down, so that no symlink leads out of the rootfs. */
static void compare_folder(struct build_comparison *comparison, struct expected_path *folder)
{
	struct arena *arena = comparison->arena;
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *on_host = path_join(&scratch, comparison->rootfs, folder->item->path);
	if (access(on_host, R_OK | X_OK) < 0 && errno != ENOENT) {
		note_unreadable(comparison, on_host, errno);
		return;
	}
	folder->listed = true;
	struct strlist names = dir_list(&scratch, on_host);
	vec_each (name, &names) {
		const char *inside = path_join(&scratch, folder->item->path, *name),
			   *path = path_join(&scratch, on_host, *name);
		struct expected_path *expected = map_get(&comparison->expected, inside);
		struct stat status;
		if (lstat(path, &status) < 0)
			continue;
		if (!expected) {
			if (!is_run_time_leftover(&scratch, path, &status))
				strlist_add(arena, &comparison->damage->added, arena_str(arena, inside));
			continue;
		}
		const struct inventory_item *item = expected->item;
		expected->found = true;
		if (!has_expected_type(&scratch, item, path, &status)) {
			strlist_add(arena, &comparison->damage->changed, item->path);
		} else if (item->type == ENTRY_DIR) {
			compare_folder(comparison, expected);
		} else if (item->type == ENTRY_FILE) {
			vec_push(arena, &comparison->files,
				 (struct content_check){
					 item->path, item->path, { .size = item->size, .crc32 = item->crc32 } });
		}
	}
}

static int compare_rootfs(struct build_comparison *comparison, const struct image_inventory *inventory,
			  struct error *err)
{
	struct arena *arena = comparison->arena;
	static const struct inventory_item root = { .path = "/" };
	struct expected_path *paths = arena_array(arena, struct expected_path, inventory->len + 1);
	map_reserve(arena, &comparison->expected, inventory->len + 1);
	for (size_t i = 0; i <= inventory->len; i++) {
		paths[i].item = i ? &inventory->items[i - 1] : &root;
		map_put(arena, &comparison->expected, paths[i].item->path, &paths[i]);
	}
	vec_reserve(arena, &comparison->files, inventory->len);
	comparison->files.folder = comparison->rootfs;
	compare_folder(comparison, &paths[0]);
	for (size_t i = 1; i <= inventory->len; i++) {
		const char *path = paths[i].item->path;
		const struct expected_path *parent =
			paths[i].found ? NULL : map_get(&comparison->expected, path_dir(arena, path));
		if (parent && parent->listed)
			strlist_add(arena, &comparison->damage->missing, path);
	}
	return check_contents(&comparison->damage->changed, comparison, "rootfs", comparison->files, err);
}

static int compare_image(const struct build_comparison *comparison, const struct image *image, struct error *err)
{
	struct arena *arena = comparison->arena;
	struct error unusable;
	json_t *report;
	if (file_is_regular(path_join(arena, comparison->dir, "report.json")) &&
	    json_read(&report, arena, path_join(arena, comparison->dir, "report.json"), &unusable) == 0 &&
	    !str_is(json_get_str(report, "image"), image->manifest.digest))
		comparison->damage->reported_image = json_get_str(report, "image");

	struct content_checks blobs = { .folder = image->blob_dir };
	vec_each (layer, &image->layers) {
		const char *hash = image_blob_hash(layer);
		vec_push(arena, &blobs,
			 (struct content_check){ layer->digest, hash, { .size = layer->size, .sha256 = hash } });
	}
	return check_contents(&comparison->damage->layers, comparison, "image", blobs, err);
}

int build_find_damage(struct build_damage *out, struct arena *arena, const struct settings *settings, const char *dir,
		      struct error *err)
{
	AUTO(arena) struct arena while_open = ARENA_INIT;
	struct store store;
	struct error unusable;
	*out = (struct build_damage){ 0 };
	struct build_comparison comparison = { arena, .dir = path_absolute(arena, NULL, dir), .jobs = settings->jobs,
					       .damage = out };
	comparison.rootfs = path_join(arena, comparison.dir, "rootfs");
	comparison.build_time = build_time_read(dir);
	if (store_open(&store, &while_open, settings->cache, true, &unusable) == 0)
		comparison.store = &store;

	struct image image;
	struct image_inventory inventory;
	if (image_open_layout(&image, arena, path_join(arena, dir, "image"), NULL, err) < 0 ||
	    compare_image(&comparison, &image, err) < 0)
		return -1;
	if (!inventory_recall(&inventory, arena, comparison.store, image.manifest.digest)) {
		if (out->layers.len || out->unreadable ||
		    tree_is_older_than_build(comparison.rootfs, comparison.build_time))
			return 0;
		log_info("reading %zu layers, to compare the rootfs with them", image.layers.len);
		if (inventory_read_layers(&inventory, arena, comparison.store, &image, settings->jobs, err) < 0)
			return error_wrap(err, "reading the image of '%s'", dir);
	}
	return compare_rootfs(&comparison, &inventory, err);
}

static void describe_paths(struct strlist *phrases, struct arena *arena, const struct strlist *paths, const char *state)
{
	if (paths->len == 1)
		strlist_add(arena, phrases, arena_printf(arena, "%s was %s", paths->items[0], state));
	else if (paths->len)
		strlist_add(arena, phrases,
			    arena_printf(arena, "%s and %zu more were %s", paths->items[0], paths->len - 1, state));
}

const char *build_describe_rootfs_damage(struct arena *arena, const struct build_damage *damage)
{
	struct strlist phrases = { 0 };
	describe_paths(&phrases, arena, &damage->changed, "changed");
	describe_paths(&phrases, arena, &damage->missing, "removed");
	describe_paths(&phrases, arena, &damage->added, "added");
	return phrases.len ? strlist_join(arena, &phrases, "; ") : NULL;
}

const char *build_describe_image_damage(struct arena *arena, const struct build_damage *damage)
{
	struct strlist phrases = { 0 };
	describe_paths(&phrases, arena, &damage->layers, "changed or removed");
	if (phrases.len)
		return arena_printf(arena, "the layer %s", phrases.items[0]);
	return damage->reported_image ? arena_printf(arena, "report.json names %s", damage->reported_image) : NULL;
}

static struct finding damage_finding(struct arena *arena, const char *part, const char *description)
{
	return (struct finding){
		.code = CODE_DAMAGED_BUILD,
		.rule = RULE_NOT_AS_BUILT,
		.basis = BASIS_OBSERVED,
		.check = CHECK_NAME,
		.message = arena_printf(arena, "The %s has changed since the build: %s.", part, description),
		.fix = "Build the manifest again.",
	};
}

int build_report_damage(struct report *report, const struct settings *settings, const struct target *target,
			struct error *err)
{
	struct arena *arena = report->arena;
	struct build_damage damage;
	if (!target->build)
		return 0;
	int result = build_find_damage(&damage, arena, settings, target->build, err);
	if (target_was_replaced(target)) {
		error_format(err, ERR_DISK, "another build replaced '%s' while it was checked", target->build);
		return error_hint(err, "verify it again");
	}
	if (result < 0)
		return -1;
	if (damage.unreadable)
		report_set_check(report, CHECK_NAME, CHECK_SKIPPED, damage.unreadable);
	const char *in_rootfs = build_describe_rootfs_damage(arena, &damage);
	const char *in_image = build_describe_image_damage(arena, &damage);
	if (in_rootfs) {
		struct finding *finding = report_add(report, damage_finding(arena, "rootfs", in_rootfs));
		struct strlist paths = { 0 };
		strlist_extend(arena, &paths, &damage.changed);
		strlist_extend(arena, &paths, &damage.missing);
		strlist_extend(arena, &paths, &damage.added);
		finding->file = paths.items[0];
		if (paths.len > 1)
			finding->files = paths;
	}
	if (in_image)
		report_add(report, damage_finding(arena, "image", in_image));
	/* The checked files then differ from that image. */
	if (in_rootfs || in_image)
		report->image = NULL;
	report_conclude(report, &target->expectation);
	return 0;
}
