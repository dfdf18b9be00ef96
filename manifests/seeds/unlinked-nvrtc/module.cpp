#include <Python.h>
#include <c10/util/Exception.h>
#include <nvrtc.h>

size_t compile_log_size(nvrtcProgram program)
{
	size_t size;
	TORCH_CHECK(nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS, "the program has no log");
	return size;
}

PyMODINIT_FUNC PyInit_rtc_log()
{
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "rtc_log" };
	return PyModule_Create(&module);
}
