/* libcuda. STANDIN_GPUS counts the GPUs, STANDIN_FIRST_UUID tells one machine's from another's, and STANDIN_BAD_GPU is
 * the one that STANDIN_FAULT strikes. Work takes the time that STANDIN_TFLOPS and STANDIN_GBPS give, on a clock of
 * its own; in the first STANDIN_SLOW_RUNS it takes five times that. */
#include "standin.h"
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { FATBIN_HEADER = 16, ENTRY_HEADER_SIZE = 4, ENTRY_PAYLOAD_SIZE = 8, ENTRY_SM = 28, KIND_PTX = 1 };

static int current_gpu;
static double clock_seconds;
static int runs;
static const char gemm_kernel;

static bool strikes(const char *fault)
{
	return has_fault(fault) && current_gpu == setting("STANDIN_BAD_GPU", 0);
}

static void spend(double seconds)
{
	clock_seconds += runs++ < gpu_setting("STANDIN_SLOW_RUNS", current_gpu, 0) ? 5 * seconds : seconds;
}

CUresult cuInit(unsigned flags)
{
	return setting("STANDIN_INIT_STATUS", CUDA_SUCCESS);
}

CUresult cuGetErrorString(CUresult status, const char **text)
{
	*text = status == CUDA_ERROR_NO_BINARY_FOR_GPU	 ? "no kernel image is available for execution on the device"
		: status == CUDA_ERROR_ECC_UNCORRECTABLE ? "uncorrectable ECC error encountered"
							 : "stand-in error";
	return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
	*version = setting("STANDIN_CUDA", CUDA_VERSION);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
	*count = setting("STANDIN_GPUS", 1);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index)
{
	*device = index;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
	int model = gpu_setting("STANDIN_MODEL", device, 0);
	snprintf(name, size, model ? "Stand-in %d" : "Stand-in", model);
	return CUDA_SUCCESS;
}

/* What the speed test sizes its buffers by, whatever the GPU claims to have. */
enum { REAL_BYTES = 1 << 22 };

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
	*bytes = (size_t)setting("STANDIN_GIB", 0) << 30 ?: REAL_BYTES;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
	int number = setting("STANDIN_FIRST_UUID", 0) + device;
	memset(uuid, number, sizeof(*uuid));
	uuid->bytes[1] = (char)(number >> 8);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	int sm = setting("STANDIN_SM", 90);
	*value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? sm / 10
		 : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? sm % 10
		 : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
			 ? gpu_setting("STANDIN_MULTIPROCESSORS", device, 132)
		 : attribute == CU_DEVICE_ATTRIBUTE_ECC_ENABLED ? gpu_setting("STANDIN_ECC", device, 1)
								: setting("STANDIN_COMPUTE_MODE", 0);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	current_gpu = device;
	return strikes("ecc") ? CUDA_ERROR_ECC_UNCORRECTABLE : CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *memory, size_t size)
{
	*memory = (uintptr_t)malloc(size);
	return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total)
{
	*total = REAL_BYTES;
	*available = strikes("full-memory") ? 0 : *total;
	return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	memcpy((void *)to, (void *)from, size);
	spend(2.0 * size / 1e9 / gpu_setting("STANDIN_GBPS", current_gpu, 3000));
	return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
	double *time = malloc(sizeof(*time));
	*event = (CUevent)time;
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
	*(double *)event = clock_seconds;
	return CUDA_SUCCESS;
}

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
	*milliseconds = (*(double *)end - *(double *)start) * 1e3;
	return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size)
{
	memcpy((void *)to, from, size);
	return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
	memcpy(to, (void *)from, size);
	return CUDA_SUCCESS;
}

CUresult cuMemsetD32Async(CUdeviceptr memory, unsigned value, size_t count, CUstream stream)
{
	memset((void *)memory, value, count * sizeof(value));
	return CUDA_SUCCESS;
}

