/* libcuda and NVML. STANDIN_GPUS counts the GPUs, STANDIN_FIRST_UUID tells one machine's from another's, and
 * STANDIN_BAD_GPU is the one that STANDIN_FAULT strikes. */
#include "standin.h"
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { FATBIN_HEADER = 16, ENTRY_HEADER_SIZE = 4, ENTRY_PAYLOAD_SIZE = 8, ENTRY_SM = 28, KIND_PTX = 1 };

static int current_gpu;

static bool strikes(const char *fault)
{
	return has_fault(fault) && current_gpu == setting("STANDIN_BAD_GPU", 0);
}

int nvmlInit_v2(void)
{
	return 0;
}

int nvmlSystemGetDriverVersion(char *version, unsigned size)
{
	snprintf(version, size, "%d.65.06", setting("STANDIN_DRIVER", 580));
	return 0;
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
	snprintf(name, size, "Stand-in");
	return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device)
{
	*bytes = (size_t)1 << 22;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
	memset(uuid, setting("STANDIN_FIRST_UUID", 0) + device, sizeof(*uuid));
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	int sm = setting("STANDIN_SM", 90);
	*value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? sm / 10
		 : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? sm % 10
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

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned y, unsigned z, unsigned threads, unsigned height,
			unsigned depth, unsigned shared, CUstream stream, void **parameters, void **extra)
{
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
SUCCEEDS(cuModuleGetFunction, CUfunction *function, CUmodule module, const char *name)
