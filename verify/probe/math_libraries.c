/* One operation each of cuBLAS, cuDNN and cuFFT, against the same sums on the CPU. */
#include "verify/probe/driver.h"
#include "verify/probe/vendor.h"
#include <math.h>

enum { ROWS = 96, COLUMNS = 80, DEPTH = 112 };
enum { CHANNELS = 8, FILTERS = 16, SIDE = 20, WINDOW = 3, OUTPUT_SIDE = SIDE - WINDOW + 1 };
enum { FFT_LENGTH = 256 };

static const float one = 1, zero = 0;

static void report_version(const struct library *library, const char *function)
{
	int (*get_property)(int property, int *value) = library_symbol(library, function);
	int parts[PATCH_LEVEL + 1];
	for (int property = MAJOR_VERSION; property <= PATCH_LEVEL; property++)
		library_check(library, function, get_property(property, &parts[property]));
	event_emit("\"version\": \"%d.%d.%d\"", parts[MAJOR_VERSION], parts[MINOR_VERSION], parts[PATCH_LEVEL]);
}

void probe_cublas(char **arguments)
{
	struct library cublas = library_open(arguments[0], "cublasGetStatusString");
	report_version(&cublas, "cublasGetProperty");

	float *a = floats_random(ROWS * DEPTH), *b = floats_random(DEPTH * COLUMNS);
	float *expected = floats_new(ROWS * COLUMNS);
	void *handle, *product = gpu_upload(expected, ROWS * COLUMNS);
	for (int column = 0; column < COLUMNS; column++)
		for (int k = 0; k < DEPTH; k++)
			for (int row = 0; row < ROWS; row++)
				expected[column * ROWS + row] += a[k * ROWS + row] * b[column * DEPTH + k];

	CALL(&cublas, cublasCreate_v2, &handle);
	CALL(&cublas, cublasSgemm_v2, handle, CUBLAS_OP_N, CUBLAS_OP_N, ROWS, COLUMNS, DEPTH, &one,
	     gpu_upload(a, ROWS * DEPTH), ROWS, gpu_upload(b, DEPTH * COLUMNS), DEPTH, &zero, product, ROWS);
	gpu_expect(product, expected, ROWS * COLUMNS);
}

static float correlate(const float *image, const float *filter, int top, int left)
{
	float sum = 0;
	for (int channel = 0; channel < CHANNELS; channel++)
		for (int y = 0; y < WINDOW; y++)
			for (int x = 0; x < WINDOW; x++)
				sum += image[(channel * SIDE + top + y) * SIDE + left + x] * *filter++;
	return sum;
}

static void *describe_tensor(const struct library *cudnn, int channels, int side)
{
	void *tensor;
	CALL(cudnn, cudnnCreateTensorDescriptor, &tensor);
	CALL(cudnn, cudnnSetTensor4dDescriptor, tensor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, channels, side, side);
	return tensor;
}

static void convolve(const struct library *cudnn, const void *image, const void *weights, void *result)
{
	void *handle, *filter, *convolution;
	CALL(cudnn, cudnnCreate, &handle);
	void *input = describe_tensor(cudnn, CHANNELS, SIDE), *output = describe_tensor(cudnn, FILTERS, OUTPUT_SIDE);
	CALL(cudnn, cudnnCreateFilterDescriptor, &filter);
	CALL(cudnn, cudnnSetFilter4dDescriptor, filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, FILTERS, CHANNELS, WINDOW,
	     WINDOW);
	CALL(cudnn, cudnnCreateConvolutionDescriptor, &convolution);
	CALL(cudnn, cudnnSetConvolution2dDescriptor, convolution, 0, 0, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION,
	     CUDNN_DATA_FLOAT);

	size_t workspace_size;
	CALL(cudnn, cudnnGetConvolutionForwardWorkspaceSize, handle, input, filter, convolution, output,
	     CUDNN_IMPLICIT_GEMM, &workspace_size);
	CALL(cudnn, cudnnConvolutionForward, handle, &one, input, image, filter, weights, convolution,
	     CUDNN_IMPLICIT_GEMM, gpu_allocate(workspace_size / sizeof(float) + 1), workspace_size, &zero, output,
	     result);
}

void probe_cudnn(char **arguments)
{
	struct library cudnn = library_open(arguments[0], "cudnnGetErrorString");
	report_version(&cudnn, "cudnnGetProperty");

	size_t image_count = CHANNELS * SIDE * SIDE, filter_count = CHANNELS * WINDOW * WINDOW;
	size_t result_count = FILTERS * OUTPUT_SIDE * OUTPUT_SIDE;
	float *image = floats_random(image_count), *weights = floats_random(FILTERS * filter_count);
	float *expected = floats_new(result_count), *next = expected;
	void *result = gpu_upload(expected, result_count);
	for (int filter = 0; filter < FILTERS; filter++)
		for (int top = 0; top < OUTPUT_SIDE; top++)
			for (int left = 0; left < OUTPUT_SIDE; left++)
				*next++ = correlate(image, weights + filter * filter_count, top, left);

	convolve(&cudnn, gpu_upload(image, image_count), gpu_upload(weights, FILTERS * filter_count), result);
	gpu_expect(result, expected, result_count);
}

/* Complex numbers are pairs of floats. */
static float *fourier_transform(const float *signal)
{
	float *spectrum = floats_new(2 * FFT_LENGTH);
	for (size_t frequency = 0; frequency < FFT_LENGTH; frequency++) {
		double real = 0, imaginary = 0;
		for (size_t time = 0; time < FFT_LENGTH; time++) {
			double sine, cosine;
			sincos(-2 * M_PI * (double)(frequency * time) / FFT_LENGTH, &sine, &cosine);
			real += signal[2 * time] * cosine - signal[2 * time + 1] * sine;
			imaginary += signal[2 * time] * sine + signal[2 * time + 1] * cosine;
		}
		spectrum[2 * frequency] = (float)real;
		spectrum[2 * frequency + 1] = (float)imaginary;
	}
	return spectrum;
}

void probe_cufft(char **arguments)
{
	struct library cufft = library_open(arguments[0], NULL);
	report_version(&cufft, "cufftGetProperty");

	int plan;
	float *signal = floats_random(2 * FFT_LENGTH);
	void *data = gpu_upload(signal, 2 * FFT_LENGTH);
	CALL(&cufft, cufftPlan1d, &plan, FFT_LENGTH, CUFFT_C2C, 1);
	CALL(&cufft, cufftExecC2C, plan, data, data, CUFFT_FORWARD);
	gpu_expect(data, fourier_transform(signal), 2 * FFT_LENGTH);
}
