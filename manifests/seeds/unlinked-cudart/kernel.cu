static __global__ void fill(float *values, float value)
{
	values[threadIdx.x] = value;
}

void launch_fill(float *values, float value, int count)
{
	fill<<<1, count>>>(values, value);
}
