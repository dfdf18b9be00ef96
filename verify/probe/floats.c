#include "verify/probe/probe.h"

enum { STEPS_PER_UNIT = 16 };

/* The inputs are exact, so this only has to allow for the order of additions and an FFT's rounding. */
#define TOLERANCE 1e-3f

void *bytes_new(size_t size)
{
	void *bytes = calloc(size, 1);
	if (!bytes)
		step_fail(0, "the host has no memory for %zu bytes", size);
	return bytes;
}

float *floats_new(size_t count)
{
	return bytes_new(count * sizeof(float));
}

float *floats_random(size_t count)
{
	float *floats = floats_new(count);
	for (size_t i = 0; i < count; i++)
		floats[i] = (float)(random() % (2 * STEPS_PER_UNIT + 1) - STEPS_PER_UNIT) / STEPS_PER_UNIT;
	return floats;
}

void floats_compare(const float *from_gpu, const float *from_cpu, size_t count)
{
	size_t wrong = 0, first = 0;
	for (size_t i = 0; i < count; i++) {
		float difference = from_gpu[i] - from_cpu[i];
		bool close = difference >= -TOLERANCE && difference <= TOLERANCE; /* false for NaN */
		if (!close && wrong++ == 0)
			first = i;
	}
	if (wrong)
		step_fail(0, "wrong result: %zu of %zu numbers differ from the CPU's; number %zu is %g, not %g", wrong,
			  count, first, from_gpu[first], from_cpu[first]);
}
