"""The package sets, and the local mirrors that every tool installs them from."""

from __future__ import annotations

import hashlib
import json
import lzma
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.server import PROJECT_PAGE

SUITE = "bookworm"
BASE = "debian:12"

# Manifests' keys. Each must keep its lock's versions in a mirror that also holds the others'.
TORCH: dict[str, Any] = {"framework": "torch==2.11.0", "packages": ["idna==3.10"]}
SMALL_CHANGE = {**TORCH, "packages": ["idna==3.9"]}
NCCL_CHANGE = {**SMALL_CHANGE, "nccl": "2.29.7"}
SECOND_MANIFEST = {**TORCH, "packages": ["torchvision==0.26.0"]}
SMALL_FILES = {"packages": ["ansible==10.7.0", "botocore==1.35.99", "django==5.1.4", "plotly==5.24.1", "sympy==1.13.3"]}
REAL_SETS = [TORCH, NCCL_CHANGE, SECOND_MANIFEST, SMALL_FILES]

MADE_UP_PACKAGES = 300
MADE_UP_FILES = 1000

# `caller` imports a name that `provider` drops in its 21st release, and has no later release itself.
BROKEN_IMPORT = {"packages": ["caller==1.0"]}
PROVIDER_RELEASES = 32
LAST_GOOD_RELEASE = 20


@dataclass(frozen=True)
class Workload:
    """The main package set, which a user may replace."""

    name: str = "torch"
    base: str = BASE
    packages: tuple[str, ...] = ()
    added: str = ""  # to `packages`, as the small change
    imports: str = "torch"

    @property
    def keys(self) -> dict[str, Any]:
        return {"packages": list(self.packages)} if self.packages else TORCH

    @property
    def changed_keys(self) -> dict[str, Any]:
        return {"packages": [*self.packages, self.added]} if self.packages else SMALL_CHANGE


def write_manifest(path: Path, keys: dict[str, Any], base: str = BASE) -> Path:
    path.write_text(json.dumps({"gpus": ["H100"], "base": base, **keys}))
    return path


def no_other_sources(folder: Path) -> list[str]:
    """The options that leave envbuild only its wheel index and its apt archive."""
    empty = folder / "empty"
    empty.mkdir(exist_ok=True)
    unused = ["pytorch", "redist", "apt-snapshot", "conda-forge"]
    return ["--source=prebuilt=none", *(f"--source={name}={empty}" for name in unused)]


def requirements_of(keys: dict[str, Any]) -> list[str]:
    return [*filter(None, [keys.get("framework")]), *keys["packages"]]


def made_up_set(count: int) -> dict[str, Any]:
    return {"packages": [f"generated{number}" for number in range(count)]}


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def write_made_up_wheel(
    folder: Path, name: str, version: str = "1.0", code: str = "", requires: str = "", files: int = 100
) -> Path:
    words = random.Random(name)
    path, info = folder / name / f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for number in range(files):
            lines = (f"value_{line} = {words.random()}\n" for line in range(words.randrange(20)))
            wheel.writestr(f"{name}/part{number // 10}/module{number}.py", "".join(lines))
        if code:
            wheel.writestr(f"{name}/__init__.py", code)
        wheel.writestr(f"{info}/METADATA", metadata + (f"Requires-Dist: {requires}\n" if requires else ""))
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return path


def write_broken_import(folder: Path) -> None:
    write_made_up_wheel(folder, "caller", code="from provider import old_name\n", requires="provider")
    for release in range(1, PROVIDER_RELEASES + 1):
        name = "old_name" if release <= LAST_GOOD_RELEASE else "new_name"
        write_made_up_wheel(folder, "provider", f"{release}.0", code=f"{name} = {release}\n")


def describe_wheel(path: Path) -> dict[str, Any]:
    """Also writes its metadata beside it, as PEP 658 has it."""
    with zipfile.ZipFile(path) as wheel:
        metadata = wheel.read(next(name for name in wheel.namelist() if re.fullmatch(r"[^/]*info/METADATA", name)))
    path.with_name(f"{path.name}.metadata").write_bytes(metadata)
    content = path.read_bytes()
    hashes = {"hashes": {"sha256": sha256(content)}, "core-metadata": {"sha256": sha256(metadata)}}
    return {"filename": path.name, "url": path.name, "size": len(content), **hashes}


def write_project_pages(index: Path) -> None:
    """For the projects that have a wheel newer than their page."""
    for project in index.iterdir():
        page, wheels = project / PROJECT_PAGE, sorted(project.glob("*.whl"))
        if not page.exists() or any(wheel.stat().st_mtime >= page.stat().st_mtime for wheel in wheels):
            files = [describe_wheel(wheel) for wheel in wheels]
            page.write_text(json.dumps({"meta": {"api-version": "1.1"}, "name": project.name, "files": files}))


