"""`envbuild bisect` names the change that broke a build."""

import platform

import pytest
from support.elf import Library
from support.project import Project
from support.trees import EXTENSION

OLD, NEW = "2026-01-01T00:00:00Z", "2026-03-01T00:00:00Z"
DATES = ["--good", "2026-02-01", "--bad", "2026-04-01"]
UNDER_LINKED = {
    "tag": f"cp311-cp311-linux_{platform.machine()}",
    "files": {
        "ops/__init__.py": "from . import _C",
        f"ops/{EXTENSION}": bytes(Library(exports=["PyInit__C"], needs=["libabsent.so.1"])),
    },
}


def culprits(result):
    return [(change["name"], change["from"], change["to"]) for change in result["culprit"]]


@pytest.mark.parametrize("planted", [0, 17, 29])
def test_one_bad_release_among_thirty_takes_at_most_seven_builds(envbuild, tiny_base, planted):
    project = Project(envbuild, tiny_base)
    names = [f"package-{number:02}" for number in range(30)]
    for name in names:
        project.index.add(name, "1", uploaded=OLD)
        project.index.add(name, "2", uploaded=NEW, **(UNDER_LINKED if name == names[planted] else {}))
    result = envbuild("bisect", project.write(packages=names), *DATES, "--static", "--json").json
    assert culprits(result) == [(names[planted], "1", "2")]
    assert result["changes"] == 30 and result["builds"] <= 7
    assert [finding["code"] for finding in result["findings"]] == ["missing-library"]
    assert not project.lock.exists()


def test_a_command_judges_and_no_mixture_breaks_a_requirement(envbuild, runnable_base, namespaces):
    """Each release of `app` works only with the `core` that it pins, and needs `extra` from version 2 on."""
    project = Project(envbuild, runnable_base)
    for version, uploaded, more in [("1", OLD, []), ("2", NEW, ["extra"])]:
        code = f"import {', '.join(['core', *more])}\nassert core.__version__ == '{version}'"
        project.index.add(
            "app", version, uploaded=uploaded, requires=[f"core=={version}", *more], files={"app.py": code}
        )
        project.index.add("core", version, uploaded=uploaded)
        project.index.add("zeta", version, uploaded=uploaded)
    project.index.add("extra", uploaded=NEW)
    manifest = project.write(packages=["app", "zeta"])
    envbuild("lock", manifest, "--as-of", "2026-02-01", "--lock", "good.lock")
    envbuild("lock", manifest)

    def bisect(code, **options):
        return envbuild("bisect", manifest, "--good", "good.lock", "--json", "--", "python", "-c", code, **options)

    assert culprits(bisect("import app, zeta; assert zeta.__version__ == '1'").json) == [("zeta", "1", "2")]
    assert culprits(bisect("import app, core; assert core.__version__ == '1'").json) == [
        ("app", "1", "2"),
        ("core", "1", "2"),
    ]
    assert "also fails with the --good lock" in bisect("import absent", status=2).stderr
    assert "also succeeds with the --bad lock" in bisect("import app", status=2).stderr


def test_ends_that_tell_nothing_are_refused(envbuild, tiny_base):
    project = Project(envbuild, tiny_base)
    project.index.add("web", "1", uploaded=OLD)
    manifest = project.write(packages=["web"])
    assert "hold the same packages" in envbuild("bisect", manifest, *DATES, status=2).stderr
    assert "'last-week' is neither" in envbuild("bisect", manifest, "--good", "last-week", status=2).stderr
    project.index.add("web", "2", uploaded=NEW)
    assert "finds no error with the --bad lock" in envbuild("bisect", manifest, *DATES, "--static", status=2).stderr
