"""torch's usual libraries, and whatever LDLIBS names."""

import os

from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

module = CUDAExtension("rtc_log", ["module.cpp"], extra_link_args=os.environ.get("LDLIBS", "").split())
setup(py_modules=[], ext_modules=[module], cmdclass={"build_ext": BuildExtension})
