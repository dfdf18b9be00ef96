"""A lock exported for pip and uv installs the same files."""

import hashlib
import json
import platform
import subprocess
import sys

import pytest
import yaml
from support.debs import write_tiny_base
from support.server import Server
from support.wheels import Index, make_wheel


@pytest.fixture
def locked(envbuild, tmp_path):
    base = write_tiny_base(tmp_path / "debs", python=platform.python_version())
    index = Index(tmp_path / "simple")
    index.add("web", "2.0", requires=["codec>=3"])
    index.add("codec", "2.9")
    make_wheel(tmp_path / "dist", "ours")
    make_wheel(tmp_path / "links", "linked")
    with Server(index.root) as server:
        manifest = {
            "gpus": ["H100"],
            "packages": ["web", "linked", "./dist/ours-1.0-py3-none-any.whl"],
            "overrides": ["codec==2.9"],
            **base.keys(pypi=server.url.replace("://", "://me:secret@"), **{"find-links": "./links"}),
        }
        (tmp_path / "m.yaml").write_text(json.dumps(manifest))
        envbuild("lock", "m.yaml")
        index.add("web", "3.0")
        yield server


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("file", ["requirements.txt", "pylock.toml"])
def test_installers_accept_the_export(envbuild, tmp_path, locked, installer, file):
    envbuild("export", "m.lock", "--format", file.split(".")[0], "-o", file)
    assert "secret" not in (tmp_path / file).read_text()
    if installer == "uv":
        command = ["uv", "pip", "install", "--no-config", "--no-cache", "--python", sys.executable]
    else:
        command = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "install"]
        usage = subprocess.run([*command, "--help"], capture_output=True, text=True).stdout
        if file == "pylock.toml" and "pylock" not in usage:
            pytest.skip("this pip cannot install from pylock.toml")
    options = ["--target", "site", "--no-deps", "--index-url", locked.url]
    subprocess.run([*command, *options, "-r", file], cwd=tmp_path, check=True)
    installed = sorted(path.stem for path in (tmp_path / "site").glob("*.dist-info"))
    assert installed == ["codec-2.9", "linked-1.0", "ours-1.0", "web-2.0"]


@pytest.mark.parametrize("file", ["requirements.txt", "pylock.toml"])
def test_an_export_locks_to_the_same_files(envbuild, tmp_path, locked, file):
    envbuild("export", "m.lock", "-o", file)
    again = envbuild("lock", "m.yaml", "--json", "--lock", "2.lock", "--set=packages=", f"--set=requirements={file}")
    first = json.loads((tmp_path / "m.lock").read_text())
    assert [package["sha256"] for package in again.json["packages"]] == [p["sha256"] for p in first["packages"]]


def test_git_folders_and_pytorch_builds_are_exported(envbuild, tmp_path):
    commit = "c0" * 20
    builds = Index(tmp_path / "whl/cu128")
    wheel = builds.add("torch", "2.9.1+cu128")
    common = {"role": "package", "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(), "version": "1"}
    packages = [
        {"name": "op", "source": "local", "kind": "source", "file": "op", "path": "./op"},
        {"name": "ours", "source": "git", "kind": "source", "path": f"git+https://git.invalid/ours@{commit}"},
        {"name": "torch", "source": "pytorch", "kind": "wheel", "file": wheel.name, "version": "2.9.1+cu128"},
    ]
    packages[1]["details"] = {"subdirectory": "python"}
    packages[2]["details"] = {"build": "cu128"}
    lock = {"format": 1, "platform": "linux/amd64", "base": "debian:12", "packages": [common | p for p in packages]}
    (tmp_path / "m.lock").write_text(json.dumps(lock))

    for file in ("requirements.txt", "pylock.toml"):
        envbuild("export", "m.lock", "--format", file.split(".")[0], "-o", file, "--source", "pytorch=./whl")
        manifest = yaml.safe_load(envbuild("init", "--from", file, "-o", "-").stdout)
        assert (manifest["framework"], manifest["cuda"]) == ("torch==2.9.1", "12.8")
        assert manifest["packages"][0].endswith("./op")
        assert manifest["packages"][1] == f"ours @ git+https://git.invalid/ours@{commit}#subdirectory=python"
    assert f"--find-links {builds.url}/torch/\n" in (tmp_path / "requirements.txt").read_text()
    assert wheel.as_uri() in (tmp_path / "pylock.toml").read_text()
