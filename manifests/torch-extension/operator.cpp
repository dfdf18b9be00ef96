#include <ATen/ops/empty_like.h>
#include <Python.h>
#include <c10/cuda/CUDAGuard.h>
#include <torch/library.h>

cudaError_t launch_saxpy(float a, const float *x, const float *y, float *out, int64_t count, cudaStream_t stream);

static at::Tensor saxpy(double a, const at::Tensor &x, const at::Tensor &y)
{
	TORCH_CHECK(x.sizes() == y.sizes() && x.device() == y.device(), "x and y must have one shape and one device");
	c10::cuda::CUDAGuard device(x.device());
	at::Tensor left = x.contiguous(), right = y.contiguous(), out = at::empty_like(left);
	C10_CUDA_CHECK(launch_saxpy(a, left.data_ptr<float>(), right.data_ptr<float>(), out.data_ptr<float>(),
				    out.numel(), c10::cuda::getCurrentCUDAStream()));
	return out;
}

TORCH_LIBRARY(saxpy, library)
{
	library.def("saxpy(float a, Tensor x, Tensor y) -> Tensor");
	library.impl("saxpy", c10::DispatchKey::CUDA, &saxpy);
}

// The module is empty: importing it registers the operator.
PyMODINIT_FUNC PyInit__C()
{
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "_C" };
	return PyModule_Create(&module);
}
