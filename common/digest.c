#include "common/digest.h"
#include "common/arena.h"
#include <fcntl.h>
#include <openssl/evp.h>

enum { READ_CHUNK = 256 * 1024 };
static const char hex_digits[] = "0123456789abcdef";

void hasher_add(struct hasher *hasher, const void *data, size_t len)
{
	if (!hasher->context) {
		hasher->context = EVP_MD_CTX_new();
		if (!hasher->context || !EVP_DigestInit_ex(hasher->context, EVP_sha256(), NULL))
			BUG("OpenSSL has no SHA-256");
	}
	if (!EVP_DigestUpdate(hasher->context, data, len))
		BUG("SHA-256 failed");
}

void hasher_add_field(struct hasher *hasher, const char *text)
{
	hasher_add(hasher, text ? "+" : "-", 1);
	if (text)
		hasher_add(hasher, text, strlen(text) + 1);
}

struct digest hasher_finish(struct hasher *hasher)
{
	unsigned char bytes[EVP_MAX_MD_SIZE];
	unsigned len;
	hasher_add(hasher, "", 0);
	if (!EVP_DigestFinal_ex(hasher->context, bytes, &len))
		BUG("SHA-256 failed");
	hasher_cleanup(hasher);
	struct digest digest = { 0 };
	for (size_t i = 0; i < len; i++) {
		digest.hex[2 * i] = hex_digits[bytes[i] >> 4];
		digest.hex[2 * i + 1] = hex_digits[bytes[i] & 0xf];
	}
	return digest;
}

void hasher_cleanup(struct hasher *hasher)
{
	EVP_MD_CTX_free(TAKE(hasher->context));
}

struct digest digest_of(struct span bytes)
{
	struct hasher hasher = HASHER_INIT;
	hasher_add(&hasher, bytes.data, bytes.len);
	return hasher_finish(&hasher);
}

int digest_of_file(struct digest *out, const char *path, struct error *err)
{
	AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_sys(err, ERR_INPUT, "cannot open '%s'", path);
	AUTO(hasher) struct hasher hasher = HASHER_INIT;
	AUTO(heap) char *chunk = xrealloc(NULL, READ_CHUNK);
	ssize_t got;
	while ((got = TEMP_FAILURE_RETRY(read(fd, chunk, READ_CHUNK))) > 0)
		hasher_add(&hasher, chunk, got);
	if (got < 0)
		return error_sys(err, ERR_INPUT, "cannot read '%s'", path);
	*out = hasher_finish(&hasher);
	return 0;
}

bool digest_valid(const char *hex)
{
	return hex && strspn(hex, hex_digits) == 64 && !hex[64];
}

static int digit_value(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

void digest_to_bytes(const struct digest *digest, unsigned char bytes[32])
{
	for (size_t i = 0; i < 32; i++)
		bytes[i] = (unsigned char)(digit_value(digest->hex[2 * i]) << 4 | digit_value(digest->hex[2 * i + 1]));
}
