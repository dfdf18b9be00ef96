/* The readers of small text formats: INI and passwd. */
#include "common/ini.h"
#include "common/passwd.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void ini_values_are_those_of_configparser(void **state)
{
	static const char *const cases[][2] = {
		{ "\ufeff[a]\r\nsome-key = 1\r\n", "1" },
		{ "[a]\nSome_Key: x=y\n", "x=y" },
		{ "[a]\nsome-key =\n  one>=1\n# note\n\n  two\nother = 3\n", "one>=1\ntwo" },
		{ "[a]\n  some-key = 1\n  other = 2\n", "1" },
		{ "[b]\nother = 1\n[a]\n  some-key = 2\n", "2" },
		{ "[a]\nsome-key = 1\nsome-key = 2\n[b]\nsome-key = 3\n", "2" },
		{ "[a]\nsome-key =\n", "" },
		{ "[a]\nother =\n  some-key = 1\n", "absent" },
		{ "[a]\nsome-keys = 1\n[ab]\nsome-key = 1\n", "absent" },
	};
	AUTO(arena) struct arena arena = ARENA_INIT;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(ini_get(&arena, span_of(cases[i][0]), "a", "some-key") ?: "absent", cases[i][1]);
}

static void accounts_are_found_by_name_or_number(void **state)
{
	struct span table = span_of("broken\nhuge:x:4294967296:1\n7:x:8:9\nann:x:7:100:Ann:/home/ann:/bin/sh");
	struct passwd_entry entry;
	assert_true(passwd_find(&entry, table, span_of("7")));
	assert_true(span_is(entry.name, "ann") && span_is(entry.home, "/home/ann"));
	assert_true(passwd_find(&entry, table, span_of("ann")));
	assert_int_equal(entry.group, 100);
	assert_false(passwd_find(NULL, table, span_of("huge")));
	assert_false(passwd_find_id(NULL, table, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ini_values_are_those_of_configparser),
		cmocka_unit_test(accounts_are_found_by_name_or_number),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
