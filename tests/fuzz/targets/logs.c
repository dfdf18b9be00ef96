/* The pasted errors that `explain` reads. */
#include "tests/fuzz/fuzz.h"
#include "verify/explain/explain.h"

void fuzz_logs(struct arena *arena, struct span input)
{
	AUTO(buf) struct buf text = BUF_INIT;
	struct explanation explanation;
	explain_log(&explanation, arena, input);
	vec_each (finding, &explanation.report.findings)
		finding_write_text(&text, finding, TEXT_FOR_FILE);
	json_keep(arena, findings_to_json(&explanation.report.findings));
	FUZZ_REQUIRE(!strchr(buf_str(&text), '\033'));
}
