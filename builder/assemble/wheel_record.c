/* Like pip and uv, we carry over the hashes of the wheel's own RECORD for files that are installed unchanged: the
 * lock's hash already covers them, and hashing everything once more would add a tenth to a build. */
#include "builder/assemble/venv.h"
#include "builder/assemble/wheel.h"
#include "common/digest.h"
#include "common/path.h"
#include "common/url.h"
#include <inttypes.h>
#include <openssl/evp.h>

#define HASH_PREFIX "sha256="
#define URL_SAFE_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

enum { HASH_BYTES = 32, HASH_DIGITS = 43 };

struct claim {
	const char *hash;
	uint64_t size;
};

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

/* A row that is unusual in any way, such as a quoted one, matches no member, whose hash is then computed. */
static struct map read_claims(struct arena *arena, struct span record)
{
	struct map claims = { 0 };
	for (struct span row, hash, size; span_next_line(&record, &row);) {
		struct claim *claim = arena_new(arena, struct claim);
		if (!take_last_field(&row, &size) || !take_last_field(&row, &hash) || !span_to_u64(size, &claim->size))
			continue;
		claim->hash = arena_span(arena, hash);
		if (is_sha256(claim->hash))
			map_put(arena, &claims, arena_span(arena, row), claim);
	}
	return claims;
}

static const char *spell_hash(struct arena *arena, const struct digest *digest)
{
	unsigned char bytes[HASH_BYTES], digits[2 * HASH_BYTES];
	digest_to_bytes(digest, bytes);
	EVP_EncodeBlock(digits, bytes, sizeof(bytes));
	for (size_t i = 0; i < HASH_DIGITS; i++)
		digits[i] = digits[i] == '+' ? '-' : digits[i] == '/' ? '_' : digits[i];
	return arena_printf(arena, HASH_PREFIX "%.*s", HASH_DIGITS, digits);
}

static int hash_of(const char **out, const struct wheel *wheel, const struct unit_entry *entry,
		   const struct map *claims, struct error *err)
{
	const struct zip_member *member =
		entry->number < wheel->members.len ? wheel->members.items[entry->number] : NULL;
	bool unchanged = member && member->size == entry->item.size && member->crc32 == entry->crc32;
	const struct claim *claim = unchanged ? map_get(claims, member->name) : NULL;
	if (claim && claim->size == member->size) {
		*out = claim->hash;
		return 0;
	}
	struct digest digest;
	if (digest_of_file(&digest, unit_file_path(wheel->unit, entry).text, err) < 0)
		return -1;
	*out = spell_hash(wheel->arena, &digest);
	return 0;
}

static void add_csv_field(struct buf *out, const char *text)
{
	if (!strpbrk(text, ",\"\r\n")) {
		buf_add_str(out, text);
		return;
	}
	buf_add_char(out, '"');
	for (; *text; text++) {
		if (*text == '"')
			buf_add_char(out, '"');
		buf_add_char(out, *text);
	}
	buf_add_char(out, '"');
}

static int add_rows(struct buf *record, const struct wheel *wheel, const struct map *claims, struct error *err)
{
	/* By path, so an entry that a later one replaced is not listed. */
	vec_each (indexed, &wheel->unit->indexes) {
		const struct unit_entry *entry = &wheel->unit->entries.items[*(const size_t *)indexed->value];
		const char *hash;
		if (hash_of(&hash, wheel, entry, claims, err) < 0)
			return -1;
		add_csv_field(record, path_relative(wheel->arena, wheel->site_packages, entry->item.path));
		buf_printf(record, ",%s,%" PRIu64 "\n", hash, entry->item.size);
	}
	return 0;
}

static int add_metadata(struct wheel *wheel, const char *name, struct span content, struct error *err)
{
	const char *path = arena_printf(wheel->arena, "%s/%s/%s", wheel->site_packages, wheel->dist_info, name);
	return unit_add_file(wheel->unit, path, 0644, content, err);
}

int wheel_record_installation(struct wheel *wheel, struct error *err)
{
	const char *origin = wheel_direct_url(wheel->arena, wheel->package);
	struct span original;
	if (add_metadata(wheel, "INSTALLER", span_of("envbuild\n"), err) < 0 ||
	    (origin && add_metadata(wheel, "direct_url.json", span_of(origin), err) < 0) ||
	    wheel_read_metadata(&original, wheel, "RECORD", err) < 0)
		return -1;

	struct map claims = read_claims(wheel->arena, original);
	AUTO(buf) struct buf record = BUF_INIT;
	if (add_rows(&record, wheel, &claims, err) < 0)
		return -1;
	add_csv_field(&record, path_join(wheel->arena, wheel->dist_info, "RECORD"));
	buf_add_str(&record, ",,\n");
	return add_metadata(wheel, "RECORD", buf_span(&record), err);
}

/* "git+URL@COMMIT#subdirectory=DIR" */
static json_t *describe_checkout(struct arena *arena, const char *address)
{
	struct span url = span_of(address), fragment, ignored, subdirectory;
	span_eat(&url, "git+");
	span_cut(url, "#", &url, &fragment);
	const char *at = memrchr(url.data, '@', url.len);
	if (!at)
		return NULL;
	json_t *origin = json_object(), *checkout = json_object();
	json_set_str(origin, "url",
		     url_without_credentials(arena, arena_span(arena, (struct span){ url.data, at - url.data })));
	json_set_str(checkout, "vcs", "git");
	json_set_str(checkout, "commit_id", arena_span(arena, span_slice(url, at + 1 - url.data, SIZE_MAX)));
	json_object_set_new(origin, "vcs_info", checkout);
	if (span_cut(fragment, "subdirectory=", &ignored, &subdirectory))
		json_set_str(origin, "subdirectory", arena_span(arena, subdirectory));
	return origin;
}

static json_t *describe_archive(const char *url, const char *sha256)
{
	return json_pack("{s:o, s:{s:{s:s}}}", "url", json_text(url), "archive_info", "hashes", "sha256", sha256);
}

const char *wheel_direct_url(struct arena *arena, const struct locked_package *package)
{
	AUTO(json) json_t *origin = NULL;
	if (str_is(package->source, "git") && package->path)
		origin = describe_checkout(arena, package->path);
	else if (str_is(package->source, "url") && package->path)
		origin = describe_archive(url_without_credentials(arena, package->path), package->sha256);
	else if (str_is(package->source, "local")) /* its real folder would tie the image to this machine */
		origin = describe_archive(url_append(arena, "file:///", package->file), package->sha256);
	return origin ? json_compact(arena, origin).data : NULL;
}
