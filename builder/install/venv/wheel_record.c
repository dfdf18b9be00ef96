/* Like pip and uv, we carry over the hashes of the wheel's own RECORD for files that are installed unchanged: the
 * lock's hash already covers them, and hashing everything once more would add a tenth to a build. */
#include "builder/install/venv/venv.h"
#include "builder/install/venv/wheel.h"
#include "common/digest.h"
#include "common/path.h"
#include "common/record.h"
#include "common/url.h"

static int hash_of(const char **out, struct arena *arena, const struct wheel *wheel, const struct unit_entry *entry,
		   const struct map *claims, struct error *err)
{
	const struct zip_member *member =
		entry->number < wheel->members.len ? wheel->members.items[entry->number] : NULL;
	bool unchanged = member && member->size == entry->item.size && member->crc32 == entry->crc32;
	const struct record_claim *claim = unchanged ? map_get(claims, member->name) : NULL;
	if (claim && claim->size == member->size) {
		*out = claim->hash;
		return 0;
	}
	struct digest digest;
	if (digest_of_file(&digest, unit_file_path(wheel->unit, entry).text, err) < 0)
		return -1;
	*out = record_spell_hash(arena, &digest);
	return 0;
}

static int read_claims(struct map *out, struct arena *arena, const struct wheel *wheel, struct error *err)
{
	AUTO(buf) struct buf original = BUF_INIT;
	if (wheel_read_metadata(&original, wheel, "RECORD", err) < 0)
		return -1;
	*out = record_read_claims(arena, buf_span(&original));
	return 0;
}

static int add_rows(struct buf *record, const struct wheel *wheel, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct map claims;
	if (read_claims(&claims, &scratch, wheel, err) < 0)
		return -1;
	/* By path, so an entry that a later one replaced is not listed. */
	vec_each (indexed, &wheel->unit->indexes) {
		const struct unit_entry *entry = &wheel->unit->entries.items[*(const size_t *)indexed->value];
		AUTO(arena) struct arena row = ARENA_INIT;
		const char *hash;
		if (hash_of(&hash, &row, wheel, entry, &claims, err) < 0)
			return -1;
		record_add_row(record, path_relative(&row, wheel->site_packages, entry->item.path),
			       &(struct record_claim){ hash, entry->item.size });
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
	AUTO(buf) struct buf record = BUF_INIT;
	if (add_metadata(wheel, "INSTALLER", span_of("envbuild\n"), err) < 0 ||
	    (origin && add_metadata(wheel, "direct_url.json", span_of(origin), err) < 0) ||
	    add_rows(&record, wheel, err) < 0)
		return -1;
	record_add_row(&record, path_join(wheel->arena, wheel->dist_info, "RECORD"), NULL);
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
