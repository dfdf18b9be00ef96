#pragma once
/* An existing image as a base. Its layers are the lock's KIND_IMAGE_LAYER packages, lowest first, and the lowest also
 * carries what is known of the whole image. */
#include "builder/resolve/resolve.h"
#include "builder/sources/distro.h"

/* Locks the manifest's base by digest. A digest that the previous lock has for the same base stays. */
MUST_CHECK int oci_lock_image(struct resolution *resolution, struct error *err);
void oci_set_distro(struct arena *arena, struct lock *lock, const struct distro *distro);

bool oci_is_base_of(const struct lock *lock);
/* The distribution of a lock's base, be that an image or not; NULL if it is none that we know. */
const struct distro *oci_base_distro(const struct lock *lock);
/* How the base image wants to be started. */
MUST_CHECK int oci_base_config(struct image_config *out, struct arena *arena, const struct lock *lock,
			       struct error *err);
