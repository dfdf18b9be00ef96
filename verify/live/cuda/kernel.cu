#include "program.h"

enum { COUNT = 256 };

__global__ void square(float *numbers)
{
	numbers[threadIdx.x] *= numbers[threadIdx.x];
}

int main()
{
	float numbers[COUNT];
	fill_randomly(numbers, COUNT);
	float *on_gpu = upload(numbers, COUNT);
	square<<<1, COUNT>>>(on_gpu);
	check(cudaGetLastError(), "launching the kernel");
	for (int i = 0; i < COUNT; i++)
		expect(on_gpu + i, numbers[i] * numbers[i]);
}
