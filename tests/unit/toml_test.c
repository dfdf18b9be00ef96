#include "common/toml.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void documents_give_their_values(void **state)
{
	static const struct {
		const char *toml, *json;
	} cases[] = {
		{ "", "{}" },
		{ "a = 1_000 # note\r\nb = -1.5e2\nc = 0xff\nd = true",
		  "{\"a\":1000,\"b\":-150.0,\"c\":255,\"d\":true}" },
		{ "a . 'b.c' = \"\\u00e9\\t\\\"\"", "{\"a\":{\"b.c\":\"\\u00e9\\t\\\"\"}}" },
		{ "a = 'C:\\x'\nb = ''", "{\"a\":\"C:\\\\x\",\"b\":\"\"}" },
		{ "a = \"\"\"\none \\\n   two\"\"\"\"\nb = '''\n'x'\n'''", "{\"a\":\"one two\\\"\",\"b\":\"'x'\\n\"}" },
		{ "a = [\n 1, # one\n [2],\n { b = 3, c.d = 4 },\n]", "{\"a\":[1,[2],{\"b\":3,\"c\":{\"d\":4}}]}" },
		{ "a = 2026-06-01 12:00:00Z\nb = 07:32:00", "{\"a\":\"2026-06-01 12:00:00Z\",\"b\":\"07:32:00\"}" },
		{ "[a.b]\nx = 1\n[a]\ny = 2", "{\"a\":{\"b\":{\"x\":1},\"y\":2}}" },
		{ "[[a]]\n[a.b]\nx = 1\n[[a]]\n[a.b]\n[[a.c]]", "{\"a\":[{\"b\":{\"x\":1}},{\"b\":{},\"c\":[{}]}]}" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(arena) struct arena arena = ARENA_INIT;
		struct error err = ERROR_INIT;
		json_t *read, *expected;
		if (toml_parse(&read, &arena, span_of(cases[i].toml), "t", &err) < 0 ||
		    json_parse(&expected, &arena, span_of(cases[i].json), &err) < 0)
			fail_msg("%s: %s", cases[i].toml, err.message);
		else if (!json_equal(read, expected))
			fail_msg("%s gave %s", cases[i].toml, json_compact(&arena, read).data);
	}
}

static void assert_refused(const char *text, const char *message)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	json_t *read;
	assert_int_equal(toml_parse(&read, &arena, span_of(text), "t", &err), -1);
	assert_string_equal(err.message, message);
}

static void mistakes_name_their_place(void **state)
{
	assert_refused("a = 1\na = 2", "t:2:3: invalid TOML: duplicate key 'a'");
	assert_refused("[a]\n[a]", "t:2:4: invalid TOML: 'a' is already defined");
	assert_refused("a = 1\n[[a]]", "t:2:6: invalid TOML: 'a' is already defined");
	assert_refused("a = 1\na.b = 2", "t:2:3: invalid TOML: 'a' is not a table");
	assert_refused("a = \"open\nb = 1", "t:1:10: invalid TOML: the string is not closed");
	assert_refused("a = torch", "t:1:10: invalid TOML: expected a value; text needs quotes");
	assert_refused("a =\u00a01", "t:1:4: invalid TOML: this is a no-break space; type a plain one");
	assert_refused("a = [1 2]", "t:1:8: invalid TOML: expected ',' or ']'");
	assert_refused("a = 1 b = 2", "t:1:7: invalid TOML: expected the end of the line");

	char deep[1000] = "a = ";
	memset(deep + strlen(deep), '[', 900);
	assert_refused(deep, "t:1:69: invalid TOML: nested too deeply");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(documents_give_their_values),
		cmocka_unit_test(mistakes_name_their_place),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
