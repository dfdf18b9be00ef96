#pragma once
/* Conveniences over jansson. Getters accept NULL and wrong types, and then yield NULL, 0 or nothing. */
#include "common/error.h"
#include "common/strlist.h"
#include <jansson.h>

DEFINE_POINTER_CLEANUP(json, json_t, json_decref)

/* A value takes up to 250 bytes of memory, and as few as 3 of text. */
enum { JSON_MAX_VALUES = 2000000 };

/* The document lives as long as the arena, so its strings can be borrowed. Failures are ERR_INPUT. */
MUST_CHECK int json_parse(json_t **out, struct arena *arena, struct span text, struct error *err);
MUST_CHECK int json_read(json_t **out, struct arena *arena, const char *path, struct error *err);
/* Lets the arena own a new value. */
json_t *json_keep(struct arena *arena, json_t *value);
/* Indented, keys in the order of insertion, with a final newline. */
struct span json_pretty(struct arena *arena, const json_t *value);
struct span json_compact(struct arena *arena, const json_t *value);
/* Replaces the file in one step. */
MUST_CHECK int json_write(const char *path, const json_t *value, struct error *err);
/* A command's result, on stdout. */
void json_print(const json_t *value);

const char *json_get_str(const json_t *object, const char *key);
int64_t json_get_int(const json_t *object, const char *key);
bool json_get_bool(const json_t *object, const char *key);
struct strlist json_get_strlist(struct arena *arena, const json_t *object, const char *key);
struct pairs json_get_pairs(struct arena *arena, const json_t *object, const char *key);

/* Like json_string, but invalid UTF-8 is escaped instead of refused. NULL gives null. */
json_t *json_text(const char *text);
json_t *json_from_strlist(const struct strlist *list);
json_t *json_from_pairs(const struct pairs *pairs);
/* The setters leave the key out for NULL or an empty list. */
void json_set_str(json_t *object, const char *key, const char *text);
void json_set_strlist(json_t *object, const char *key, const struct strlist *list);
void json_set_pairs(json_t *object, const char *key, const struct pairs *pairs);
