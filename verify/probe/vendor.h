#pragma once
/* The few calls that we make of NVIDIA's libraries, unchanged from CUDA 11 to 13 and cuDNN 7 to 9. Their own
 * headers come only with the libraries, which would add gigabytes to building envbuild. */
#include <stddef.h>

enum { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL };

enum { CUDA_MEMCPY_HOST_TO_DEVICE = 1 };
int cudaRuntimeGetVersion(int *version);
int cudaMalloc(void **memory, size_t size);
int cudaMemcpy(void *to, const void *from, size_t size, int kind);

int nvrtcVersion(int *major, int *minor);
int nvrtcGetNumSupportedArchs(int *count);
int nvrtcGetSupportedArchs(int *architectures);
int nvrtcCreateProgram(void **program, const char *source, const char *name, int header_count,
		       const char *const *headers, const char *const *header_names);
int nvrtcCompileProgram(void *program, int option_count, const char *const *options);
int nvrtcGetProgramLogSize(void *program, size_t *size);
int nvrtcGetProgramLog(void *program, char *log);
int nvrtcGetCUBINSize(void *program, size_t *size);
int nvrtcGetCUBIN(void *program, char *cubin);
int nvrtcGetPTXSize(void *program, size_t *size);
int nvrtcGetPTX(void *program, char *ptx);

enum { CUBLAS_OP_N = 0 };
int cublasGetProperty(int property, int *value);
int cublasCreate_v2(void **handle);
int cublasSgemm_v2(void *handle, int transpose_a, int transpose_b, int m, int n, int k, const float *alpha,
		   const float *a, int a_stride, const float *b, int b_stride, const float *beta, float *c,
		   int c_stride);

enum { CUDNN_TENSOR_NCHW = 0, CUDNN_DATA_FLOAT = 0, CUDNN_CROSS_CORRELATION = 1, CUDNN_IMPLICIT_GEMM = 0 };
int cudnnGetProperty(int property, int *value);
int cudnnCreate(void **handle);
int cudnnCreateTensorDescriptor(void **tensor);
int cudnnSetTensor4dDescriptor(void *tensor, int format, int type, int n, int c, int h, int w);
int cudnnCreateFilterDescriptor(void **filter);
int cudnnSetFilter4dDescriptor(void *filter, int type, int format, int k, int c, int h, int w);
int cudnnCreateConvolutionDescriptor(void **convolution);
int cudnnSetConvolution2dDescriptor(void *convolution, int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h,
				    int dilation_w, int mode, int type);
int cudnnGetConvolutionForwardWorkspaceSize(void *handle, void *input, void *filter, void *convolution, void *output,
					    int algorithm, size_t *size);
int cudnnConvolutionForward(void *handle, const void *alpha, void *input, const void *input_data, void *filter,
			    const void *filter_data, void *convolution, int algorithm, void *workspace,
			    size_t workspace_size, const void *beta, void *output, void *output_data);

enum { CUFFT_C2C = 0x29, CUFFT_FORWARD = -1 };
int cufftGetProperty(int property, int *value);
int cufftPlan1d(int *plan, int length, int type, int batch);
int cufftExecC2C(int plan, void *input, void *output, int direction);
