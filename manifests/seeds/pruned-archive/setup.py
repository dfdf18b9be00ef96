"""Ships a static device library whose table exists only as sm_80 code, pruned to the architectures in KEEP."""

import os
import subprocess

from setuptools import setup


def gencode(*architectures: str) -> list[str]:
    return [f"-gencode=arch=compute_{number},code=sm_{number}" for number in architectures]


os.mkdir("lookup")
for command in (
    ["nvcc", "-dc", *gencode("80"), "table.cu"],
    ["nvcc", "-dc", *gencode("80", "86"), "lookup.cu"],
    ["ar", "rcs", "whole.a", "table.o", "lookup.o"],
    ["nvprune", *gencode(*os.environ["KEEP"].split()), "whole.a", "-o", "lookup/liblookup_static.a"],
):
    subprocess.run(command, check=True)
setup(packages=["lookup"], package_data={"lookup": ["*.a"]})