def filler_stanzas() -> str:
    """This machine's package list under other names, so that the index takes as long to read as a real one."""
    listing = subprocess.run(["apt-cache", "dumpavail"], check=True, capture_output=True, text=True).stdout
    listing = re.sub(r"^(Essential|Priority|Provides): .*\n", "", listing, flags=re.MULTILINE)
    return re.sub(r"^Package: ", "Package: filler-", listing, flags=re.MULTILINE)


def describe_deb(path: Path) -> str:
    control = subprocess.run(["dpkg-deb", "-f", path], check=True, capture_output=True, text=True).stdout
    content = path.read_bytes()
    return f"{control}Filename: pool/{path.name}\nSize: {len(content)}\nSHA256: {sha256(content)}\n\n"


def write_apt_index(archive: Path) -> None:
    arch = subprocess.run(["dpkg", "--print-architecture"], check=True, capture_output=True, text=True).stdout.strip()
    plain = ("".join(map(describe_deb, sorted(archive.glob("pool/*.deb")))) + filler_stanzas()).encode()
    packed = lzma.compress(plain, preset=2)
    name = f"main/binary-{arch}/Packages"
    suite = archive / "dists" / SUITE
    (suite / name).parent.mkdir(parents=True, exist_ok=True)
    (suite / f"{name}.xz").write_bytes(packed)
    (suite / "Release").write_text(
        f"Suite: {SUITE}\nCodename: {SUITE}\nArchitectures: {arch}\nComponents: main\n"
        f"Date: Thu, 01 Jan 2026 00:00:00 UTC\nSHA256:\n"
        f" {sha256(plain)} {len(plain)} {name}\n {sha256(packed)} {len(packed)} {name}.xz\n"
    )


def find_download(folder: Path, package: dict[str, Any]) -> Path:
    """By its content, since the layout of what `envbuild fetch` leaves is envbuild's own business."""
    for path in folder.rglob("*"):
        could_be = path.is_file() and package.get("size") in (None, path.stat().st_size)
        if could_be and sha256(path.read_bytes()) == package["sha256"]:
            return path
    sys.exit(f"'envbuild fetch' left no copy of {package['file']} in {folder}")


def add_real_sets(mirrors: Path, envbuild: Path, sets: list[dict[str, Any]]) -> None:
    """Downloads from the user's own sources. The cache is a new one: one that has built may hold no plain download."""
    with tempfile.TemporaryDirectory(dir=mirrors) as name:
        work = Path(name)
        options = ["--quiet", f"--cache={work / 'cache'}", *no_other_sources(work)]
        for keys in sets:
            manifest, lock = write_manifest(work / "set.yaml", keys), work / "set.lock"
            subprocess.run([envbuild, "lock", manifest, *options], check=True, stdout=sys.stderr)
            fetch = ["fetch", str(lock), f"--to={work / 'fetched'}"]
            subprocess.run([envbuild, *fetch, *options], check=True, stdout=sys.stderr)
            for package in json.loads(lock.read_text())["packages"]:
                folder = mirrors / ("apt/pool" if package["source"] == "apt" else f"simple/{package['name']}")
                if not (folder / package["file"]).exists():
                    folder.mkdir(parents=True, exist_ok=True)
                    os.link(find_download(work / "fetched", package), folder / package["file"])


def prepare(mirrors: Path, envbuild: Path) -> None:
    """Keeps what an earlier run left, and downloads only if the real sets have changed."""
    stamp = mirrors / "contents.json"
    contents = [REAL_SETS, MADE_UP_PACKAGES, MADE_UP_FILES, PROVIDER_RELEASES, LAST_GOOD_RELEASE]
    earlier = json.loads(stamp.read_text()) if stamp.exists() else [None]
    if earlier == contents:
        return
    print(f"preparing the mirrors in {mirrors}", file=sys.stderr)
    if earlier[0] != REAL_SETS:
        shutil.rmtree(mirrors, ignore_errors=True)
        mirrors.mkdir(parents=True)
        add_real_sets(mirrors, envbuild, REAL_SETS)
        write_apt_index(mirrors / "apt")
    for name in made_up_set(MADE_UP_PACKAGES)["packages"]:
        write_made_up_wheel(mirrors / "simple", name, files=MADE_UP_FILES)
    write_broken_import(mirrors / "simple")
    write_project_pages(mirrors / "simple")
    stamp.write_text(json.dumps(contents))


def suites_of(mirrors: Path) -> list[str]:
    """Empty unless the folder has the shape of the mirrors."""
    releases = mirrors.glob("apt/dists/*/*Release") if (mirrors / "simple").is_dir() else []
    return sorted({release.parent.name for release in releases})
