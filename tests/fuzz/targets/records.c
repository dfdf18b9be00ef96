/* What envbuild wrote, and gets back in a stranger's image or bundle: locks, reports and expectations. */
#include "builder/lock/lock.h"
#include "tests/fuzz/fuzz.h"
#include "verify/report/report.h"

static void read_lock(struct arena *arena, struct span input)
{
	struct error err = ERROR_INIT;
	struct lock lock, again;
	if (lock_parse(&lock, arena, input, &err) < 0)
		return;
	lock_sort(&lock);
	json_t *written = json_keep(arena, lock_to_json(&lock));
	if (lock_parse(&again, arena, json_compact(arena, written), &err) < 0)
		BUG("%s", err.message);
	FUZZ_REQUIRE(json_equal(written, json_keep(arena, lock_to_json(&again))));
}

static void require_plain_text(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		FUZZ_REQUIRE((unsigned char)text.data[i] >= ' ' || text.data[i] == '\n' || text.data[i] == '\t');
}

static void read_report(struct arena *arena, const json_t *json)
{
	struct error err = ERROR_INIT;
	struct report report;
	if (report_from_json(&report, arena, json, &err) < 0)
		return;
	AUTO(buf) struct buf text = BUF_INIT;
	report_write_text(&text, &report, TEXT_FOR_FILE);
	report_write_junit(&text, &report);
	require_plain_text(buf_span(&text));
	report_conclude(&report, &(struct expectation){ 0 });
	json_keep(arena, report_to_json(&report));
}

void fuzz_records(struct arena *arena, struct span input)
{
	struct error err = ERROR_INIT;
	json_t *json;
	if (json_parse(&json, arena, input, &err) < 0)
		return;
	read_lock(arena, input);
	read_report(arena, json);
	struct expectation expectation;
	if (expectation_from_json(&expectation, arena, json, &err) == 0)
		json_keep(arena, expectation_to_json(&expectation));
}
