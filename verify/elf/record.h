#pragma once
/* Checked reads from untrusted bytes, which need not be aligned. */
#include "common/span.h"

static inline bool range_fits(struct span bytes, uint64_t offset, uint64_t len)
{
	return offset <= bytes.len && len <= bytes.len - offset;
}

/* Zeroes `out` where the bytes do not reach. */
static inline bool record_read(void *out, size_t size, struct span bytes, uint64_t offset)
{
	if (!range_fits(bytes, offset, size)) {
		memset(out, 0, size);
		return false;
	}
	memcpy(out, bytes.data + offset, size);
	return true;
}

#define RECORD_AT(out, bytes, offset) record_read(out, sizeof(*(out)), bytes, offset)
#define RECORD_NUMBER(out, bytes, index) RECORD_AT(out, bytes, (uint64_t)(index) * sizeof(*(out)))

/* Cuts a string table after its last NUL, so that every offset inside it starts a whole string. */
static inline struct span string_table(struct span bytes)
{
	const char *last = bytes.len ? memrchr(bytes.data, '\0', bytes.len) : NULL;
	return (struct span){ bytes.data, last ? last - bytes.data + 1 : 0 };
}

static inline const char *string_at(struct span table, uint64_t offset)
{
	return offset < table.len ? table.data + offset : NULL;
}
