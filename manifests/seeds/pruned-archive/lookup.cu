extern __device__ double lut_dp_2_13[4];

__device__ double look_up(int index)
{
	return lut_dp_2_13[index];
}
