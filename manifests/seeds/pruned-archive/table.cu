__device__ double lut_dp_2_13[4] = { 1, 2, 3, 4 };
