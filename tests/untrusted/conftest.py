import hashlib
import io
import json
import zipfile

import pytest
from support.debs import HOST_ARCH, Deb, ar_of, tar_of
from support.images import ImageProject, Output
from support.untrusted import cap_memory


def as_deb(tar):
    control = tar_of({"control": Deb("evil").control(HOST_ARCH)})
    return ar_of({"debian-binary": b"2.0\n", "control.tar": control, "data.tar": tar})


def as_conda(tar):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        archive.writestr("info-evil.tar.zst", tar_of({"info/index.json": "{}"}))
        archive.writestr("pkg-evil.tar.zst", tar)
    return out.getvalue()


# By the file's ending: the kind and role in a lock, and how a tar becomes such a file.
FORMATS = {
    "deb": ("deb", "base", as_deb),
    "conda": ("conda", "interpreter", as_conda),
    "tar.bz2": ("conda", "interpreter", bytes),
    "tar.xz": ("redist", "toolkit", bytes),
}


class Installer:
    """Builds with one more package in the lock."""

    def __init__(self, envbuild, base, ending):
        self.envbuild, self.project, self.ending = envbuild, ImageProject(envbuild, base), ending

    def run(self, content, status):
        kind, role, _ = FORMATS[self.ending]
        package = self.project.folder / f"evil.{self.ending}"
        package.write_bytes(content)
        self.project.write()
        self.envbuild("lock", self.project.manifest)
        path = self.project.manifest.with_suffix(".lock")
        lock = json.loads(path.read_text())
        place = {"source": "url", "file": package.name, "path": package.as_uri()}
        digest = hashlib.sha256(content).hexdigest()
        lock["packages"].append({"name": "evil", "version": "1", "kind": kind, "role": role, "sha256": digest, **place})
        path.write_text(json.dumps(lock))
        return self.envbuild(
            *self.project.arguments("--locked", "-j2"), status=status, **cap_memory(self.envbuild, 768)
        )

    def install(self, tar):
        self.run(FORMATS[self.ending][2](tar), 0)
        return Output(self.project.folder / "out")

    def refusal(self, tar):
        message = self.run(FORMATS[self.ending][2](tar), 4).stderr
        assert not (self.project.folder / "out").exists()
        return message


@pytest.fixture(params=FORMATS)
def installer(request, envbuild, tiny_base):
    return Installer(envbuild, tiny_base, request.param)


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/secret").write_text("mine")
    return tmp_path / "outside"
