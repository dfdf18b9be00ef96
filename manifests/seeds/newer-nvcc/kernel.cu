static __global__ void add_one(int *numbers)
{
	numbers[threadIdx.x]++;
}

void launch_add_one(int *numbers, int count)
{
	add_one<<<1, count>>>(numbers);
}
