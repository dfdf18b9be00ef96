"""Writes the wheel and its metadata: packaging.python.org/specifications/binary-distribution-format."""

from __future__ import annotations

import base64
import hashlib
import re
import stat
import zipfile
from pathlib import Path

from .commands import CHECKOUT

VERSION = re.findall(r'ENVBUILD_VERSION "(.*)"', (CHECKOUT / "common/product.h").read_text())[0]
NAME = f"envbuild-{VERSION}"


def metadata() -> bytes:
    fields = f"""\
Metadata-Version: 2.1
Name: envbuild
Version: {VERSION}
Summary: Builds GPU environments, and proves that they work
License: MIT; what it carries is listed in licenses/NOTICE
Classifier: Operating System :: POSIX :: Linux
Description-Content-Type: text/markdown

"""
    return fields.encode() + (CHECKOUT / "README.md").read_bytes()


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def write_wheel(folder: Path, platform: str, prefix: Path, licences: dict[str, bytes]) -> Path:
    """`prefix` is laid out as the installed files are. Installers copy a script as it is, so no Python starts it."""
    files = {}
    for path in sorted(path for path in prefix.rglob("*") if path.is_file()):
        place = path.relative_to(prefix)
        inside = f"scripts/{path.name}" if place.parts[0] == "bin" else f"data/{place}"
        files[f"{NAME}.data/{inside}"] = path.read_bytes()
    info, tag = f"{NAME}.dist-info", f"py3-none-{platform}"
    for name, text in {"LICENSE": (CHECKOUT / "LICENSE").read_bytes(), **licences}.items():
        files[f"{info}/licenses/{name}"] = text
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: envbuild\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    files[f"{info}/RECORD"] = ("".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n").encode()

    wheel = folder / f"{NAME}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)  # dated 1980, so that the wheel repeats
            member.external_attr = (stat.S_IFREG | (0o755 if content.startswith(b"\x7fELF") else 0o644)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=9)
    return wheel
