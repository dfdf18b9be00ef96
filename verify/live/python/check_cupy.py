from __future__ import annotations

import importlib
from typing import Any

from .mapped import report_cuda_libraries
from .reference import TOLERANCE, numpy, random
from .steps import expect_close, leave, run_step

cupy: Any = None


def import_cupy() -> None:
    global cupy
    cupy = importlib.import_module("cupy")


def compare(name: str, *inputs: Any) -> None:
    """Calls the function of this dotted name in both CuPy and NumPy."""
    on_gpu, on_cpu = cupy, numpy()
    for part in name.split("."):
        on_gpu, on_cpu = getattr(on_gpu, part), getattr(on_cpu, part)
    expect_close(on_gpu(*map(cupy.asarray, inputs)).get(), on_cpu(*inputs), TOLERANCE)


def main() -> None:
    if run_step("import", import_cupy):
        # The first two go through NVRTC and the toolkit's headers.
        run_step("elementwise", lambda: compare("hypot", random(4096), random(4096)))
        run_step("scan", lambda: compare("cumsum", random(4096)))
        run_step("matmul", lambda: compare("matmul", random(192, 256), random(256, 160)))
        run_step("fft", lambda: compare("fft.fft", random(256)))
        report_cuda_libraries()
    leave()


if __name__ == "__main__":
    main()
