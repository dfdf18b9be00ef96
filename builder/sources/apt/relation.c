/* Debian Policy, section 7.1. */
#include "builder/sources/apt/relation.h"
#include "builder/sources/apt/version.h"
#include <ctype.h>

/* Longer ones first. A lone < or > is the old spelling of <= or >=. */
static const struct {
	const char *text;
	unsigned accepted;
} operators[] = {
	{ "<<", RELATION_EARLIER },
	{ "<=", RELATION_EARLIER | RELATION_EQUAL },
	{ ">>", RELATION_LATER },
	{ ">=", RELATION_LATER | RELATION_EQUAL },
	{ "==", RELATION_EQUAL },
	{ "=", RELATION_EQUAL },
	{ "<", RELATION_EARLIER | RELATION_EQUAL },
	{ ">", RELATION_LATER | RELATION_EQUAL },
};

static struct span take_name(struct span *rest)
{
	size_t len = 0;
	while (len < rest->len &&
	       (isalnum((unsigned char)rest->data[len]) || (rest->data[len] && strchr("+-._", rest->data[len]))))
		len++;
	struct span name = { rest->data, len };
	*rest = span_slice(*rest, len, rest->len);
	return name;
}

bool deb_name_valid(struct span name)
{
	struct span rest = name;
	return take_name(&rest).len && !rest.len && isalnum((unsigned char)name.data[0]);
}

static bool parse_restriction(struct deb_relation *relation, struct arena *arena, struct span text)
{
	if (span_ends(text, ")") && span_eat(&text, "("))
		text = span_trim(span_slice(text, 0, text.len - 1));
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		if (span_eat(&text, operators[i].text)) {
			relation->accepted = operators[i].accepted;
			relation->version = arena_span(arena, span_trim(text));
			return relation->version[0] != '\0';
		}
	}
	return false;
}

static bool parse_relation(struct deb_relation *out, struct arena *arena, struct span text, const char *arch)
{
	struct span name = take_name(&text);
	if (span_eat(&text, ":")) {
		struct span qualifier = take_name(&text);
		if (!span_is(qualifier, "any") && !span_is(qualifier, "native") && !span_is(qualifier, arch))
			name.len = text.data - name.data;
	}
	*out = (struct deb_relation){ .name = arena_span(arena, name) };
	text = span_trim(text);
	return name.len && (!text.len || parse_restriction(out, arena, text));
}

int deb_clauses_parse(struct deb_clauses *out, struct arena *arena, struct span text, const char *arch,
		      struct error *err)
{
	struct span alternatives, alternative;
	while (span_next(&text, ',', &alternatives)) {
		alternatives = span_trim(alternatives);
		if (!alternatives.len)
			continue;
		struct deb_clause clause = { .text = arena_span(arena, alternatives) };
		while (span_next(&alternatives, '|', &alternative)) {
			struct deb_relation relation;
			if (!parse_relation(&relation, arena, span_trim(alternative), arch))
				return error_set(err, ERR_INPUT,
						 "'%s' is not a package's name with an optional version", clause.text);
			vec_push(arena, &clause, relation);
		}
		vec_push(arena, out, clause);
	}
	return 0;
}

bool deb_relation_accepts(const struct deb_relation *relation, const char *version)
{
	if (!relation->version)
		return true;
	if (!version)
		return false;
	int order = deb_version_compare(version, relation->version);
	return relation->accepted & (order < 0 ? RELATION_EARLIER : order > 0 ? RELATION_LATER : RELATION_EQUAL);
}