/* Takes any PTX text, and a fatbin if it has code for this GPU. */
CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
	const char *entry = (const char *)image + FATBIN_HEADER;
	if (memcmp(image, "\x50\xED\x55\xBA", 4) != 0)
		return CUDA_SUCCESS;
	if (setting("STANDIN_CUDA", CUDA_VERSION) / 1000 < CUDA_VERSION / 1000)
		return CUDA_ERROR_INVALID_IMAGE;
	int sm = setting("STANDIN_SM", 90);
	for (const char *end = entry + ((const uint64_t *)image)[1]; entry < end;) {
		int built_for = *(const int *)(entry + ENTRY_SM);
		if (built_for <= sm && (*entry == KIND_PTX || built_for / 10 == sm / 10))
			return CUDA_SUCCESS;
		entry += *(const uint32_t *)(entry + ENTRY_HEADER_SIZE) +
			 *(const uint64_t *)(entry + ENTRY_PAYLOAD_SIZE);
	}
	return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
	*function = strcmp(name, "gemm") == 0 ? (CUfunction)&gemm_kernel : NULL;
	return CUDA_SUCCESS;
}

/* In the order of rows, from the tiles of halves that verify/probe/gemm.cu describes. */
static float *untile(const uint16_t *halves, size_t side)
{
	float *matrix = calloc(side * side, sizeof(float));
	for (size_t i = 0; i < side * side; i++) {
		size_t tile = i / 256, row = tile / (side / 16) * 16 + i / 16 % 16,
		       column = tile % (side / 16) * 16 + i % 16;
		float magnitude =
			halves[i] ? (1 + (halves[i] & 1023) / 1024.f) * (1 << (halves[i] >> 10 & 31)) / 32768 : 0;
		matrix[row * side + column] = halves[i] >> 15 ? -magnitude : magnitude;
	}
	return matrix;
}

static void gemm(void **parameters)
{
	static bool done;
	size_t side = *(unsigned *)parameters[3] * 16;
	spend(2.0 * side * side * side / 1e12 / gpu_setting("STANDIN_TFLOPS", current_gpu, 400));
	if (done)
		return;
	done = true;
	float *a = untile(*(uint16_t **)parameters[0], side), *b = untile(*(uint16_t **)parameters[1], side);
	float *c = *(float **)parameters[2], error = strikes("wrong-gemm");
	for (size_t i = 0; i < side * side; i++) {
		size_t tile = i / 256, row = tile / (side / 16) * 16 + i / 16 % 16,
		       column = tile % (side / 16) * 16 + i % 16;
		float sum = error;
		for (size_t k = 0; k < side; k++)
			sum += a[row * side + k] * b[column * side + k];
		c[i] = sum;
	}
	free(a);
	free(b);
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned height,
			unsigned depth, unsigned shared, CUstream stream, void **parameters, void **extra)
{
	if (kernel == (CUfunction)&gemm_kernel) {
		gemm(parameters);
		return CUDA_SUCCESS;
	}
	const float *a = *(float **)parameters[0], *b = *(float **)parameters[1];
	float *result = *(float **)parameters[2];
	if (strikes("hanging-kernel"))
		pause();
	for (unsigned i = 0; i < *(unsigned *)parameters[3] && i < blocks * threads; i++)
		result[i] = a[i] * b[i] + a[i];
	result[7] += strikes("wrong-kernel");
	return CUDA_SUCCESS;
}

#define SUCCEEDS(name, ...) \
	CUresult name(__VA_ARGS__) \
	{ \
		return CUDA_SUCCESS; \
	}

SUCCEEDS(cuCtxSetCurrent, CUcontext context)
SUCCEEDS(cuCtxSynchronize, void)
SUCCEEDS(cuStreamCreate, CUstream *stream, unsigned flags)
SUCCEEDS(cuStreamQuery, CUstream stream)
SUCCEEDS(cuStreamSynchronize, CUstream stream)
SUCCEEDS(cuModuleUnload, CUmodule module)
