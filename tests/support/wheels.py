"""Wheels, sdists and simple indexes on disk, for tests.

index = Index(tmp_path / "simple")
index.add("web", "2.0", requires=["codec>=3"], files={"web/__init__.py": "answer = 42"})
envbuild("lock", manifest, "--source", f"pypi={index.url}")     # or serve index.root over HTTP
"""

import base64
import gzip
import hashlib
import html
import json
import re
import zipfile
from pathlib import Path
from urllib.parse import quote

from support.tars import tar_of

ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)


def normalise(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def module_name(name):
    return normalise(name).replace("-", "_")


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def metadata_text(name, version, requires=(), requires_python=None, metadata_version="2.2"):
    lines = [f"Metadata-Version: {metadata_version}", f"Name: {name}", f"Version: {version}"]
    if requires_python:
        lines.append(f"Requires-Python: {requires_python}")
    extras = {extra for line in requires for extra in re.findall(r"""extra\s*==\s*["']([^"']+)""", line)}
    lines += [f"Provides-Extra: {extra}" for extra in sorted(extras)]
    lines += [f"Requires-Dist: {line}" for line in requires]
    return "\n".join(lines) + "\n"


def record_line(path, content):
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{path},sha256={digest},{len(content)}\n"


def make_wheel(
    folder,
    name,
    version="1.0",
    *,
    requires=(),
    requires_python=None,
    tag="py3-none-any",
    files=None,
    executable=(),
    entry_points=None,
    compression=zipfile.ZIP_DEFLATED,
):
    """Writes a wheel, the same bytes each time, and returns its path.

    `files` maps paths to text or bytes (default: one importable package), `executable` names those with mode 755,
    and `entry_points` is the text of entry_points.txt.
    """
    stem = f"{module_name(name)}-{version}"
    if files is None:
        files = {f"{module_name(name)}/__init__.py": f"__version__ = {version!r}\n"}
    members = dict(files)
    members.setdefault(f"{stem}.dist-info/METADATA", metadata_text(name, version, requires, requires_python))
    pure = str(tag.endswith("-any")).lower()
    members[f"{stem}.dist-info/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: {pure}\nTag: {tag}\n"
    if entry_points:
        members[f"{stem}.dist-info/entry_points.txt"] = entry_points
    record = f"{stem}.dist-info/RECORD"
    members[record] = "".join(record_line(path, as_bytes(data)) for path, data in members.items()) + f"{record},,\n"

    wheel = Path(folder) / f"{stem}-{tag}.whl"
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in members.items():
            entry = zipfile.ZipInfo(path, ZIP_EPOCH)
            entry.external_attr = (0o100755 if path in executable else 0o100644) << 16
            archive.writestr(entry, as_bytes(data), compression)
    return wheel


def make_sdist(folder, name, version="1.0", *, requires=(), requires_python=None, files=None, metadata_version="2.2"):
    """Writes a .tar.gz of `files` and a PKG-INFO, and returns its path."""
    stem = f"{module_name(name)}-{version}"
    members = {"PKG-INFO": metadata_text(name, version, requires, requires_python, metadata_version), **(files or {})}
    sdist = Path(folder) / f"{stem}.tar.gz"
    sdist.parent.mkdir(parents=True, exist_ok=True)
    sdist.write_bytes(gzip.compress(tar_of(members, top=f"{stem}/"), mtime=0))
    return sdist


def read_metadata(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(next(path for path in archive.namelist() if path.endswith(".dist-info/METADATA")))


class Index:
    """A simple index: ROOT/PROJECT/ holds index.html, index.json and the project's files.

    `hashes` and `metadata` say whether pages give SHA-256s and whether METADATA is served beside each wheel.
    """

    def __init__(self, root, *, hashes=True, metadata=True):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.hashes = hashes
        self.metadata = metadata
        self.projects = {}

    @property
    def url(self):
        return self.root.as_uri()

    def add(self, name, version="1.0", *, yanked=None, uploaded=None, **contents):
        """Makes and publishes a wheel; `contents` are make_wheel's. `uploaded` is like 2026-01-31T00:00:00Z."""
        wheel = make_wheel(self.root / normalise(name), name, version, **contents)
        return self.publish(name, wheel, contents.get("requires_python"), yanked, uploaded)

    def add_sdist(self, name, version="1.0", *, yanked=None, uploaded=None, **contents):
        sdist = make_sdist(self.root / normalise(name), name, version, **contents)
        return self.publish(name, sdist, contents.get("requires_python"), yanked, uploaded)

    def publish(self, name, source, requires_python=None, yanked=None, uploaded=None):
        """Lists an existing file, copying it in if it lies elsewhere, and returns its path in the index."""
        path = self.root / normalise(name) / Path(source).name
        content = Path(source).read_bytes()
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        entry = {
            "filename": path.name,
            "url": quote(path.name),
            "size": len(content),
            "hashes": {"sha256": hashlib.sha256(content).hexdigest()} if self.hashes else {},
            "requires-python": requires_python,
            "yanked": yanked or False,
        }
        if uploaded:
            entry["upload-time"] = uploaded
        if self.metadata and path.suffix == ".whl":
            metadata = read_metadata(path)
            path.with_name(path.name + ".metadata").write_bytes(metadata)
            entry["core-metadata"] = {"sha256": hashlib.sha256(metadata).hexdigest()}
        self.projects.setdefault(normalise(name), {})[path.name] = entry
        self.write_pages(normalise(name))
        return path

    def write_pages(self, project):
        entries = list(self.projects[project].values())
        page = {"meta": {"api-version": "1.1"}, "name": project, "files": entries}
        (self.root / project / "index.json").write_text(json.dumps(page))
        anchors = "".join(anchor(entry) for entry in entries)
        (self.root / project / "index.html").write_text(f"<!DOCTYPE html>\n<html><body>\n{anchors}</body></html>\n")


def anchor(entry):
    attributes = {
        "href": entry["url"] + "".join(f"#sha256={digest}" for digest in entry["hashes"].values()),
        "data-requires-python": entry["requires-python"],
        "data-yanked": entry["yanked"],
        "data-upload-time": entry.get("upload-time"),
        "data-core-metadata": "core-metadata" in entry and f"sha256={entry['core-metadata']['sha256']}",
    }
    text = " ".join(f'{key}="{html.escape(str(value))}"' for key, value in attributes.items() if value)
    return f"<a {text}>{html.escape(entry['filename'])}</a><br/>\n"
