#pragma once
/* SHA-256. Not for verify/, which is linked statically without OpenSSL. */
#include "common/error.h"
#include "common/span.h"

struct digest {
	char hex[65];
};

struct hasher {
	void *context;
};

#define HASHER_INIT ((struct hasher){ 0 })

void hasher_add(struct hasher *hasher, const void *data, size_t len);
/* Adds the text and a terminator, so that fields of a cache key cannot run together. NULL differs from "". */
void hasher_add_field(struct hasher *hasher, const char *text);
/* Leaves the hasher ready for new input. */
struct digest hasher_finish(struct hasher *hasher);
void hasher_cleanup(struct hasher *hasher);

struct digest digest_of(struct span bytes);
MUST_CHECK int digest_of_file(struct digest *out, const char *path, struct error *err);
/* 64 lower-case hexadecimal digits. */
bool digest_valid(const char *hex);
void digest_to_bytes(const struct digest *digest, unsigned char bytes[32]);
