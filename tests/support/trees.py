"""Small trees with packages, GPU code and compilers, for the checks that read only files.

Nothing in them runs, so the libraries link no libc and the fat binaries are written by hand.
"""

import json
import re
import struct
import subprocess

from support.wheels import metadata_text, module_name, record_line

SITE = "/usr/lib/python3.11/site-packages"
EXTENSION = "_C.cpython-311-x86_64-linux-gnu.so"
SUFFIX_FLAGS = {"": 0, "a": 0x100000, "f": 0x200000}


def entry(target, cuda="12.8", body=b".symtab .text.kernel"):
    """`target` is sm_90a, or compute_90@8.7 for PTX of that ISA."""
    kind, sm, suffix, major, minor = re.fullmatch(r"(sm|compute)_(\d+)([af]?)(?:@(\d)\.(\d))?", target).groups()
    if kind == "sm":
        payload = b"\x7fELF".ljust(64, b"\0") + body + f"\0Cuda compilation tools, release {cuda}, V\0".encode()
    else:
        payload = b".target sm\n.entry kernel\n"
    payload += b"\0" * (-len(payload) % 8)
    fields = (2 if kind == "sm" else 1, 0x101, 64, len(payload), 0, 0, int(minor or 7), int(major or 8), int(sm))
    return struct.pack("<HHIQIIHHIIIQQQ", *fields, 0, 0, 0x11 | SUFFIX_FLAGS[suffix], 0, 0) + payload


def container(targets, **options):
    entries = b"".join(entry(target, **options) for target in targets.split())
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def compiler(release, sms):
    """The two kinds of text by which NVIDIA's compilers tell what they are."""
    macros = "".join(f"-D__CUDA_ARCH__={sm}0\0-D__CUDA_ARCH__={sm}a0\0" for sm in sms)
    return f"Cuda compilation tools, release %d.%d,\0Cuda compilation tools, release {release}, V\0{macros}".encode()


class Tree:
    def __init__(self, envbuild):
        self.envbuild = envbuild
        self.root = envbuild.directory / "tree"
        self.scratch = envbuild.directory / "scratch"
        self.scratch.mkdir()
        self.write("/etc/os-release", "ID=debian\n")
        self.write("/usr/lib/python3.11/os.py", "")
        self.write("/usr/bin/python3.11", self.library())
        (self.root / "usr/bin/python3").symlink_to("python3.11")

    def write(self, path, content):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        file.chmod(0o755)
        return file

    def library(self, soname=None, *, sections=None, needs=(), runpath=None, rpath=None):
        """A shared object's bytes. `sections` maps names to contents."""
        lines = [] if soname else [".globl PyInit__C", ".type PyInit__C, @function", "PyInit__C: .byte 0"]
        for index, (name, content) in enumerate((sections or {}).items()):
            (self.scratch / f"{index}.bin").write_bytes(content)
            lines += [f'.section {name},"a"', ".balign 8", f'.incbin "{index}.bin"']
        options = [f"-Wl,-soname,{soname}"] if soname else []
        options += [f"-Wl,--enable-new-dtags,-rpath,{runpath}"] if runpath else []
        options += [f"-Wl,--disable-new-dtags,-rpath,{rpath}"] if rpath else []
        for name in needs:
            self.link([], name, f"-Wl,-soname,{name}")
        return self.link(lines, "out.so", *options, *needs)

    def link(self, lines, output, *options):
        (self.scratch / "source.s").write_text("\n".join(lines) + "\n")
        command = ["gcc", "-shared", "-nostdlib", "-Wl,--no-as-needed,-z,noexecstack", "source.s", "-o", output]
        subprocess.run([*command, *options], cwd=self.scratch, check=True)
        return (self.scratch / output).read_bytes()

    def package(self, name, version="1.0", files=None, requires=()):
        files = {path: text.encode() if isinstance(text, str) else text for path, text in (files or {}).items()}
        info = f"{module_name(name)}-{version}.dist-info"
        files[f"{info}/METADATA"] = metadata_text(name, version, requires).encode()
        for path, content in files.items():
            self.write(f"{SITE}/{path}", content)
        self.write(f"{SITE}/{info}/RECORD", "".join(record_line(*item) for item in files.items()))

    def extension(self, name="ops", *, more=None, **library):
        """A package that loads its extension when it is imported."""
        files = {f"{name}/__init__.py": "from . import _C\n", f"{name}/{EXTENSION}": self.library(**library)}
        self.package(name, files=files | (more or {}))

    def kernels(self, *containers, **options):
        self.extension(sections={".nv_fatbin": b"".join(container(targets, **options) for targets in containers)})

    def expect(self, **keys):
        self.write("/etc/envbuild/expect.json", json.dumps(keys))

    def report(self, *arguments):
        done = self.envbuild("verify", self.root, "--static", "--json", *arguments, status=None)
        assert done.stdout and done.returncode == (done.json["verdict"] == "fail"), done
        return done.json

    def findings(self, *arguments):
        return self.report(*arguments)["findings"]

    def summary(self, *arguments):
        return [f"{finding['severity']} {finding['code']}" for finding in self.findings(*arguments)]

    def status(self, check, *arguments):
        return next(result["status"] for result in self.report(*arguments)["checks"] if result["name"] == check)
