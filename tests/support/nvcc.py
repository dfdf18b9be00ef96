"""This machine's CUDA toolkit, found as the Makefile finds it."""

import functools
import subprocess
from pathlib import Path

import pytest

FINDER = Path(__file__).resolve().parents[2] / "scripts/find-nvcc.sh"


def find_nvcc(*candidates):
    return subprocess.run(["sh", FINDER, *candidates], capture_output=True, text=True, check=True).stdout.strip()


@functools.cache
def real_nvcc():
    return Path(find_nvcc("nvcc") or pytest.skip("there is no nvcc"))


def toolkit_root():
    return real_nvcc().parent.parent
