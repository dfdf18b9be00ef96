"""Compiles the NUL-terminated paths on stdin to FOLDER/0, FOLDER/1 and so on, leaving out what is not valid Python."""

import os
import py_compile
import sys


def main(folder: str) -> None:
    for number, path in enumerate(sys.stdin.buffer.read().split(b"\0")[:-1]):
        try:
            py_compile.compile(
                os.fsdecode(path),
                os.path.join(folder, str(number)),
                doraise=True,
                # Unlike a timestamp, a hash survives every way of copying an image.
                invalidation_mode=py_compile.PycInvalidationMode.CHECKED_HASH,
            )
        except py_compile.PyCompileError:
            continue


main(sys.argv[1])
