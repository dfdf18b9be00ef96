#include "workflows/target/target.h"
#include "builder/store/in_use.h"
#include "builder/store/needs.h"
#include "builder/store/store.h"
#include "common/archive.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/product.h"
#include "common/tree_use.h"
#include "images/registry/registry.h"
#include "images/unpack.h"
#include "workflows/target/bytecode_cache.h"
#include <elf.h>
#include <fcntl.h>

#define TARGET_KINDS \
	"name a build's folder, a rootfs, an OCI layout or archive, docker://REF, a venv or conda folder, or a " \
	"Python executable"

struct target_opener {
	struct target *target;
	struct arena *arena;
	const struct settings *settings;
};

/* NULL where it cannot be written: checking needs none. It cannot be pruned for as long as `holder` lives. */
static const char *held_cache_area(struct arena *holder, const struct settings *settings, const char *name)
{
	struct store store;
	struct error unusable;
	const char *path;
	if (store_open(&store, holder, settings->cache, settings->offline, &unusable) < 0)
		return NULL;
	store_use(&store, name, NULL);
	return store_area(&path, holder, &store, name, &unusable) == 0 && access(path, W_OK) == 0 ? path : NULL;
}

/* For data that may be deleted at any time, so that a long-running container does not block pruning. */
static const char *cache_area(struct arena *arena, const struct settings *settings, const char *name)
{
	AUTO(arena) struct arena holder = ARENA_INIT;
	return arena_str(arena, held_cache_area(&holder, settings, name));
}

static bool holds(const struct target_opener *opener, const char *dir, const char *name)
{
	return path_resolve_in(opener->arena, dir, name) != NULL;
}

static int make_scratch(const char **dir, const struct target_opener *opener, struct error *err)
{
	/* An image is gigabytes, and TMPDIR is often memory. */
	return dir_make_temporary(dir, opener->arena, held_cache_area(opener->arena, opener->settings, "tmp"), err);
}

static int open_rootfs(const struct target_opener *opener, const char *root, struct error *err)
{
	struct target *target = opener->target;
	target->location.root = path_absolute(opener->arena, NULL, root);
	if (expectation_load(&target->expectation, opener->arena, target->location.root, err) < 0)
		return -1;
	pairs_set_all(opener->arena, &target->location.env, &target->expectation.env);
	pairs_set_all(opener->arena, &target->location.env, &target->config.env);
	return 0;
}

static int open_image(const struct target_opener *opener, const struct image *image, struct error *err)
{
	const char *root;
	opener->target->image = image->manifest.digest;
	opener->target->config = image->config;
	log_info("unpacking %zu layers", image->layers.len);
	if (make_scratch(&root, opener, err) < 0 || unpack_image(image, root, opener->settings->jobs, err) < 0)
		return -1;
	return open_rootfs(opener, root, err);
}

static int open_layout(const struct target_opener *opener, const char *location, struct error *err)
{
	struct image image;
	return image_open_layout(&image, opener->arena, location, NULL, err) < 0 ? -1 : open_image(opener, &image, err);
}

static int open_registry(const struct target_opener *opener, const char *reference, struct error *err)
{
	const char *blobs = held_cache_area(opener->arena, opener->settings, "derived/images");
	struct image image;
	if ((!blobs && make_scratch(&blobs, opener, err) < 0) ||
	    image_open_registry(&image, opener->arena, reference, blobs, NULL, err) < 0)
		return -1;
	return open_image(opener, &image, err);
}

static bool is_rootfs(const struct target_opener *opener, const char *dir)
{
	return holds(opener, dir, "/usr") || holds(opener, dir, "/etc/os-release") ||
	       holds(opener, dir, IMAGE_EXPECT) || holds(opener, dir, IMAGE_VENV);
}

static int open_archive(const struct target_opener *opener, const char *path, struct error *err)
{
	const char *dir;
	struct image image;
	if (make_scratch(&dir, opener, err) < 0 || unpack_archive(path, dir, err) < 0)
		return -1;
	bool is_layout = holds(opener, dir, "oci-layout");
	if (is_layout || holds(opener, dir, "manifest.json")) {
		if ((is_layout ? image_open_extracted_layout : image_open_docker_save)(&image, opener->arena, dir,
										       err) < 0)
			return -1;
		return open_image(opener, &image, err);
	}
	if (is_rootfs(opener, dir))
		return open_rootfs(opener, dir, err);
	return error_set(err, ERR_INPUT, "the archive '%s' contains neither an image nor a rootfs", path);
}

/* So that the cache keeps what a copied or moved build needs. */
static void adopt_build(const struct target_opener *opener, const char *dir, const char *image)
{
	AUTO(arena) struct arena holder = ARENA_INIT;
	struct store store;
	struct error unusable;
	if (store_open(&store, &holder, opener->settings->cache, true, &unusable) == 0)
		needs_adopt_build(&store, dir, image);
}

