#pragma once
/* Keeps secrets, and the names of the user and the machine, out of what is shared. */
#include "common/json.h"

struct redactor;

/* Learns what to hide from the process's variables and from `more_variables`. Paths under `prefix` (or NULL) are
 * rewritten to the venv of an image. */
struct redactor *redactor_new(struct arena *arena, const struct pairs *more_variables, const char *prefix);

/* For text that people read. */
const char *redact_text(const struct redactor *redactor, struct arena *arena, const char *text);
/* Every string in it, in place. */
void redact_json(const struct redactor *redactor, json_t *json);
/* For a file that must still work: only what is surely private is overwritten, and the length stays. */
struct span redact_file(const struct redactor *redactor, struct arena *arena, struct span content);

bool variable_is_secret(const char *name);
/* By its name: keys, .env, .netrc and the like. */
bool file_is_secret(const char *path);
