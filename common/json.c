#include "common/json.h"
#include "common/file.h"
#include "common/staged.h"
#include <stdio.h>

enum { DUMP_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(10) };

static void release_document(void *document)
{
	json_decref(document);
}

json_t *json_keep(struct arena *arena, json_t *value)
{
	arena_defer(arena, release_document, value);
	return value;
}

/* Each value but the first follows a comma or opens a list or an object. */
static size_t count_values(struct span text)
{
	size_t count = 0;
	bool in_string = false;
	for (size_t i = 0; i < text.len; i++) {
		char byte = text.data[i];
		i += byte == '\\';
		in_string ^= byte == '"';
		count += !in_string && (byte == ',' || byte == '[' || byte == '{');
	}
	return count;
}

int json_parse(json_t **out, struct arena *arena, struct span text, struct error *err)
{
	if (text.len > JSON_MAX_VALUES && count_values(text) > JSON_MAX_VALUES)
		return error_set(err, ERR_INPUT, "its JSON has more than the limit of %d values", JSON_MAX_VALUES);
	json_error_t problem;
	span_eat(&text, "\xef\xbb\xbf");
	*out = json_keep(arena, json_loadb(text.data ? text.data : "", text.len, JSON_DECODE_ANY, &problem));
	return *out ? 0 : error_set(err, ERR_INPUT, "line %d: invalid JSON: %s", problem.line, problem.text);
}

int json_read(json_t **out, struct arena *arena, const char *path, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	struct span text;
	if (file_read(&text, &scratch, path, err) < 0)
		return -1;
	return json_parse(out, arena, text, err) < 0 ? error_wrap(err, "reading '%s'", path) : 0;
}

static struct span dump(struct arena *arena, const json_t *value, size_t flags, const char *ending)
{
	AUTO(heap) char *text = json_dumps(value, flags | DUMP_FLAGS);
	if (!text)
		BUG("cannot encode JSON");
	return span_of(arena_printf(arena, "%s%s", text, ending));
}

struct span json_pretty(struct arena *arena, const json_t *value)
{
	return dump(arena, value, JSON_INDENT(2), "\n");
}

struct span json_compact(struct arena *arena, const json_t *value)
{
	return dump(arena, value, JSON_COMPACT, "");
}

int json_write(const char *path, const json_t *value, struct error *err)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	return file_replace(path, json_pretty(&scratch, value), err);
}

void json_print(const json_t *value)
{
	AUTO(arena) struct arena scratch = ARENA_INIT;
	/* As ASCII, since JSON would leave C1 controls and direction overrides for the terminal to obey. */
	fputs(dump(&scratch, value, JSON_INDENT(2) | JSON_ENSURE_ASCII, "\n").data, stdout);
}

const char *json_get_str(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

int64_t json_get_int(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

bool json_get_bool(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

struct strlist json_get_strlist(struct arena *arena, const json_t *object, const char *key)
{
	struct strlist list = { 0 };
	const json_t *array = json_object_get(object, key), *item;
	size_t index;
	json_array_foreach (array, index, item) {
		if (json_is_string(item))
			strlist_add(arena, &list, json_string_value(item));
	}
	return list;
}

struct pairs json_get_pairs(struct arena *arena, const json_t *object, const char *key)
{
	struct pairs pairs = { 0 };
	json_t *members = json_object_get(object, key), *value;
	const char *name;
	json_object_foreach (members, name, value) {
		if (json_is_string(value))
			vec_push(arena, &pairs, (struct pair){ name, json_string_value(value) });
	}
	return pairs;
}

json_t *json_text(const char *text)
{
	json_t *value = text ? json_string(text) : json_null();
	if (value)
		return value;
	AUTO(buf) struct buf escaped = BUF_INIT;
	buf_add_printable(&escaped, span_of(text));
	return json_string(buf_str(&escaped));
}

json_t *json_from_strlist(const struct strlist *list)
{
	json_t *array = json_array();
	vec_each (text, list)
		json_array_append_new(array, json_text(*text));
	return array;
}

json_t *json_from_pairs(const struct pairs *pairs)
{
	json_t *object = json_object();
	vec_each (pair, pairs)
		json_set_str(object, pair->key, pair->value);
	return object;
}

void json_set_str(json_t *object, const char *key, const char *text)
{
	if (text)
		json_object_set_new(object, key, json_text(text));
}

void json_set_strlist(json_t *object, const char *key, const struct strlist *list)
{
	if (list->len)
		json_object_set_new(object, key, json_from_strlist(list));
}

void json_set_pairs(json_t *object, const char *key, const struct pairs *pairs)
{
	if (pairs->len)
		json_object_set_new(object, key, json_from_pairs(pairs));
}
