#include "common/clock.h"
#include "common/dotted.h"
#include "common/file.h"
#include "common/map.h"
#include "common/parallel.h"
#include "common/path.h"
#include "common/process.h"
#include "common/record.h"
#include "common/text.h"
#include "common/wording.h"
#include <setjmp.h>
#include <signal.h>

#include <cmocka.h>

static void paths_are_cleaned_and_related(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	static const struct pair cleaned[] = { { "/a/./b//../c/", "/a/c" },
					       { "/../a", "/a" },
					       { "a/../..", ".." },
					       { "../../a", "../../a" },
					       { "", "." },
					       { "//", "/" },
					       { "/", "/" },
					       { "./a", "a" },
					       { "a/.", "a" },
					       { "a/.b", "a/.b" },
					       { "a/b/", "a/b" },
					       { "a//b", "a/b" } };
	for (size_t i = 0; i < ARRAY_SIZE(cleaned); i++)
		assert_string_equal(path_clean(&arena, cleaned[i].key), cleaned[i].value);
	assert_string_equal(path_relative(&arena, "/usr/local/cuda", "/opt/venv"), "../../../opt/venv");
	assert_string_equal(path_relative(&arena, "/usr/lib", "/usr/lib64/a"), "../lib64/a");
	assert_false(path_is_under("/usr/lib64", "/usr/lib"));
}

static void symlinks_stay_inside_their_root(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err;
	const char *root;
	assert_int_equal(dir_make_temporary(&root, &arena, NULL, &err), 0);
	assert_int_equal(dir_make(path_join(&arena, root, "usr/lib"), &err), 0);
	static const struct pair links[] = { { "lib", "/usr/lib" }, { "up", "../../../usr" }, { "loop", "loop" } };
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		assert_int_equal(symlink(links[i].value, path_join(&arena, root, links[i].key)), 0);
	assert_string_equal(path_resolve_in(&arena, root, "/lib/.."), "/usr");
	assert_string_equal(path_resolve_in(&arena, root, "/up/lib"), "/usr/lib");
	assert_null(path_resolve_in(&arena, root, "/up/bin"));
	assert_null(path_resolve_in(&arena, root, "/loop"));
}

static void text_from_packages_stays_text(void **state)
{
	AUTO(buf) struct buf text = BUF_INIT;
	buf_add_printable(&text, span_of("\033[2J\xc2\x9b \xff é\n"));
	buf_add_shell_word(&text, "it's $HOME");
	assert_string_equal(buf_str(&text), "\\x1b[2J\\xc2\\x9b \\xff é\n'it'\\''s $HOME'");
}

static void versions_compare_by_number(void **state)
{
	assert_true(dotted_compare("3.10", "3.9") > 0);
	assert_int_equal(dotted_compare("13", "13.0.0"), 0);
	assert_true(dotted_within("12.8.1", "12.8"));
	assert_false(dotted_within("12.80", "12.8"));
	assert_false(dotted_valid("12."));
}

static void dates_are_real_and_in_utc(void **state)
{
	int64_t time;
	assert_true(clock_parse("1970-01-02T01:00:00.5+01:00", &time));
	assert_int_equal(time, SECONDS_PER_DAY);
	assert_false(clock_parse("2026-02-30", &time));
	assert_false(clock_parse("01/02/2026", &time));
	assert_true(clock_parse_duration("7d", &time));
	assert_int_equal(time, 7 * SECONDS_PER_DAY);
	assert_false(clock_parse_duration("7", &time));
}

static void a_map_keeps_its_order_as_it_grows(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct map map = { 0 };
	for (int i = 0; i < 1000; i++) {
		const char *key = arena_printf(&arena, "key %d", i);
		assert_true(map_put(&arena, &map, key, key));
	}
	assert_false(map_put(&arena, &map, "key 7", "again"));
	assert_string_equal(map.items[7].value, "again");
	assert_string_equal(map_get(&map, "key 999"), "key 999");
	assert_false(map_has(&map, "key 1000"));

	map_reserve(&arena, &map, 5000);
	const struct map_entry *reserved = map.items;
	for (int i = 1000; i < 6000; i++)
		assert_true(map_put(&arena, &map, arena_printf(&arena, "key %d", i), NULL));
	assert_ptr_equal(map.items, reserved);
	assert_ptr_equal(map_key(&map, "key 999"), map.items[999].key);
	assert_null(map_key(&map, "key 6000"));
}

static void a_time_limit_ends_the_whole_group(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct process process = { .argv = STRLIST(&arena, "sh", "-c", "cat; sleep 600 & wait"),
				   .input = span_of("begun"),
				   .time_limit = 1 };
	struct process_result result;
	struct error err;
	assert_int_equal(process_run(&result, &arena, &process, &err), 0);
	assert_true(result.timed_out);
	assert_int_equal(result.signal, SIGKILL);
	assert_string_equal(result.out.data, "begun");
}

static int fail_from_third(void *context, size_t index, struct error *err)
{
	return index >= 3 ? error_set(err, ERR_DISK, "job %zu", index) : 0;
}

static void the_first_failed_job_is_reported(void **state)
{
	struct error err;
	assert_int_equal(parallel_for(100, 8, fail_from_third, NULL, &err), -1);
	assert_string_equal(err.message, "job 3");
}

static void counts_and_lists_read_as_english(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct strlist none = { 0 }, one = STRLIST(&arena, "a"), three = STRLIST(&arena, "a", "b", "c");
	assert_string_equal(wording_count(&arena, 1, "file"), "1 file");
	assert_string_equal(wording_count(&arena, 0, "file"), "0 files");
	assert_string_equal(wording_list(&arena, &none), "");
	assert_string_equal(wording_list(&arena, &one), "a");
	assert_string_equal(wording_list(&arena, &three), "a, b and c");
	assert_string_equal(wording_some(&arena, &three, 3), "a, b, c");
	assert_string_equal(wording_some(&arena, &three, 1), "a and 2 more");
	assert_string_equal(text_replace(&arena, "%a%%", "%", "%%"), "%%a%%%%");
}

static void a_record_names_any_path_as_it_was_written(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	AUTO(buf) struct buf record = BUF_INIT;
	struct digest digest = digest_of(span_of("x"));
	struct strlist paths = STRLIST(&arena, "plain.py", "a,b.py", "say \"a\".py");
	vec_each (path, &paths)
		record_add_row(&record, *path, &(struct record_claim){ record_spell_hash(&arena, &digest), 1 });
	struct map claims = record_read_claims(&arena, buf_span(&record));
	assert_int_equal(claims.len, paths.len);
	vec_each (path, &paths)
		assert_true(map_has(&claims, *path));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(paths_are_cleaned_and_related),
		cmocka_unit_test(symlinks_stay_inside_their_root),
		cmocka_unit_test(text_from_packages_stays_text),
		cmocka_unit_test(versions_compare_by_number),
		cmocka_unit_test(dates_are_real_and_in_utc),
		cmocka_unit_test(a_map_keeps_its_order_as_it_grows),
		cmocka_unit_test(a_time_limit_ends_the_whole_group),
		cmocka_unit_test(the_first_failed_job_is_reported),
		cmocka_unit_test(counts_and_lists_read_as_english),
		cmocka_unit_test(a_record_names_any_path_as_it_was_written),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
