#pragma once
/* For the programs that the environment's own nvcc compiles. They keep to what CUDA 9 has. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void check(cudaError_t status, const char *what)
{
	if (status == cudaSuccess)
		return;
	printf("%s: %s\n", what, cudaGetErrorString(status));
	exit(EXIT_FAILURE);
}

static void fill_randomly(float *numbers, int count)
{
	srand((unsigned)time(NULL));
	for (int i = 0; i < count; i++)
		numbers[i] = (float)rand() / RAND_MAX;
}

static float *upload(const float *numbers, int count)
{
	float *memory;
	check(cudaMalloc(&memory, count * sizeof(float)), "cudaMalloc");
	check(cudaMemcpy(memory, numbers, count * sizeof(float), cudaMemcpyHostToDevice), "cudaMemcpy");
	return memory;
}

static void expect(const float *on_gpu, double expected)
{
	const double tolerance = 1e-3;
	float found;
	check(cudaMemcpy(&found, on_gpu, sizeof(found), cudaMemcpyDeviceToHost), "cudaMemcpy");
	if (fabs(found - expected) <= tolerance)
		return;
	printf("wrong result: %g, not %g\n", found, expected);
	exit(EXIT_FAILURE);
}
