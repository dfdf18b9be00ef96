#include "common/record.h"
#include "common/csv.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <sys/param.h>

#define HASH_PREFIX "sha256="
#define URL_SAFE_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum { HASH_BYTES = 32, HASH_DIGITS = 43 };

static bool take_last_field(struct span *row, struct span *field)
{
	const char *comma = memrchr(row->data, ',', row->len);
	if (!comma)
		return false;
	*field = span_slice(*row, comma + 1 - row->data, SIZE_MAX);
	row->len = comma - row->data;
	return true;
}

static bool is_sha256(const char *hash)
{
	const char *digits = str_starts(hash, HASH_PREFIX) ? hash + strlen(HASH_PREFIX) : "";
	return strlen(digits) == HASH_DIGITS && strspn(digits, URL_SAFE_DIGITS) == HASH_DIGITS;
}

struct map record_read_claims(struct arena *arena, struct span record)
{
	struct map claims = { 0 };
	AUTO(buf) struct buf unquoted = BUF_INIT;
	map_reserve(arena, &claims, MIN(span_count(record, '\n'), record.len / HASH_DIGITS));
	for (struct span row, hash, size; span_next_line(&record, &row);) {
		struct record_claim *claim = arena_new(arena, struct record_claim);
		if (!take_last_field(&row, &size) || !take_last_field(&row, &hash) || !span_to_u64(size, &claim->size))
			continue;
		claim->hash = arena_span(arena, hash);
		struct span path = span_starts(row, "\"") ? csv_take_field(&row, &unquoted) : row;
		if (is_sha256(claim->hash))
			map_put(arena, &claims, arena_span(arena, path), claim);
	}
	return claims;
}

const char *record_spell_hash(struct arena *arena, const struct digest *digest)
{
	unsigned char bytes[HASH_BYTES], digits[2 * HASH_BYTES];
	digest_to_bytes(digest, bytes);
	EVP_EncodeBlock(digits, bytes, sizeof(bytes));
	for (size_t i = 0; i < HASH_DIGITS; i++)
		digits[i] = digits[i] == '+' ? '-' : digits[i] == '/' ? '_' : digits[i];
	return arena_printf(arena, HASH_PREFIX "%.*s", HASH_DIGITS, digits);
}

void record_add_row(struct buf *record, const char *path, const struct record_claim *claim)
{
	buf_add_csv_field(record, path);
	if (claim)
		buf_printf(record, ",%s,%" PRIu64 "\n", claim->hash, claim->size);
	else
		buf_add_str(record, ",,\n");
}
