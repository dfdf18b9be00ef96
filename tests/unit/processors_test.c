#include "common/parallel.h"
#include "common/processors.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>

#include <cmocka.h>

static atomic_int working, overlaps;

static int work(void *context, size_t index, struct error *err)
{
	AUTO(processor) struct processor processor = processor_take();
	overlaps += ++working > 1;
	usleep(100);
	working--;
	return 0;
}

static void one_processor_serves_one_thread_at_a_time(void **state)
{
	if (parallel_cores() < 2)
		skip();
	struct error err = ERROR_INIT;
	processors_limit(1);
	assert_int_equal(parallel_for(100, 8, work, NULL, &err), 0);
	assert_int_equal(overlaps, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(one_processor_serves_one_thread_at_a_time) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
