"""Archives that no honest tool would write, and ways to see that they did no harm."""

import ctypes
import gzip
import hashlib
import json
import os
import resource
import tarfile

MIB = 1 << 20
END = bytes(1024)


def header(name, kind=tarfile.REGTYPE, link="", size=0, mode=0o644):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size, info.mode = kind, str(link), size, mode
    return info.tobuf(tarfile.GNU_FORMAT)


def file(name, content=b"", mode=0o644):
    return header(name, size=len(content), mode=mode) + content + bytes(-len(content) % 512)


def symlink(name, target):
    return header(name, tarfile.SYMTYPE, target)


def hard_link(name, target):
    return header(name, tarfile.LNKTYPE, target)


def repeated(entry, thousands):
    """A compressed tar that is never whole in memory."""
    return gzip.compress(entry * 1000) * thousands + gzip.compress(END)


def write_layout(folder, *layers):
    """An OCI layout of these tar files."""

    def store(content):
        digest = hashlib.sha256(content).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(content)
        return {"digest": f"sha256:{digest}", "size": len(content)}

    (folder / "blobs/sha256").mkdir(parents=True)
    descriptors = [store(layer) for layer in layers]
    config = {"rootfs": {"diff_ids": [layer["digest"] for layer in descriptors]}}
    manifest = {"config": store(json.dumps(config).encode()), "layers": descriptors}
    (folder / "index.json").write_text(json.dumps({"manifests": [store(json.dumps(manifest).encode())]}))
    (folder / "oci-layout").write_text("{}")
    return folder


def cap_memory(envbuild, mebibytes=256):
    """Options for the envbuild fixture. A sanitizer reserves terabytes, so under one there is no cap."""
    program = envbuild.binary.read_bytes()
    if b"__asan_init" in program or b"__tsan_init" in program:
        return {}
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (mebibytes * MIB,) * 2)}


class Watched:
    """Notices, through inotify, any opening of a folder or of what is in it, and any change."""

    ALL_EVENTS = 0xFFF

    def __init__(self, folder):
        folders = [path for path, _, _ in os.walk(folder)]
        libc = ctypes.CDLL(None)
        self.events = open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0)
        for path in folders:
            assert libc.inotify_add_watch(self.events.fileno(), path.encode(), self.ALL_EVENTS) >= 0

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self.events:
            events = self.events.read(4096)
        assert failure or not events, events.replace(b"\0", b"")