/* A build's folder, or any OCI runtime bundle. */
static int open_bundle(const struct target_opener *opener, const char *dir, struct error *err)
{
	struct arena *arena = opener->arena;
	struct target *target = opener->target;
	struct image image;
	json_t *bundle;
	target->location.root = path_absolute(arena, NULL, path_join(arena, dir, "rootfs"));
	target->rootfs_fd = open(target->location.root, O_PATH | O_CLOEXEC);
	if (target->rootfs_fd >= 0)
		arena_defer_close(arena, target->rootfs_fd);
	if (holds(opener, dir, "image/index.json")) {
		if (image_open_layout(&image, arena, path_join(arena, dir, "image"), NULL, err) < 0)
			return -1;
		target->build = dir;
		target->image = image.manifest.digest;
		target->config = image.config;
		adopt_build(opener, dir, target->image);
	} else if (holds(opener, dir, "config.json")) {
		if (json_read(&bundle, arena, path_join(arena, dir, "config.json"), err) < 0)
			return -1;
		struct strlist env = json_get_strlist(arena, json_object_get(bundle, "process"), "env");
		vec_each (assignment, &env)
			pairs_assign(arena, &target->config.env, *assignment);
	}
	return open_rootfs(opener, target->location.root, err);
}

static int open_in_place(const struct target_opener *opener, const char *python)
{
	struct arena *arena = opener->arena;
	struct environment_location *location = &opener->target->location;
	opener->target->in_place = true;
	location->root = "/";
	location->python = path_absolute(arena, NULL, python);
	location->env = pairs_from_environ(arena);
	/* As activating it would. */
	const char *bin = path_dir(arena, location->python), *path = getenv("PATH");
	pairs_set(arena, &location->env, "PATH", arena_printf(arena, "%s:%s", bin, path ? path : "/usr/bin:/bin"));
	return 0;
}

static int open_prefix(const struct target_opener *opener, const char *dir, struct error *err)
{
	static const char *const names[] = { "bin/python", "bin/python3" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *python = path_join(opener->arena, dir, names[i]);
		if (file_exists(python))
			return open_in_place(opener, python);
		const char *link = file_link_target(opener->arena, python);
		if (link)
			return error_set(err, ERR_INPUT, "'%s' links to '%s', which does not exist", python, link);
	}
	if (holds(opener, dir, "pyvenv.cfg") || holds(opener, dir, "conda-meta"))
		return error_set(err, ERR_INPUT, "the environment '%s' has no bin/python", dir);
	error_set(err, ERR_INPUT, "'%s' contains no environment", dir);
	return error_hint(err, TARGET_KINDS);
}

static int open_folder(const struct target_opener *opener, const char *dir, struct error *err)
{
	struct arena *arena = opener->arena;
	const char *absolute = path_absolute(arena, NULL, dir);
	if (holds(opener, dir, "oci-layout"))
		return open_layout(opener, dir, err);
	/* An image's venv has the image's Python and libraries, not this host's. */
	const char *root = path_dir(arena, path_dir(arena, absolute));
	if (str_ends(absolute, IMAGE_VENV) && !str_is(root, "/") && holds(opener, root, IMAGE_EXPECT))
		return open_folder(opener, root, err);
	if (holds(opener, dir, "pyvenv.cfg") || holds(opener, dir, "conda-meta"))
		return open_prefix(opener, dir, err);
	if (is_rootfs(opener, dir))
		return str_is(path_base(absolute), "rootfs") ? open_bundle(opener, path_dir(arena, absolute), err)
							     : open_rootfs(opener, dir, err);
	if (dir_exists(path_join(arena, dir, "rootfs")))
		return open_bundle(opener, dir, err);
	if (holds(opener, dir, "image/oci-layout"))
		return open_layout(opener, path_join(arena, dir, "image"), err);
	return open_prefix(opener, dir, err);
}

/* By its name, or for one that was renamed by the function that every CPython starts in. */
static bool is_python(struct arena *arena, const char *path)
{
	const char *name = path_base(path);
	struct error unreadable = ERROR_INIT;
	struct span bytes;
	return strstr(name, "python") || str_starts(name, "pypy") ||
	       (file_map(&bytes, arena, path, &unreadable) == 0 &&
		(span_find(bytes, "Py_BytesMain") || span_find(bytes, "Py_Main")));
}

