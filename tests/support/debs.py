"""Debian packages and apt repositories on disk, and two ready bases as session fixtures.

`tiny_base` holds made-up files: it resolves and assembles at once, but nothing in it runs.
`runnable_base` is repacked from this machine's shell, coreutils, libc and /usr/bin/python3.
"""

import fcntl
import gzip
import hashlib
import lzma
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from email import message_from_string
from pathlib import Path
from typing import Any

import pytest
from support.tars import Entry, File, Folder, Link, program, tar_of

HOST_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
SUITES = {"debian:12": "bookworm", "debian:13": "trixie", "ubuntu:22.04": "jammy", "ubuntu:24.04": "noble"}


def ar_of(members: Mapping[str, bytes]) -> bytes:
    archive = b"!<arch>\n"
    for name, data in members.items():
        archive += f"{name:<16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(data):<10}`\n".encode()
        archive += data + b"\n" * (len(data) % 2)
    return archive


@dataclass
class Deb:
    """Deb("libgl1", "1.6.0-1", {"/usr/lib/libGL.so.1": elf_bytes}, {"Depends": "libc6 (>= 2.34)"})"""

    name: str
    version: str = "1.0"
    files: dict[str, Entry] = field(default_factory=dict)
    fields: dict[str, str] = field(default_factory=dict)
    scripts: dict[str, Entry] = field(default_factory=dict)  # the other members of control.tar, such as postinst

    def control(self, arch: str) -> str:
        fields = {"Package": self.name, "Version": self.version, "Architecture": arch}
        fields |= {"Maintainer": "Tests <tests@example.org>", **self.fields, "Description": "for tests"}
        return "".join(f"{name}: {value}\n" for name, value in fields.items())

    def pack(self, arch: str = HOST_ARCH) -> bytes:
        control = tar_of({"control": self.control(arch), **self.scripts})
        return ar_of({"debian-binary": b"2.0\n", "control.tar": control, "data.tar": tar_of(self.files)})


def write_suite(
    root: Path,
    debs: Iterable[Deb],
    suite: str = "bookworm",
    *,
    arch: str = HOST_ARCH,
    component: str = "main",
    release: Mapping[str, str] | None = None,
) -> Path:
    """Adds the packages to root/pool and writes the suite's indexes. Returns its unsigned Release file."""
    (root / "pool").mkdir(parents=True, exist_ok=True)
    stanzas = []
    for deb in debs:
        data, path = deb.pack(arch), f"pool/{deb.name}_{deb.version.split(':')[-1]}_{arch}.deb"
        (root / path).write_bytes(data)
        digest = hashlib.sha256(data).hexdigest()
        stanzas.append(f"{deb.control(arch)}Filename: {path}\nSize: {len(data)}\nSHA256: {digest}\n")
    index = "\n".join(stanzas).encode()

    folder = root / "dists" / suite
    (folder / component / f"binary-{arch}").mkdir(parents=True, exist_ok=True)
    fields = {"Suite": suite, "Codename": suite, "Architectures": arch, "Components": component, **(release or {})}
    text = "".join(f"{name}: {value}\n" for name, value in fields.items()) + "SHA256:\n"
    for suffix, data in {".gz": gzip.compress(index, mtime=0), ".xz": lzma.compress(index, preset=0)}.items():
        name = f"{component}/binary-{arch}/Packages{suffix}"
        (folder / name).write_bytes(data)
        text += f" {hashlib.sha256(data).hexdigest()} {len(data)} {name}\n"
    (folder / "Release").write_text(text)
    return folder / "Release"


@dataclass
class Base:
    """An unsigned repository, and what a manifest must say to use it."""

    root: Path
    name: str  # debian:12
    python: str  # X.Y
    jit: bool  # whether it has a compiler

    @property
    def url(self) -> str:
        return self.root.as_uri()

    def keys(self, **sources: Any) -> dict[str, Any]:
        """The manifest's `base`, `jit` and `sources`: {"gpus": ["H100"], **base.keys(pypi=index_url)}"""
        return {"base": self.name, "jit": self.jit, "sources": {"apt": {"url": self.url, "trusted": True}, **sources}}


def tiny_packages(python: str = "3.11.2", glibc: str = "2.36", gcc: str = "12.2.0") -> list[Deb]:
    minor = python.rpartition(".")[0]
    essential = {"Essential": "yes", "Priority": "required"}
    interpreter: dict[str, Entry] = {f"/usr/bin/python{minor}": program(), f"/usr/lib/python{minor}/os.py": ""}
    compilers: dict[str, Entry] = {"/usr/bin/gcc": program(), "/usr/bin/g++": program()}
    headers: dict[str, Entry] = {f"/usr/include/python{minor}/Python.h": ""}
    certificate = "-----BEGIN CERTIFICATE-----\n-----END CERTIFICATE-----\n"
    return [
        Deb("base-files", "12", {"/etc/debian_version": "12\n", "/tmp": Folder(0o1777)}, essential),
        Deb("libc6", f"{glibc}-9", {"/usr/share/doc/libc6/copyright": "LGPL\n"}),
        Deb("dash", "0.5", {"/bin/dash": program(), "/bin/sh": Link("dash")}, {**essential, "Pre-Depends": "libc6"}),
        Deb("ca-certificates", "2023", {"/usr/share/ca-certificates/mozilla/Test_Root.crt": certificate}),
        Deb(f"python{minor}", f"{python}-6", interpreter, {"Depends": "libc6"}),
        Deb("python3", f"{python}-1", {"/usr/bin/python3": Link(f"python{minor}")}, {"Depends": f"python{minor}"}),
        Deb("python3-dev", f"{python}-1", headers, {"Depends": "python3"}),
        Deb("g++", f"4:{gcc}-3", compilers, {"Depends": "libc6"}),
    ]


