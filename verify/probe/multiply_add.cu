/* Compiled by nvcc when envbuild is built, and by the environment's NVRTC when it is checked. */
extern "C" __global__ void multiply_add(const float *x, const float *y, float *result, unsigned count)
{
	unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < count)
		result[i] = x[i] * y[i] + x[i];
}
