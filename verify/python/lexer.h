#pragma once
/* Splits Python source into logical lines of tokens. It is only as exact as finding imports needs, and takes any bytes.
 */
#include "common/vec.h"

enum token_kind { TOKEN_NAME, TOKEN_STRING, TOKEN_SIGN };

struct token {
	enum token_kind kind;
	struct span text; /* a string's content, escapes left as they are */
	bool bracketed;
};

struct logical_line {
	VEC_FIELDS(struct token);
	size_t indent;
};

/* Takes the next line that has tokens off `source`. `line` is reused from call to call. */
bool lexer_next_line(struct logical_line *line, struct arena *arena, struct span *source);
