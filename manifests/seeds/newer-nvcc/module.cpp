#include <Python.h>

PyMODINIT_FUNC PyInit_add_one()
{
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, "add_one" };
	return PyModule_Create(&module);
}
