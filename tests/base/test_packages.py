"""Which of the distribution's packages are locked."""

import pytest
from support.debs import Deb, tiny_packages, write_suite, write_tiny_base


@pytest.mark.parametrize("name", ["debian:12", "debian:13", "ubuntu:22.04", "ubuntu:24.04"])
@pytest.mark.parametrize("arch", ["amd64", "arm64"])
def test_every_base_builds_for_every_platform(workspace, tmp_path, name, arch):
    base = write_tiny_base(tmp_path / "apt", name=name, arch=arch, python="3.12.3", glibc="2.39", gcc="13.2.0")
    workspace.build({**base.keys(), "platform": f"linux/{arch}"})
    lock = workspace.locked
    assert (lock["base"], lock["glibc"], lock["gcc"], lock["python"]) == (name, "2.39", "13.2.0", "3.12.3")
    assert (workspace.rootfs / "opt/venv/bin/python").readlink().as_posix() == "/usr/bin/python3.12"


def test_the_interpreters_own_package_gives_its_version(workspace, tmp_path):
    base = write_tiny_base(tmp_path / "apt", [Deb("python3.10", "3.10.12-1~22.04")], python="3.10.6")
    workspace.lock({**base.keys(), "python": "3.10"})
    assert workspace.locked["python"] == "3.10.12"


def test_without_jit_there_is_no_compiler(workspace, tiny_base):
    workspace.lock({**tiny_base.keys(), "jit": False})
    assert {"g++", "python3-dev"}.isdisjoint(workspace.versions) and "gcc" not in workspace.locked


def test_jit_needs_a_compiler_in_the_source(workspace, tmp_path):
    base = write_tiny_base(tmp_path / "apt")
    write_suite(base.root, [deb for deb in tiny_packages() if deb.name != "g++"])
    message = workspace.lock(base.keys(), status=3).stderr
    assert "`jit` needs the package 'g++'" in message and "jit: false" in message


@pytest.mark.parametrize(
    ("asked", "status", "message"),
    [
        ("libgl", 3, "did you mean 'libgl1'?"),
        ("libgl1=9", 3, "`system` needs 'libgl1=9', but the newest libgl1 is 1.6"),
        ("libgl1/stable", 2, "'libgl1/stable' is not the name of a system package"),
    ],
)
def test_a_wrong_system_package_is_explained(workspace, tmp_path, asked, status, message):
    base = write_tiny_base(tmp_path / "apt", [Deb("libgl1", "1.6")])
    assert message in workspace.lock({**base.keys(), "system": [asked]}, status=status).stderr


def test_locked_versions_stay_until_they_are_upgraded(workspace, tmp_path):
    base = write_tiny_base(tmp_path / "apt")
    old = [*tiny_packages(), Deb("tool", "1"), Deb("other", "1")]
    write_suite(base.root, old, release={"Date": "Mon, 01 Jun 2020 00:00:00 UTC"})
    workspace.lock({**base.keys(), "system": ["tool", "other"]})
    write_suite(base.root, [*old, Deb("tool", "2")], release={"Date": "Tue, 02 Jun 2020 00:00:00 UTC"})

    keys = {**base.keys(), "system": ["tool"]}
    workspace.lock(keys)
    assert (workspace.versions["tool"], workspace.locked["base-date"]) == ("1", "2020-06-01T00:00:00Z")
    workspace.lock(keys, "--upgrade-package", "tool")
    assert (workspace.versions["tool"], workspace.locked["base-date"]) == ("2", "2020-06-02T00:00:00Z")


def test_a_file_name_cannot_leave_the_mirror(workspace, tmp_path):
    base = write_tiny_base(tmp_path / "apt", [Deb("odd", fields={"Filename": "../../secret.deb"})])
    assert "'odd' lacks a valid Filename" in workspace.lock({**base.keys(), "system": ["odd"]}, status=4).stderr
