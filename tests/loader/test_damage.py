"""A damaged file is a finding, never a crash."""

import random
import subprocess

import pytest
from support.elf import Symbol

SOURCE = """
#include <stdio.h>
#include <string>
extern "C" void *PyInit__C() { puts(std::to_string(1).c_str()); return 0; }
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    output = tmp_path_factory.mktemp("damage") / "_C.so"
    options = ["-shared", "-fPIC", "-s", "-Wl,-z,noseparate-code,--hash-style=both", "-o", output]
    subprocess.run(["g++", "-xc++", "-", *options], input=SOURCE, text=True, check=True)
    return output.read_bytes()


@pytest.mark.parametrize(
    ("length", "reason"),
    [(0, "it is empty"), (3, "not an ELF file"), (40, "cut short"), (100, "program headers"), (2000, "cut short")],
)
def test_a_cut_file_is_refused(site, compiled, length, reason):
    site.ops(more={"ops/_C.so": compiled[:length]})
    finding = site.only("error loader-refuses")
    assert reason in finding["message"] and "--force-reinstall --no-deps ops==1.0" in finding["fix"]


def test_a_damaged_dependency_is_one_finding(site, compiled):
    site.ops(more={"ops/libdep.so": compiled[:2000]}, needs=["libdep.so"], imports=["from_dep"], rpath="$ORIGIN")
    assert site.only("error loader-refuses")["file"].endswith("/libdep.so")


def mutated(generator, original):
    content = bytearray(original)
    for _ in range(generator.randint(1, 6)):
        width = generator.choice([1, 2, 4, 8])
        offset = generator.randrange(len(content) - width) // width * width
        content[offset : offset + width] = generator.choice(
            [b"\0" * width, b"\xff" * width, generator.randbytes(width)]
        )
    return bytes(content)


def test_random_damage_never_crashes(site, compiled):
    generator = random.Random(1)
    imports = [Symbol("puts", "V1", "libc.so.6"), "_ZN3c103getERKSs", "cudaMalloc"]
    small = [
        bytes(site.module(needs=["libc.so.6"], imports=imports, rpath="$ORIGIN", gnu_hash=gnu)) for gnu in (True, False)
    ]
    source = b"try:\n    from . import (_C,\n  x)\nexcept OSError: ctypes.CDLL('''libx.so''')\n"
    for _ in range(1500):
        name = "".join(generator.choices("abcdefghij", k=12))
        site.package(name, files={
            f"{name}/_C.so": mutated(generator, generator.choice([compiled, *small])),
            f"{name}/__init__.py": mutated(generator, source),
        })  # fmt: skip
    codes = {finding["code"] for finding in site.findings("--gpu", "H100")}
    assert {"loader-refuses", "undefined-symbol", "missing-library"} <= codes
