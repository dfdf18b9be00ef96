"""usage: bytecode PROCESSES    fills PYTHONPYCACHEPREFIX for the files on stdin, each ended by a NUL"""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import sys

from .steps import fork, leave


def compile_files(paths: list[bytes]) -> None:
    """Through the loader, which skips what is compiled already and writes just what an import would."""
    for path in paths:
        with contextlib.suppress(Exception):
            importlib.machinery.SourceFileLoader("module", os.fsdecode(path)).get_code("module")


def main() -> None:
    # Python 3.7 knows no prefix, and would write into the environment.
    if sys.dont_write_bytecode or not getattr(sys, "pycache_prefix", None):
        leave()
    paths, processes = sys.stdin.buffer.read().split(b"\0")[:-1], int(sys.argv[1])
    for number in range(processes):
        if fork() == 0:
            compile_files(paths[number::processes])
            leave()
    for _ in range(processes):
        os.wait()
    leave()


if __name__ == "__main__":
    main()
