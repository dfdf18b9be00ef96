"""Builds small projects, and reads what a build leaves with code that shares nothing with envbuild."""

import gzip
import hashlib
import io
import json
import os
import random
import stat
import tarfile
from pathlib import Path

from support.project import Project

SITE = "opt/venv/lib/python3.11/site-packages"


def noise(size, seed=0):
    """Bytes that compress to about half, in many deflate blocks."""
    return random.Random(seed).randbytes(size).translate(bytes(range(16)) * 16)


def snapshot(root):
    """{path: (type, permissions, content hash or link)}, without the bits that a rootfs never has."""
    tree = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            if stat.S_ISLNK(mode):
                content = os.readlink(path)
            else:
                content = hashlib.sha256(path.read_bytes()).hexdigest() if stat.S_ISREG(mode) else None
            tree[str(path.relative_to(root))] = (stat.S_IFMT(mode), mode & 0o1777, content)
    return tree


class Output:
    """A build's folder."""

    def __init__(self, folder, log=""):
        self.folder, self.log = Path(folder), log
        self.rootfs, self.image = self.folder / "rootfs", self.folder / "image"
        self.site = next(self.rootfs.glob("opt/venv/lib/python*/site-packages"))
        self.digest = json.loads((self.image / "index.json").read_text())["manifests"][0]["digest"]
        self.manifest = json.loads(self.blob(self.digest))
        self.config = json.loads(self.blob(self.manifest["config"]["digest"]))
        self.layers = {layer["digest"]: layer["size"] for layer in self.manifest["layers"]}
        self.env = dict(assignment.split("=", 1) for assignment in self.config["config"]["Env"])

    def blob_path(self, digest):
        return self.image / "blobs" / digest.replace(":", "/")

    def blob(self, digest):
        content = self.blob_path(digest).read_bytes()
        assert f"sha256:{hashlib.sha256(content).hexdigest()}" == digest
        return content

    def members(self):
        """Every layer's entries with their content, lowest layer first, read as a stream."""
        for layer, diff_id in zip(self.manifest["layers"], self.config["rootfs"]["diff_ids"], strict=True):
            packed = self.blob(layer["digest"])
            assert len(packed) == layer["size"]
            assert f"sha256:{hashlib.sha256(gzip.decompress(packed)).hexdigest()}" == diff_id
            with tarfile.open(fileobj=io.BytesIO(packed), mode="r|gz") as archive:
                for member in archive:
                    yield member, archive.extractfile(member).read() if member.isreg() else None

    def member(self, path):
        return [member for member, _ in self.members() if member.name == path][-1]

    def check(self):
        """The hashes hold, and the layers add up to rootfs/. Not for images with whiteouts."""
        tree = {}
        for member, content in self.members():
            if member.islnk():
                tree[member.name] = tree[member.linkname]
            elif member.issym():
                tree[member.name] = (stat.S_IFLNK, 0o777, member.linkname)
            elif member.isdir():
                tree[member.name] = (stat.S_IFDIR, member.mode & 0o1777, None)
            else:
                tree[member.name] = (stat.S_IFREG, member.mode & 0o1777, hashlib.sha256(content).hexdigest())
        assert tree == snapshot(self.rootfs)
        return self


class ImageProject(Project):
    """A project that is built without verification, for tests of what a build leaves."""

    def __init__(self, envbuild, base):
        super().__init__(envbuild, base, "env")
        self.folder, self.cache = envbuild.directory, Path(envbuild.env["ENVBUILD_CACHE"])

    def arguments(self, *flags, output="out"):
        return ["build", str(self.manifest), "--no-verify", "-o", str(self.folder / output), *flags]

    def build(self, *flags, output="out", run=None, **keys):
        """Without `keys` the manifest stays as it is. `run` holds options for the envbuild fixture."""
        if keys or not self.manifest.exists():
            self.write(**keys)
        done = self.envbuild(*self.arguments(*flags, output=output), **(run or {}))
        return Output(self.folder / output, done.stderr)

    def refuse(self, status, run=None, **keys):
        """The message of a build that must fail and leave no output."""
        self.write(**keys)
        done = self.envbuild(*self.arguments(), status=status, **(run or {}))
        assert not (self.folder / "out").exists()
        return done.stderr
