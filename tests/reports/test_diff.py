"""`envbuild diff` of locks, builds and bundles."""

import platform
import shutil

import pytest
from support.elf import Library
from support.project import Project
from support.trees import EXTENSION, Tree, container

TAG = f"cp311-cp311-linux_{platform.machine()}"


def summary(changes):
    return [(change["name"], change["change"], change["from"], change["to"]) for change in changes]


@pytest.fixture
def project(envbuild, tiny_base):
    return Project(envbuild, tiny_base)


def test_locks_in_each_format(envbuild, project):
    for name, version in [
        ("web", "1.9"),
        ("web", "1.10"),
        ("codec", "2"),
        ("codec", "2rc1"),
        ("old", "1"),
        ("new", "1"),
    ]:
        project.index.add(name, version)
    envbuild("lock", project.write(packages=["web==1.9", "codec==2", "old"]), "--lock", "a.lock")
    envbuild("lock", project.write(packages=["web==1.10", "codec==2rc1", "new"], gpus=["B300"]))

    diff = envbuild("diff", "a.lock", project.manifest, "--json").json
    assert summary(diff["stack"]) == [("gpus", "changed", "sm_90", "sm_103")]
    assert summary(diff["packages"]) == [
        ("codec", "downgraded", "2", "2rc1"),
        ("new", "added", None, "1"),
        ("old", "removed", "1", None),
        ("web", "upgraded", "1.9", "1.10"),
    ]
    assert diff["not_compared"] == ["libraries", "GPU coverage", "findings"]
    assert "  ~ web 1.9 -> 1.10\n" in envbuild("diff", "a.lock", project.lock).stdout
    assert "| `web` | `1.9` | `1.10` | upgraded |" in envbuild("diff", "a.lock", project.lock, "--markdown").stdout
    assert envbuild("diff", "/dev/stdin", project.lock, "--json", input=project.lock.read_text()).json["same"]


def test_names_stay_text_in_markdown(envbuild, project, tmp_path):
    project.index.add("web")
    envbuild("lock", project.write(packages=["web"]))
    (tmp_path / "b.lock").write_text(project.lock.read_text().replace('"version": "1.0"', '"version": "2`|<b>@all"'))
    assert "| `2'\\|<b>@all` |" in envbuild("diff", project.lock, "b.lock", "--format", "markdown").stdout


def test_builds_and_bundles_differ_in_libraries_coverage_and_findings(envbuild, project, tmp_path):
    tree = Tree(envbuild)
    for version, library, targets in [("1", "libold.so.1", "sm_80 sm_90"), ("2", "libnew.so.1", "sm_80")]:
        extension = tree.library(sections={".nv_fatbin": container(targets)}, needs=[library], runpath="$ORIGIN")
        files = {"ops/__init__.py": "from . import _C", f"ops/{EXTENSION}": extension}
        project.index.add("ops", version, tag=TAG, files={**files, f"ops/{library}": bytes(Library(library))})
    project.build("--static", "-o", "a", packages=["ops==1"])
    project.build("--static", "-o", "b", packages=["ops==2"], status=1)
    envbuild("capture", "b", "--static", "-o", "b.tar")

    for other in ("b", "b.tar"):
        diff = envbuild("diff", "a", other, "--json").json
        assert summary(diff["packages"]) == [("ops", "upgraded", "1", "2")]
        assert [change[:2] for change in summary(diff["libraries"])] == [
            ("libnew.so.1", "added"),
            ("libold.so.1", "removed"),
        ]
        assert summary(diff["coverage"]) == [("ops", "changed", "sm_80 sm_90", "sm_80")]
        assert [finding["code"] for finding in diff["findings"]["gained"]] == ["no-kernel-image"]
    assert [finding["code"] for finding in envbuild("diff", "b", "a", "--json").json["findings"]["lost"]] == [
        "no-kernel-image"
    ]
    shutil.copytree(tmp_path / "b", tmp_path / "c", symlinks=True)
    assert envbuild("diff", "b", "c").stdout == "No differences.\n"
