#include "builder/sources/oci/oci.h"
#include "builder/assemble/steps.h"
#include "builder/sources/source.h"
#include "common/file.h"
#include "common/path.h"
#include "images/registry/registry.h"

#define LAYOUT_PREFIX "oci:"
#define REGISTRY_PREFIX "docker://"

/* Details of the lowest layer. */
#define IMAGE_REQUESTED "requested"
#define IMAGE_CONFIG "config"
#define IMAGE_DISTRO "distro"

static struct locked_package *lowest_layer(const struct lock *lock)
{
	vec_each (package, &lock->packages)
		if (package->kind == KIND_IMAGE_LAYER)
			return package;
	return NULL;
}

bool oci_is_base_of(const struct lock *lock)
{
	return lowest_layer(lock) != NULL;
}

void oci_set_distro(struct arena *arena, struct lock *lock, const struct distro *distro)
{
	pairs_set(arena, &lowest_layer(lock)->details, IMAGE_DISTRO, distro->name);
}

const struct distro *oci_base_distro(const struct lock *lock)
{
	const struct locked_package *lowest = lowest_layer(lock);
	return distro_find(lowest ? pairs_get(&lowest->details, IMAGE_DISTRO) : lock->base);
}

int oci_base_config(struct image_config *out, struct arena *arena, const struct lock *lock, struct error *err)
{
	json_t *document;
	if (json_parse(&document, arena, span_of(pairs_get(&lowest_layer(lock)->details, IMAGE_CONFIG)), err) < 0)
		return error_wrap(err, "reading the base image's configuration in the lock");
	*out = image_config_from_json(arena, document);
	out->platform = lock->platform;
	return 0;
}

static bool keep_previous(struct resolution *resolution)
{
	const struct lock *previous = resolution->options.previous;
	const struct locked_package *lowest = previous ? lowest_layer(previous) : NULL;
	if (!lowest || previous->platform != resolution->lock->platform ||
	    !str_is(pairs_get(&lowest->details, IMAGE_REQUESTED), resolution->builder->manifest->base))
		return false;
	resolution->lock->base = previous->base;
	vec_each (package, &previous->packages)
		if (package->kind == KIND_IMAGE_LAYER)
			vec_push(resolution->arena, &resolution->lock->packages, *package);
	return true;
}

static int make_staging(const char **dir, struct arena *arena, const struct store *store, const char *reference,
			struct error *err)
{
	if (store->offline)
		return error_set(err, ERR_NETWORK, "'%s' is not in the cache, and we are offline", reference);
	return store_make_scratch(dir, arena, store, err);
}

/* `place` is the base without its tag or digest: where its blobs are. */
static int open_base(struct image *image, const char **place, const struct resolution *resolution, struct error *err)
{
	struct arena *arena = resolution->arena;
	const struct manifest *manifest = resolution->builder->manifest;
	const struct platform *platform = resolution->lock->platform;
	struct span base = span_of(manifest->base);
	if (span_eat(&base, LAYOUT_PREFIX)) {
		const char *location = path_absolute(arena, manifest->dir, base.data);
		const char *tag = dir_exists(location) ? NULL : strrchr(base.data, ':');
		*place = arena_printf(arena, LAYOUT_PREFIX "%.*s", tag ? (int)(tag - base.data) : (int)base.len,
				      base.data);
		return image_open_layout(image, arena, location, platform, err);
	}
	const char *staging;
	span_eat(&base, REGISTRY_PREFIX);
	if (make_staging(&staging, arena, resolution->builder->store, manifest->base, err) < 0 ||
	    image_open_registry(image, arena, base.data, staging, platform, err) < 0)
		return -1;
	const struct reference *reference = registry_reference(image->registry);
	*place = arena_printf(arena, REGISTRY_PREFIX "%s/%s", reference->host, reference->repository);
	return 0;
}

int oci_lock_image(struct resolution *resolution, struct error *err)
{
	struct arena *arena = resolution->arena;
	struct lock *lock = resolution->lock;
	struct image image;
	const char *place;
	if (keep_previous(resolution))
		return 0;
	if (open_base(&image, &place, resolution, err) < 0)
		return -1;
	if (!image.layers.len)
		return error_set(err, ERR_INPUT, "the image has no layers");

	lock->base = arena_printf(arena, "%s@%s", place, image.manifest.digest);
	vec_each (layer, &image.layers) {
		struct locked_package package = {
			.name = arena_printf(arena, "base-layer-%td", layer - image.layers.items + 1),
			.source = "oci",
			.kind = KIND_IMAGE_LAYER,
			.role = ROLE_BASE,
			.file = image_blob_hash(layer),
			.path = place,
			.sha256 = image_blob_hash(layer),
			.size = layer->size,
		};
		pairs_set(arena, &package.details, "diff_id", layer->diff_id);
		pairs_set(arena, &package.details, "media_type", layer->media_type ?: "");
		vec_push(arena, &lock->packages, package);
	}
	struct pairs *details = &lowest_layer(lock)->details;
	pairs_set(arena, details, IMAGE_REQUESTED, resolution->builder->manifest->base);
	pairs_set(arena, details, IMAGE_CONFIG,
		  json_compact(arena, json_keep(arena, image_config_to_json(&image.config))).data);
	return 0;
}

static int pull_layer(struct blob *out, struct arena *arena, const struct store *store,
		      const struct locked_package *package, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct image_blob layer = { .digest = arena_printf(&scratch, "sha256:%s", package->sha256),
				    .size = package->size };
	struct registry *registry;
	const char *staging;
	if (make_staging(&staging, &scratch, store, package->path, err) < 0)
		return -1;
	const char *path = path_join(&scratch, staging, package->sha256);
	if (registry_open(&registry, &scratch, package->path, false, err) < 0 ||
	    registry_download(registry, &layer, path, err) < 0)
		return -1;
	return store_import(out, arena, store, path, package->sha256, err);
}

static int fetch_layer(struct blob *out, struct arena *arena, const struct builder *builder, const struct lock *lock,
		       const struct locked_package *package, struct error *err)
{
	struct span place = span_of(package->path);
	if (span_starts(place, REGISTRY_PREFIX))
		return pull_layer(out, arena, builder->store, package, err);
	if (!span_eat(&place, LAYOUT_PREFIX))
		return error_set(err, ERR_INPUT, "the lock does not say which image it belongs to");
	const char *layout = path_absolute(arena, builder->manifest ? builder->manifest->dir : NULL, place.data);
	const char *path = arena_printf(arena, "%s/blobs/sha256/%s", layout, package->sha256);
	if (file_exists(path))
		return store_import(out, arena, builder->store, path, package->sha256, err);
	error_format(err, ERR_INPUT, "'%s' no longer holds the locked image", layout);
	return error_hint(err, "to take the one that it holds now, run `envbuild lock MANIFEST --upgrade`");
}

const struct source source_oci = { "oci", fetch_layer };

/* Whiteouts stay in the unit, and are applied when the units are merged. */
static int unpack_layer(struct unit *unit, const struct lock *lock, const struct locked_package *package,
			const char *file, struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(archive) struct archive_reader *tar = NULL;
	if (archive_open(&tar, file, err) < 0)
		return -1;
	struct archive_item item;
	int more;
	while ((more = archive_next(tar, &item, err)) > 0)
		if (unit_add_item(unit, path_join(&arena, "/", item.path), &item, tar, err) < 0)
			return -1;
	return more;
}

const struct unpacker image_layer_unpacker = { .unpack = unpack_layer };
