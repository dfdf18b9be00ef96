#include "builder/sources/apt/index.h"
#include "builder/sources/apt/control.h"
#include "builder/sources/apt/version.h"
#include "common/parallel.h"
#include "common/strlist.h"

enum {
	READ_SIZE = 1 << 20,
	/* Debian's longest stanza has under 100 kB, and its whole index 60 MB. */
	MAX_STANZA_SIZE = 8 << 20,
	MAX_INDEX_SIZE = 512 << 20,
	MAX_KEPT_SIZE = 128 << 20,
};

static const char *const kept_fields[] = {
	"Package", "Version",  "Architecture", "Essential", "Priority", "Source", "Pre-Depends",
	"Depends", "Provides", "Conflicts",    "Breaks",    "Filename", "Size",	  "SHA256",
};

static bool is_kept(struct span name)
{
	for (size_t i = 0; i < ARRAY_SIZE(kept_fields); i++)
		if (span_is_nocase(name, kept_fields[i]))
			return true;
	return false;
}

static void condense_stanza(struct buf *out, struct span stanza)
{
	struct control_field field;
	while (control_next_field(&stanza, &field)) {
		if (is_kept(field.name)) {
			buf_add_span(out, field.text);
			buf_add_char(out, '\n');
		}
	}
	buf_add_char(out, '\n');
}

/* Until the end of the file, the last stanza stays in `pending`, since more of it may follow. */
static void condense_pending(struct buf *out, struct buf *pending, bool at_end)
{
	struct span rest = buf_span(pending), stanza;
	while (control_next_stanza(&rest, &stanza)) {
		if (!rest.len && !at_end) {
			size_t kept = pending->data + pending->len - stanza.data;
			memmove(pending->data, stanza.data, kept);
			buf_resize(pending, kept);
			return;
		}
		condense_stanza(out, stanza);
	}
	buf_resize(pending, 0);
}

static int check_size(const char *subject, uint64_t size, int limit, struct error *err)
{
	if (size > (uint64_t)limit)
		return error_set(err, ERR_INTEGRITY, "%s larger than the limit of %d MiB", subject, limit >> 20);
	return 0;
}

struct condensing {
	struct archive_reader *packages;
	struct buf *out, *pending, *next;
	bool at_end;
};

/* Nothing else can start before the index is read, so one part is condensed while the next is decompressed. */
static int read_or_condense(void *context, size_t index, struct error *err)
{
	const struct condensing *state = context;
	if (index == 0) {
		ssize_t got = state->at_end ? 0
					    : archive_read(state->packages, buf_reserve(state->next, READ_SIZE),
							   READ_SIZE, err);
		if (got < 0)
			return -1;
		buf_resize(state->next, got);
		return 0;
	}
	condense_pending(state->out, state->pending, state->at_end);
	if (check_size("a stanza is", state->pending->len, MAX_STANZA_SIZE, err) < 0)
		return -1;
	return check_size("its names, versions and relations are", state->out->len, MAX_KEPT_SIZE, err);
}

int deb_index_condense(struct buf *out, struct archive_reader *packages, struct error *err)
{
	AUTO(buf) struct buf pending = BUF_INIT;
	AUTO(buf) struct buf next = BUF_INIT;
	struct condensing state = { packages, out, &pending, &next };
	for (uint64_t total = 0; parallel_for(2, 2, read_or_condense, &state, err) == 0;) {
		if (state.at_end)
			return 0;
		total += next.len;
		if (check_size("it is", total, MAX_INDEX_SIZE, err) < 0)
			return -1;
		state.at_end = !next.len;
		buf_add_span(&pending, buf_span(&next));
		buf_resize(&next, 0);
	}
	return -1;
}

static void add_offer(struct deb_index *index, struct arena *arena, const char *name, const char *version,
		      const struct deb *deb)
{
	struct deb_offer *offer = arena_new(arena, struct deb_offer);
	*offer = (struct deb_offer){ deb, version, map_get(&index->offers, name) };
	map_put(arena, &index->offers, name, offer);
}

static int add_provided(struct deb_index *index, struct arena *arena, const struct deb *deb, struct span provides,
			struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct deb_clauses provided = { 0 };
	if (deb_clauses_parse(&provided, &scratch, provides, index->arch, err) < 0)
		return error_wrap(err, "package '%s'", deb->name);
	vec_each (clause, &provided)
		vec_each (relation, clause)
			add_offer(index, arena, arena_str(arena, relation->name), arena_str(arena, relation->version),
				  deb);
	return 0;
}

/* The fields that every stanza is read for. */
struct heading {
	struct span name, version, arch, essential, provides, status;
};

static struct heading read_heading(struct span stanza)
{
	struct heading heading = { 0 };
	struct control_field field;
	while (control_next_field(&stanza, &field)) {
		if (span_is_nocase(field.name, "Package"))
			heading.name = field.value;
		else if (span_is_nocase(field.name, "Version"))
			heading.version = field.value;
		else if (span_is_nocase(field.name, "Architecture"))
			heading.arch = field.value;
		else if (span_is_nocase(field.name, "Essential"))
			heading.essential = field.value;
		else if (span_is_nocase(field.name, "Provides"))
			heading.provides = field.value;
		else if (span_is_nocase(field.name, "Status"))
			heading.status = field.value;
	}
	return heading;
}

static int add_stanza(struct deb_index *index, struct arena *arena, struct span stanza, const struct deb_origin *origin,
		      struct error *err)
{
	struct heading heading = read_heading(stanza);
	if (origin->installed && !span_ends(heading.status, " installed"))
		return 0;
	if (!deb_name_valid(heading.name) || !heading.version.len)
		return error_set(err, ERR_INTEGRITY, "the stanza of '" SPAN_FORMAT "' lacks a valid Package or Version",
				 SPAN_ARGS(heading.name));
	if (heading.arch.len && !span_is(heading.arch, index->arch) && !span_is(heading.arch, "all"))
		return 0;

	struct deb *deb = arena_new(arena, struct deb);
	*deb = (struct deb){
		.name = arena_span(arena, heading.name),
		.version = arena_span(arena, heading.version),
		.stanza = stanza,
		.origin = origin,
	};
	add_offer(index, arena, deb->name, deb->version, deb);
	if (span_is(heading.essential, "yes") && !origin->not_automatic)
		vec_push(arena, &index->essential, deb);
	return heading.provides.len ? add_provided(index, arena, deb, heading.provides, err) : 0;
}

int deb_index_add(struct deb_index *index, struct arena *arena, struct span text, const struct deb_origin *origin,
		  struct error *err)
{
	struct span stanza;
	while (control_next_stanza(&text, &stanza))
		if (add_stanza(index, arena, stanza, origin, err) < 0)
			return -1;
	return 0;
}

const struct deb *deb_index_newest(const struct deb_index *index, const char *name)
{
	const struct deb *newest = NULL;
	for (const struct deb_offer *offer = map_get(&index->offers, name); offer; offer = offer->next)
		if (str_is(offer->deb->name, name) &&
		    (!newest || deb_version_compare(offer->deb->version, newest->version) > 0))
			newest = offer->deb;
	return newest;
}

const char *deb_index_closest(const struct deb_index *index, const char *name)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct strlist names = { 0 };
	vec_each (entry, &index->offers)
		strlist_add(&scratch, &names, entry->key);
	return strlist_closest(&names, name);
}
