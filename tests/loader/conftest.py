import platform

import pytest
from support.elf import Library
from support.trees import SITE, Tree

SYSTEM = f"/usr/lib/{platform.machine()}-linux-gnu"


class Site(Tree):
    """A tree with a Python 3.11 that exports a few of its symbols, and files given as Library objects."""

    def __init__(self, envbuild):
        super().__init__(envbuild)
        self.write("/usr/bin/python3.11", Library(exports=["PyModule_Create2", "PyCapsule_GetPointer"]))
        self.system("libc.so.6", text=b"stable release version 2.36.")

    def write(self, path, content):
        return super().write(path, bytes(content) if isinstance(content, Library) else content)

    def system(self, soname, **library):
        self.write(f"{SYSTEM}/{soname}", Library(soname, **library))

    def package(self, name, version="1.0", files=None, requires=()):
        files = {path: bytes(each) if isinstance(each, Library) else each for path, each in files.items()}
        super().package(name, version, files, requires)

    @staticmethod
    def module(name="_C", **library):
        return Library(exports=[f"PyInit_{name}"], **library)

    def ops(self, init="from . import _C", more=None, requires=(), **library):
        """The package ops 1.0, with the extension ops._C."""
        files = {"ops/__init__.py": init, "ops/_C.so": self.module(**library)}
        self.package("ops", files=files | (more or {}), requires=requires)

    def torch(self, version="2.9.1", exports=(), imports=(), needs=(), requires=(), **libraries):
        """Laid out as the real one is. It finds other wheels' libraries in nvidia/lib."""
        rpath = "$ORIGIN:$ORIGIN/../../nvidia/lib"
        files = {
            "torch/__init__.py": "import ctypes\nif True:\n    from torch._C import *\n",
            "torch/_C.abi3.so": self.module(needs=["libc10.so"], rpath="$ORIGIN/lib"),
            "torch/lib/libc10.so": Library("libc10.so", list(needs), list(exports), list(imports), rpath),
        }
        files |= {f"torch/lib/{name}.so": library for name, library in libraries.items()}
        self.package("torch", version, files, requires)

    def remove(self, path):
        (self.root / SITE[1:] / path).unlink()

    def only(self, summary, *arguments):
        """The single finding, whose severity and code must be these."""
        findings = self.findings(*arguments)
        assert [f"{finding['severity']} {finding['code']}" for finding in findings] == [summary], findings
        return findings[0]

    def findings(self, *arguments):
        """Without those on Triton's compiler, which a made-up torch draws."""
        return [finding for finding in super().findings(*arguments) if finding["code"] != "jit-toolchain"]


@pytest.fixture
def site(envbuild):
    return Site(envbuild)
