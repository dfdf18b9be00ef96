/* A cuFFT load callback, which works only if the static library's device code links for this GPU. */
#include "program.h"
#include <cufftXt.h>

enum { LENGTH = 128, SCALE = 3 };

__device__ cufftComplex load_scaled(void *data, size_t index, void *, void *)
{
	cufftComplex value = static_cast<cufftComplex *>(data)[index];
	return make_cuComplex(SCALE * value.x, SCALE * value.y);
}

__device__ cufftCallbackLoadC device_callback = load_scaled;

static void check_fft(cufftResult status, const char *what)
{
	if (status == CUFFT_SUCCESS)
		return;
	printf("%s returned %d\n", what, status);
	exit(EXIT_FAILURE);
}

int main()
{
	float signal[2 * LENGTH];
	fill_randomly(signal, 2 * LENGTH);
	float *input = upload(signal, 2 * LENGTH), *output = upload(signal, 2 * LENGTH);

	void *callback;
	cufftHandle plan;
	check(cudaMemcpyFromSymbol(&callback, device_callback, sizeof(callback)), "cudaMemcpyFromSymbol");
	check_fft(cufftPlan1d(&plan, LENGTH, CUFFT_C2C, 1), "cufftPlan1d");
	check_fft(cufftXtSetCallback(plan, &callback, CUFFT_CB_LD_COMPLEX, NULL), "cufftXtSetCallback");
	check_fft(cufftExecC2C(plan, (cufftComplex *)input, (cufftComplex *)output, CUFFT_FORWARD), "cufftExecC2C");

	for (int frequency = 0; frequency < LENGTH; frequency++) {
		double real = 0;
		for (int time = 0; time < LENGTH; time++) {
			double angle = -2 * M_PI * frequency * time / LENGTH;
			real += signal[2 * time] * cos(angle) - signal[2 * time + 1] * sin(angle);
		}
		expect(output + 2 * frequency, SCALE * real);
	}
}
