#include "common/path.h"
#include "images/export/export.h"
#include "images/registry/reference.h"

static const char *blob_name(struct arena *arena, const struct image_blob *blob)
{
	return path_join(arena, "blobs/sha256", image_blob_hash(blob));
}

static int add_document(const struct tar_stream *tar, struct arena *arena, const char *path, json_t *document,
			struct error *err)
{
	struct archive_item item = { .path = path, .type = ENTRY_FILE, .mode = 0644 };
	return tar_stream_add(tar, item, json_compact(arena, json_keep(arena, document)), err);
}

static json_t *docker_manifest(struct arena *arena, const struct image *image, const char *name)
{
	json_t *layers = json_array();
	vec_each (layer, &image->layers)
		json_array_append_new(layers, json_text(blob_name(arena, layer)));
	return json_pack("[{s:s, s:[s], s:o}]", "Config", blob_name(arena, &image->config_blob), "RepoTags", name,
			 "Layers", layers);
}

static int add_blobs(const struct tar_stream *tar, struct arena *arena, const struct image *image, struct error *err)
{
	VEC(struct image_blob) blobs = { 0 };
	vec_push(arena, &blobs, image->manifest);
	vec_push(arena, &blobs, image->config_blob);
	vec_each (layer, &image->layers)
		vec_push(arena, &blobs, *layer);
	struct strlist written = { 0 };
	vec_each (blob, &blobs) {
		const char *file;
		if (strlist_add_once(arena, &written, blob->digest) &&
		    (image_blob_file(&file, arena, image, blob, err) < 0 ||
		     tar_stream_add_file(tar, blob_name(arena, blob), file, err) < 0))
			return -1;
	}
	return 0;
}

int export_archive(const struct tar_stream *tar, const struct image *image, const char *reference, bool for_docker,
		   struct error *err)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct reference parsed;
	if (reference_parse(&parsed, &arena, reference, err) < 0)
		return -1;
	if (parsed.by_digest)
		return error_set(err, ERR_INPUT, "an archive is named by a tag, not by a digest");
	const char *full_name = arena_printf(&arena, "%s/%s:%s", parsed.host, parsed.repository, parsed.name);
	json_t *descriptor = image_blob_to_json(&image->manifest);
	json_object_set_new(descriptor, "annotations",
			    json_pack("{s:s, s:s}", "io.containerd.image.name", full_name,
				      "org.opencontainers.image.ref.name", for_docker ? full_name : parsed.name));
	json_t *index = json_pack("{s:i, s:s, s:[o]}", "schemaVersion", 2, "mediaType", MEDIA_OCI_INDEX, "manifests",
				  descriptor);
	if (add_document(tar, &arena, "index.json", index, err) < 0 ||
	    add_document(tar, &arena, "oci-layout", json_pack("{s:s}", "imageLayoutVersion", "1.0.0"), err) < 0 ||
	    (for_docker &&
	     add_document(tar, &arena, "manifest.json", docker_manifest(&arena, image, full_name), err) < 0))
		return -1;
	static const char *const folders[] = { "blobs", "blobs/sha256" };
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		struct archive_item folder = { .path = folders[i], .type = ENTRY_DIR, .mode = 0755 };
		if (tar_stream_add(tar, folder, span_of(""), err) < 0)
			return -1;
	}
	return add_blobs(tar, &arena, image, err) < 0 ? -1 : tar_stream_finish(tar, err);
}
