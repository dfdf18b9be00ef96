from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(
    packages=["saxpy"],
    ext_modules=[CUDAExtension("saxpy._C", ["operator.cpp", "kernel.cu"])],
    cmdclass={"build_ext": BuildExtension},
)
