#include "builder/store/in_use.h"
#include "common/file.h"
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Enough to overflow the main file. */
enum { NAME_COUNT = 1500 };

static size_t count_lockable(struct arena *arena, struct store_uses *probe)
{
	size_t count = 0;
	for (int i = 0; i < NAME_COUNT; i++) {
		const char *name = arena_printf(arena, "blobs/%d", i);
		bool locked = in_use_try_lock(probe, name);
		assert_int_equal(locked, !in_use_by_others(probe, name));
		in_use_unlock(probe);
		count += locked;
	}
	return count;
}

static void nothing_in_use_can_be_locked_until_it_is_released(void **state)
{
	AUTO(arena) struct arena arena = ARENA_INIT;
	struct error err = ERROR_INIT;
	struct store store;
	const char *dir;
	assert_int_equal(dir_make_temporary(&dir, &arena, NULL, &err), 0);
	struct store_uses *probe = in_use_open(&arena, dir);
	assert_int_equal(store_open(&store, &arena, dir, true, &err), 0);
	for (int i = 0; i < NAME_COUNT; i++)
		store_use(&store, "blobs", arena_printf(&arena, "%d", i));
	assert_int_equal(count_lockable(&arena, probe), 0);
	assert_true(in_use_try_lock(probe, "blobs/other"));
	store_release(&store);
	assert_int_equal(count_lockable(&arena, probe), NAME_COUNT);
	assert_true(in_use_is_announced(probe));
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(nothing_in_use_can_be_locked_until_it_is_released) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
