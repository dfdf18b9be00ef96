#pragma once
/* An image in the forms that other tools take. */
#include "images/image.h"
#include "images/tar_stream.h"

/* An OCI archive, which with `for_docker` also holds Docker's manifest.json. `reference` is NAME:TAG. */
MUST_CHECK int export_archive(const struct tar_stream *tar, const struct image *image, const char *reference,
			      bool for_docker, struct error *err);

struct extra_file {
	struct archive_item item;
	struct span content;
};

struct extra_files {
	VEC_FIELDS(struct extra_file);
};

/* The layers merged into one tree, with their real modes and owners. `extras` lie above them, and may be NULL. */
MUST_CHECK int export_rootfs(const struct tar_stream *tar, const struct image *image, const struct extra_files *extras,
			     struct error *err);
/* With the files from which enroot and Apptainer take the variables and the entry point. Runs mksquashfs. */
MUST_CHECK int export_squashfs(const char *path, const struct image *image, int jobs, struct error *err);
/* The same image with zstd layers, its blobs in the empty folder `dir`. */
MUST_CHECK int export_recompress(struct image *out, struct arena *arena, const struct image *image, const char *dir,
				 int jobs, struct error *err);
