"""Tar archives, from a mapping of paths to what they hold."""

import io
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass
class File:
    content: bytes | str = b""
    mode: int = 0o644


@dataclass
class Link:
    target: str
    hard: bool = False


@dataclass
class Folder:
    mode: int = 0o755


Entry = bytes | str | File | Link | Folder


def program(content: bytes | str = "#!/bin/sh\n") -> File:
    return File(content, 0o755)


def tar_of(entries: Mapping[str, Entry], top: str = "./") -> bytes:
    """`top` goes before each path. The default is dpkg's: "/usr/bin/x" becomes "./usr/bin/x"."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for path, entry in entries.items():
            info, content = tarfile.TarInfo(top + path.lstrip("/")), b""
            if isinstance(entry, Link):
                info.type = tarfile.LNKTYPE if entry.hard else tarfile.SYMTYPE
                info.linkname, info.mode = (top + entry.target.lstrip("/") if entry.hard else entry.target), 0o777
            elif isinstance(entry, Folder):
                info.type, info.mode = tarfile.DIRTYPE, entry.mode
            else:
                file = entry if isinstance(entry, File) else File(entry)
                content = file.content.encode() if isinstance(file.content, str) else file.content
                info.size, info.mode = len(content), file.mode
            tar.addfile(info, io.BytesIO(content))
    return out.getvalue()
