#pragma once
/* Finds the subject of a match, and the Python and platform that it is for. */
#include "workflows/match/match.h"

struct matching {
	struct arena *arena;
	const struct match_question *question;
	struct builder builder;
	struct match_answer *answer;
	const struct project_file *wheel; /* the subject, unless it is a bare shared object */
};

/* Sets `wheel`, and the answer's `subject` and `target`. */
MUST_CHECK int match_locate_subject(struct matching *matching, struct error *err);
