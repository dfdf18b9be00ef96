#include "workflows/bundle/bundle.h"

#include "common/archive_writer.h"
#include "common/file.h"
#include "common/path.h"
#include "common/product.h"
#include "common/staged.h"

json_t *recorded_command_to_json(const struct recorded_command *command)
{
	if (!command->argv.len)
		return json_null();
	return json_pack("{s:o, s:o, s:i, s:o}", "argv", json_from_strlist(&command->argv), "workdir",
			 json_text(command->workdir), "status", command->status, "output", json_text(command->output));
}

json_t *bundle_facts_to_json(const struct bundle *bundle)
{
	return json_pack("{s:i, s:s, s:o, s:b, s:o, s:o, s:o}", "format", BUNDLE_FORMAT, "envbuild", ENVBUILD_VERSION,
			 "host", json_from_pairs(&bundle->host), "has_target_gpus", bundle->has_target_gpus, "command",
			 recorded_command_to_json(&bundle->command), "packed", json_from_pairs(&bundle->packed),
			 "left_out", json_from_strlist(&bundle->left_out));
}

/* Takes `json` over. */
static int add_json(struct archive_writer *writer, const char *name, json_t *json, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	return archive_writer_add(writer, name, false, json_pretty(&scratch, json_keep(&scratch, json)), err);
}

static int add_records(struct archive_writer *writer, const struct bundle *bundle, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(buf) struct buf summary = BUF_INIT;
	bundle_write_summary(&summary, bundle);
	json_t *facts = bundle_facts_to_json(bundle);
	json_object_set_new(facts, "binaries", binaries_to_json(&bundle->binaries));
	if (add_json(writer, BUNDLE_FACTS, facts, err) < 0 ||
	    archive_writer_add(writer, BUNDLE_SUMMARY, false, buf_span(&summary), err) < 0 ||
	    archive_writer_add(writer, BUNDLE_MANIFEST, false,
			       span_of(manifest_normalised(&scratch, &bundle->manifest)), err) < 0 ||
	    (bundle->lock && add_json(writer, BUNDLE_LOCK, lock_to_json(bundle->lock), err) < 0))
		return -1;
	return add_json(writer, BUNDLE_REPORT, report_to_json(&bundle->report), err);
}

static int add_packed(struct archive_writer *writer, const char *dir, const char *name, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	const char *path = path_join(&scratch, dir, name);
	struct span content;
	if (file_map(&content, &scratch, path, err) < 0)
		return -1;
	return archive_writer_add(writer, name, access(path, X_OK) == 0, content, err);
}

int bundle_save(const struct bundle *bundle, const char *path, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	AUTO(staged) struct staged file = STAGED_INIT;
	AUTO(archive_writer) struct archive_writer *writer = NULL;
	const char *dir = path_dir(&scratch, path);
	if (dir_make(dir, err) < 0 || staged_open(&file, dir, err) < 0 ||
	    archive_writer_open(&writer, file.fd, str_ends(path, "gz") ? ARCHIVE_TAR_GZIP : ARCHIVE_TAR, path, err) <
		    0 ||
	    add_records(writer, bundle, err) < 0)
		return -1;
	vec_each (packed, &bundle->packed)
		if (add_packed(writer, bundle->dir, packed->key, err) < 0)
			return -1;
	return archive_writer_finish(writer, err) < 0 ? -1 : staged_commit(&file, path, err);
}