def write_tiny_base(
    root: Path, extra: Iterable[Deb] = (), *, name: str = "debian:12", arch: str = HOST_ARCH, **versions: str
) -> Base:
    """`versions` go to tiny_packages. A package in `extra` replaces the one of the same name."""
    debs = {deb.name: deb for deb in [*tiny_packages(**versions), *extra]}
    write_suite(root, debs.values(), SUITES[name], arch=arch)
    return Base(root, name, ".".join(debs["python3"].version.split(".")[:2]), jit=True)


RUNNABLE_PACKAGES = ("base-files", "base-passwd", "bash", "dash", "coreutils", "libc-bin", "python3")
# Neither is needed to run anything here, and leaving them out keeps every test's image small.
LEFT_OUT_PACKAGES = {"dpkg", "debconf", "perl-base", "tar", "tzdata"}
LEFT_OUT_FILES = re.compile(r"/usr/share/(doc|man|info|locale|lintian)/|/gconv/|/__pycache__|/python3[.\d]*/test/")


def _names_in(relation: str) -> list[str]:
    return re.findall(r"(?:^|[,|])\s*([a-z0-9][a-z0-9.+-]*)", relation)


def _installed_files(name: str) -> dict[str, Entry]:
    listing = subprocess.run(["dpkg-query", "-L", name], check=True, capture_output=True, text=True).stdout
    files: dict[str, Entry] = {}
    for path in listing.splitlines():
        if not path.startswith("/") or path == "/." or LEFT_OUT_FILES.search(path):
            continue
        # /bin and /lib are folders in the package, and links on a merged-/usr machine.
        if os.path.isdir(path) and (not os.path.islink(path) or path.count("/") == 1):
            files[path] = Folder(os.stat(path).st_mode & 0o7777)
        elif os.path.islink(path):
            files[path] = Link(os.readlink(path))
        elif os.access(path, os.R_OK):
            files[path] = File(Path(path).read_bytes(), os.stat(path).st_mode & 0o7777)
    return files


def installed_packages(roots: Iterable[str]) -> list[Deb]:
    """The named packages of this machine and what they depend on. All are marked essential."""
    stanzas = map(message_from_string, Path("/var/lib/dpkg/status").read_text().split("\n\n"))
    installed = {
        stanza["Package"]: stanza
        for stanza in stanzas
        if stanza.get("Status", "").endswith(" installed") and stanza["Architecture"] in (HOST_ARCH, "all")
    }
    provider = {virtual: name for name, s in installed.items() for virtual in _names_in(s.get("Provides", ""))}
    provider |= {name: name for name in installed}
    debs: dict[str, Deb] = {}
    wanted = list(roots)
    while wanted:
        name = wanted.pop()
        if name in debs or name in LEFT_OUT_PACKAGES:
            continue
        stanza = installed[name]
        files = _installed_files(f"{name}:{stanza['Architecture']}")
        debs[name] = Deb(name, stanza["Version"], files, {"Essential": "yes"})
        for clause in f"{stanza.get('Pre-Depends', '')},{stanza.get('Depends', '')}".split(","):
            wanted += [provider[choice] for choice in _names_in(clause) if choice in provider][:1]
    return list(debs.values())


def write_runnable_base(root: Path, extra: Iterable[Deb] = ()) -> Base:
    """Does nothing if `root` already holds one. Skips the test on a machine that is none of the known bases."""
    system = platform.freedesktop_os_release()
    name = f"{system['ID']}:{system.get('VERSION_ID')}"
    if name not in SUITES or not os.path.exists("/usr/bin/python3"):
        pytest.skip(f"a runnable base is repacked from /usr/bin/python3 on one of {', '.join(SUITES)}")
    if not (root / "dists" / SUITES[name] / "Release").exists():
        debs = {deb.name: deb for deb in [*installed_packages(RUNNABLE_PACKAGES), *extra]}
        write_suite(root, debs.values(), SUITES[name])
    return Base(root, name, Path("/usr/bin/python3").resolve().name.removeprefix("python"), jit=False)


@pytest.fixture(scope="session")
def tiny_base(tmp_path_factory: pytest.TempPathFactory) -> Base:
    return write_tiny_base(tmp_path_factory.mktemp("tiny-base"))


@pytest.fixture(scope="session")
def runnable_base(tmp_path_factory: pytest.TempPathFactory) -> Base:
    run_folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_folder = run_folder.parent
    with open(run_folder / "runnable-base.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return write_runnable_base(run_folder / "runnable-base")
