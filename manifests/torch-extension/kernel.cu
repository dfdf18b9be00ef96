#include <cstdint>

static __global__ void saxpy(float a, const float *x, const float *y, float *out, int64_t count)
{
	int64_t index = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
	if (index < count)
		out[index] = a * x[index] + y[index];
}

cudaError_t launch_saxpy(float a, const float *x, const float *y, float *out, int64_t count, cudaStream_t stream)
{
	constexpr int threads = 256;
	saxpy<<<count / threads + 1, threads, 0, stream>>>(a, x, y, out, count);
	return cudaGetLastError();
}
