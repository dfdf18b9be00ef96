/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static fuzz_target *target;
	if (!target)
		target = fuzz_find(getenv("FUZZ_TARGET"));
	fuzz_run(target, (struct span){ (const char *)data, size });
	return 0;
}
