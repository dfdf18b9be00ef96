"""Which CUDA libraries this process has mapped, and what each says of its own version."""

from __future__ import annotations

import ctypes
import os
import re
from typing import Callable

from .steps import emit

FIRST_FIVE_DIGIT_NCCL = 20900


def mapped_files() -> set[str]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return {line[line.index("/") :].rstrip("\n") for line in maps if "/" in line}


def ask(library: ctypes.CDLL, function: str, *arguments: int) -> int:
    value = ctypes.c_int()
    if library[function](*arguments, ctypes.byref(value)) != 0:
        raise OSError(f"{function} failed")
    return value.value


def cudart_version(library: ctypes.CDLL) -> str:
    code = ask(library, "cudaRuntimeGetVersion")
    return f"{code // 1000}.{code % 1000 // 10}"


def nccl_version(library: ctypes.CDLL) -> str:
    code = ask(library, "ncclGetVersion")
    major, rest = divmod(code, 10000 if code >= FIRST_FIVE_DIGIT_NCCL else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def version_by_property(function: str) -> Callable[[ctypes.CDLL], str]:
    return lambda library: ".".join(str(ask(library, function, part)) for part in range(3))


VERSION_READERS = {
    "libcudart": cudart_version,
    "libcublas": version_by_property("cublasGetProperty"),
    "libcudnn": version_by_property("cudnnGetProperty"),
    "libnccl": nccl_version,
}


def report_cuda_libraries() -> None:
    for path in sorted(mapped_files()):
        match = re.fullmatch(r"(\w+)\.so[.\d]*", os.path.basename(path))
        if not match or match[1] not in VERSION_READERS:
            continue
        try:
            version: str | None = VERSION_READERS[match[1]](ctypes.CDLL(path, os.RTLD_NOLOAD))
        except (OSError, AttributeError):
            version = None
        emit(library=match[1], file=path, version=version)
