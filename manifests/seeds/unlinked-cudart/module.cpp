#include <Python.h>

PyMODINIT_FUNC PyInit_fill()
{
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "fill" };
	return PyModule_Create(&module);
}
