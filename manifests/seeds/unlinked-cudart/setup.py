"""Compiles the kernel with `nvcc -c`, and lets gcc link it with whatever LDLIBS names."""

import os
import subprocess

from setuptools import Extension, setup

subprocess.run(["nvcc", "-c", "-Xcompiler=-fPIC", "kernel.cu", "-o", "kernel.o"], check=True)
module = Extension(
    "fill",
    ["module.cpp"],
    extra_objects=["kernel.o"],
    library_dirs=[f"{os.environ['CUDA_HOME']}/lib64"],
    extra_link_args=os.environ.get("LDLIBS", "").split(),
)
setup(py_modules=[], ext_modules=[module])
