#include "common/digest.h"
#include "common/file.h"
#include "common/parallel.h"
#include "common/path.h"
#include "common/staged.h"
#include "images/export/export.h"
#include <zstd.h>

#define ZSTD_LAYER "application/vnd.oci.image.layer.v1.tar+zstd"

enum { CHUNK = 256 << 10 };

DEFINE_POINTER_CLEANUP(compressor, ZSTD_CCtx, ZSTD_freeCCtx)

struct recompression {
	const struct image *image;
	const char *dir;
	struct new_layer {
		struct digest digest;
		uint64_t size;
	} * layers;
};

static int compress_stream(struct new_layer *out, struct archive_reader *reader, const struct staged *file,
			   struct error *err)
{
	AUTO(compressor) ZSTD_CCtx *compressor = ZSTD_createCCtx();
	AUTO(hasher) struct hasher hasher = HASHER_INIT;
	AUTO(heap) char *plain = xrealloc(NULL, CHUNK);
	AUTO(heap) char *packed = xrealloc(NULL, CHUNK);
	for (ssize_t got = 1; got;) {
		if ((got = archive_read(reader, plain, CHUNK, err)) < 0)
			return -1;
		ZSTD_inBuffer input = { plain, got, 0 };
		size_t pending;
		do {
			ZSTD_outBuffer output = { packed, CHUNK, 0 };
			pending = ZSTD_compressStream2(compressor, &output, &input, got ? ZSTD_e_continue : ZSTD_e_end);
			if (ZSTD_isError(pending))
				return error_set(err, ERR_HOST, "zstd failed: %s", ZSTD_getErrorName(pending));
			hasher_add(&hasher, packed, output.pos);
			out->size += output.pos;
			if (fd_write_all(file->fd, packed, output.pos, file->path, err) < 0)
				return -1;
		} while (got ? input.pos < input.size : pending);
	}
	out->digest = hasher_finish(&hasher);
	return 0;
}

static int recompress_layer(void *context, size_t index, struct error *err)
{
	struct recompression *job = context;
	struct new_layer *layer = &job->layers[index];
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(archive) struct archive_reader *reader = NULL;
	AUTO(staged) struct staged file = STAGED_INIT;
	const char *source;
	if (image_blob_file(&source, &arena, job->image, &job->image->layers.items[index], err) < 0 ||
	    archive_open_stream(&reader, source, err) < 0 || staged_open(&file, job->dir, err) < 0 ||
	    compress_stream(layer, reader, &file, err) < 0)
		return -1;
	return staged_commit(&file, path_join(&arena, job->dir, layer->digest.hex), err);
}

int export_recompress(struct image *out, struct arena *arena, const struct image *image, const char *dir, int jobs,
		      struct error *err)
{
	struct recompression job = { image, dir, arena_array(arena, struct new_layer, image->layers.len) };
	const char *config;
	if (parallel_for(image->layers.len, jobs, recompress_layer, &job, err) < 0 ||
	    image_blob_file(&config, arena, image, &image->config_blob, err) < 0 ||
	    file_link_or_copy(config, path_join(arena, dir, image_blob_hash(&image->config_blob)), err) < 0)
		return -1;

	*out = (struct image){ .config_blob = image->config_blob,
			       .config_document = image->config_document,
			       .config = image->config,
			       .blob_dir = dir };
	out->config_blob.media_type = MEDIA_OCI_CONFIG;
	json_t *layers = json_array();
	for (size_t i = 0; i < image->layers.len; i++) {
		struct image_blob layer = { ZSTD_LAYER, arena_printf(arena, "sha256:%s", job.layers[i].digest.hex),
					    image->layers.items[i].diff_id, job.layers[i].size };
		json_array_append_new(layers, image_blob_to_json(vec_push(arena, &out->layers, layer)));
	}
	AUTO(json)
	json_t *manifest = json_pack("{s:i, s:s, s:o, s:o}", "schemaVersion", 2, "mediaType", MEDIA_OCI_MANIFEST,
				     "config", image_blob_to_json(&out->config_blob), "layers", layers);
	struct span text = json_compact(arena, manifest);
	out->manifest = image_blob_of(arena, MEDIA_OCI_MANIFEST, text);
	return file_write(path_join(arena, dir, image_blob_hash(&out->manifest)), text, 0644, err);
}
