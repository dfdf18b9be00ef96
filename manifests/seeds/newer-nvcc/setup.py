"""Compiles with the nvcc of the build requirements, and links against the environment's cudart."""

import importlib.metadata
import os
import subprocess

from setuptools import Extension, setup

nvcc = importlib.metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin/nvcc")
subprocess.run([str(nvcc), "-c", "-arch=sm_75", "-Xcompiler=-fPIC", "kernel.cu", "-o", "kernel.o"], check=True)
module = Extension(
    "add_one",
    ["module.cpp"],
    extra_objects=["kernel.o"],
    library_dirs=[f"{os.environ['CUDA_HOME']}/lib64"],
    libraries=["cudart"],
)
setup(py_modules=[], ext_modules=[module])