/* A shim, such as pyenv's, is a script whose target is known only by running it. */
static int open_file(const struct target_opener *opener, const char *path, struct error *err)
{
	char head[SELFMAG];
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t got = fd < 0 ? -1 : read(fd, head, sizeof(head));
	if (got < 0)
		return error_sys(err, ERR_INPUT, "cannot read '%s'", path);
	struct span magic = { head, got };
	if (span_is(magic, ELFMAG) && strstr(path_base(path), ".so")) {
		error_set(err, ERR_INPUT, "'%s' is a library, not an environment", path);
		return error_hint(err, "give the venv that contains it, or run 'envbuild match %s'", path);
	}
	if (span_is(magic, ELFMAG) && !is_python(opener->arena, path)) {
		error_set(err, ERR_INPUT, "'%s' is a program, but not Python", path);
		return error_hint(err, TARGET_KINDS);
	}
	if (span_is(magic, ELFMAG))
		return open_in_place(opener, path);
	if (span_starts(magic, "#!")) {
		error_set(err, ERR_INPUT, "'%s' is a script, not a Python executable", path);
		return error_hint(err,
				  "if it starts Python, name what \"%s -c 'import sys; print(sys.executable)'\" prints",
				  path);
	}
	static const char *const manifest_endings[] = { ".yaml", ".yml", ".lock" };
	for (size_t i = 0; i < ARRAY_SIZE(manifest_endings); i++) {
		if (str_ends(path, manifest_endings[i])) {
			error_set(err, ERR_INPUT, "'%s' describes an environment, but is not one", path);
			return error_hint(err, "build the manifest first, then name its folder under out/");
		}
	}
	AUTO(archive) struct archive_reader *reader = NULL;
	if (archive_open(&reader, path, err) < 0) {
		error_set(err, ERR_INPUT, "'%s' is neither a tar archive nor a Python executable", path);
		return error_hint(err, TARGET_KINDS);
	}
	return open_archive(opener, path, err);
}

int target_open(struct target *out, struct arena *arena, const struct settings *settings, const char *name,
		struct error *err)
{
	*out = (struct target){ .location = { .jobs = settings->jobs,
					      .cache = cache_area(arena, settings, "derived/facts") } };
	struct target_opener opener = { out, arena, settings };
	if (str_starts(name, "docker://"))
		return open_registry(&opener, name + strlen("docker://"), err);
	if (dir_exists(name))
		return open_folder(&opener, name, err);
	if (file_is_regular(name))
		return open_file(&opener, name, err);
	if (str_starts(name, "oci:"))
		return open_layout(&opener, name + strlen("oci:"), err);
	if (str_starts(name, "oci-archive:") || str_starts(name, "docker-archive:"))
		return open_archive(&opener, strchr(name, ':') + 1, err);
	const char *program = str_starts(name, "python") ? process_find_program(arena, name, getenv("PATH")) : NULL;
	if (program)
		return open_file(&opener, program, err);
	error_format(err, ERR_INPUT, "there is no file or folder '%s'", name);
	const char *build = arena_printf(arena, "out/%s", name);
	return holds(&opener, build, "rootfs") ? error_hint(err, "did you mean '%s'?", build) : -1;
}

struct target target_of_host(struct arena *arena, const struct settings *settings)
{
	return (struct target){ .location = { .root = "/", .env = pairs_from_environ(arena), .jobs = settings->jobs },
				.in_place = true };
}

bool target_was_replaced(const struct target *target)
{
	return target->rootfs_fd > 0 && !fd_is_at(target->rootfs_fd, target->location.root);
}

static const char *bytecode_cache(struct arena *arena, const struct settings *settings, const struct target *target)
{
	const char *root = target->location.root;
	const char *manifest = file_read_optional(arena, path_on_host(arena, root, IMAGE_MANIFEST));
	if (!target->image || !manifest || strstr(manifest, "\nbytecode: true\n"))
		return NULL;
	/* An image that was unpacked just now is exactly what its digest says. */
	const char *name = bytecode_cache_name(arena, target->image, target->build ? root : NULL);
	const char *dir = cache_area(arena, settings, path_join(arena, "derived/bytecode", name));
	return dir && (!target->build || bytecode_cache_drop_stale(dir, root)) ? dir : NULL;
}

int target_container(struct container *out, struct arena *arena, const struct settings *settings,
		     const struct target *target, struct error *err)
{
	const struct platform *platform = target->config.platform;
	if (platform && platform != platform_host())
		return error_set(err, ERR_HOST, "the image is for %s, and this machine is %s", platform->name,
				 platform_host()->name);
	*out = (struct container){
		.rootfs = target->location.root,
		.rootfs_fd = target->rootfs_fd,
		.user = target->config.user,
		.workdir = target->config.workdir && *target->config.workdir ? target->config.workdir : NULL,
		.gpus = true,
		.bytecode_cache = bytecode_cache(arena, settings, target),
	};
	pairs_set_all(arena, &out->env, &target->location.env);
	return 0;
}

int target_capture(struct process_result *result, struct arena *arena, const struct settings *settings,
		   const struct target *target, const struct process *command, struct error *err)
{
	if (target->in_place) {
		struct process process = *command;
		process.env = &target->location.env;
		return process_run(result, arena, &process, err);
	}
	struct container container;
	if (target_container(&container, arena, settings, target, err) < 0)
		return -1;
	container.argv = command->argv;
	container.workdir = command->workdir ? command->workdir : container.workdir;
	return runner_capture(result, arena, &container, command, err);
}
