#pragma once
/* MessagePack, in which a sharded index is written, read as JSON. */
#include "common/json.h"

/* Binary strings, which hold hashes, become hexadecimal text. Damage is ERR_INTEGRITY. The result lives as long as
 * the arena. */
MUST_CHECK int msgpack_parse(json_t **out, struct arena *arena, struct span bytes, struct error *err);
