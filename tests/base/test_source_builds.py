"""Folders, sdists and git repositories become wheels inside the environment."""

import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from support.debs import Deb, write_runnable_base
from support.tars import program
from support.wheels import Index

# A build back end that runs the project's recipe.py, and ships its `seen` as JSON.
BACKEND = """
import json, os, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    recipe = {"name": "ours", "requires": [], "seen": {}}
    exec(open("recipe.py").read(), recipe)
    name = recipe["name"]
    requires = "".join(f"Requires-Dist: {line}\\n" for line in recipe["requires"])
    info = f"{name}-1.0.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.json", json.dumps({**recipe["seen"], "build": os.urandom(8).hex()}))
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0\\n{requires}")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return f"{name}-1.0-py3-none-any.whl"
"""


def project_files(recipe="", name="ours", requires=("backend",)):
    settings = f'[build-system]\nrequires = {json.dumps(list(requires))}\nbuild-backend = "backend"\n'
    return {
        "pyproject.toml": f'{settings}[project]\nname = "{name}"\nversion = "1.0"\n',
        "recipe.py": f"import os, subprocess\nname = {name!r}\n{recipe}",
    }


def write_project(folder, *arguments, **options):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in project_files(*arguments, **options).items():
        (folder / name).write_text(text)


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """Has a g++ that only says its name, which no image gets without `jit`."""
    compiler = Deb("g++", "4:12.2.0-3", {"/usr/bin/g++": program("#!/bin/sh\necho compiler\n")})
    return write_runnable_base(tmp_path_factory.mktemp("apt"), [compiler])


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """Shared, so that the base is unpacked once."""
    return tmp_path_factory.mktemp("cache")


class Builds:
    def __init__(self, workspace, base, index):
        self.workspace, self.base, self.index = workspace, base, index

    def __call__(self, status=0, **keys):
        return self.workspace.build({**self.base.keys(pypi=self.index.url), **keys}, status=status).stderr

    def seen(self, name="ours"):
        return json.loads(next(self.workspace.rootfs.glob(f"opt/venv/lib/*/site-packages/{name}.json")).read_text())


@pytest.fixture
def build(workspace, envbuild, base, cache, tmp_path, namespaces):
    envbuild.env["ENVBUILD_CACHE"] = str(cache)
    index = Index(tmp_path / "index")
    index.add("backend", files={"backend.py": BACKEND})
    return Builds(workspace, base, index)


def test_a_build_has_its_tools_and_the_environment_but_nothing_of_the_host(build, workspace, envbuild, tmp_path):
    build.index.add("library", "2.0")
    envbuild.env["SECRET"] = "of the host"
    with socket.create_server(("127.0.0.1", 0)) as server:
        recipe = f"""
import library, socket
seen = {{
    "library": library.__version__,
    "compiler": subprocess.getoutput("g++"),
    "variables": [os.environ.get("SECRET"), os.environ.get("OPTION")],
    "host files": os.path.exists("{tmp_path}"),
    "host network": socket.socket().connect_ex({server.getsockname()}) == 0,
}}
open("litter", "w")"""
        write_project(tmp_path / "ours", recipe)
        build(extensions=["./ours"], packages=["library"], env={"OPTION": "on"})

    expected = {"library": "2.0", "compiler": "compiler", "variables": [None, "on"]}
    assert build.seen().items() >= {**expected, "host files": False, "host network": False}.items()
    assert {package["name"] for package in workspace.locked["packages"] if package["role"] == "build"} == {
        "backend",
        "g++",
    }
    assert not list(workspace.rootfs.rglob("backend.py")) and not (workspace.rootfs / "usr/bin/g++").exists()
    assert not (tmp_path / "ours/litter").exists()
    assert json.loads((workspace.rootfs / "etc/envbuild/lock.json").read_text()) == workspace.locked


def test_a_wheel_is_rebuilt_exactly_when_an_input_changes(build, tmp_path):
    for version in ("1.0", "2.0"):
        build.index.add("library", version)
    build.index.add_sdist("plain", files=project_files(name="plain"))
    write_project(
        tmp_path / "ours", "import json; json.load(open(__import__('site').getsitepackages()[0] + '/plain.json'))"
    )
    keys = {"extensions": ["./ours"], "packages": ["plain", "library==1.0"]}

    def rebuilt(**changes):
        keys.update(changes)
        return re.findall(r"building (\w+) from source", build(**keys))

    assert rebuilt() == ["plain", "ours"]
    first = build.seen()
    assert rebuilt(labels={"a": "b"}) == [] and build.seen() == first
    assert rebuilt(packages=["plain", "library==2.0"]) == ["ours"]
    (tmp_path / "ours/kernel.cu").write_text("")
    assert rebuilt() == ["ours"]


def test_sources_may_disagree_on_their_build_requirements(build, tmp_path):
    for version in ("1.0", "2.0"):
        build.index.add("tool", version)
    recipe = "import tool; seen = {'tool': tool.__version__}"
    write_project(tmp_path / "old", recipe, "old", ["backend", "tool<2"])
    write_project(tmp_path / "new", recipe, "new", ["backend", "tool"])
    build(extensions=["./old", "./new"], packages=["tool==2.0"])
    assert (build.seen("old")["tool"], build.seen("new")["tool"]) == ("1.0", "2.0")


def test_a_failed_compile_shows_the_error_and_keeps_the_log(build, workspace, tmp_path):
    error = 'kernel.cu(7): error: identifier "oops" is undefined'
    write_project(
        tmp_path / "ours", f"print('noise\\n' * 99 + {error!r} + '\\n   oops();'); raise RuntimeError('ninja')"
    )
    message = build(extensions=["./ours"], status=2)
    assert f"building 'ours' from source: the build exited with status 1:\n    {error}\n       oops();\n" in message
    log = Path(re.search("the whole log is in (.*)", message)[1]).read_text()
    assert log.count("noise") == 99 and "noise" not in message
    assert not workspace.output.exists()


def test_a_plain_source_that_wants_the_environment_is_told_how(build, tmp_path):
    build.index.add("library")
    write_project(tmp_path / "ours", "import library")
    assert "list it under `extensions`" in build(packages=["./ours", "library"], status=2)


def test_a_requirement_that_only_the_build_reveals_must_be_locked(build, tmp_path):
    write_project(tmp_path / "ours", "requires = ['library>=1', 'unneeded; extra == \"more\"']")
    assert "add 'library>=1' to the manifest's `packages`" in build(extensions=["./ours"], status=3)


def test_a_build_cannot_hand_over_a_file_of_the_host(build, tmp_path):
    wheel = build.index.add("private")
    write_project(tmp_path / "ours", f"os.symlink('{wheel}', '/build/wheel/{wheel.name}'); os._exit(0)")
    assert "did not leave exactly one wheel" in build(extensions=["./ours"], status=2)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-c a.cu", "-gencode=one -gencode=two -c a.cu"),
        ("-arch=sm_80 a.cu", "-arch=sm_80 a.cu"),
        ("-ptx a.cu", "-ptx a.cu"),
    ],
)
def test_nvcc_gets_the_manifests_gpus_unless_it_is_given_others(envbuild, tmp_path, arguments, expected):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").symlink_to("/bin/echo")
    command = ["/bin/sh", envbuild.checkout / "builder/extensions/nvcc.sh", *arguments.split()]
    env = {"CUDA_HOME": str(tmp_path), "ENVBUILD_NVCC_FLAGS": "-gencode=one -gencode=two"}
    assert subprocess.run(command, env=env, capture_output=True, text=True).stdout == f"{expected}\n"


def test_a_git_source_is_locked_by_commit(build, workspace, envbuild, tmp_path):
    repository = tmp_path / "repository"

    def commit(edition):
        write_project(repository / "python", f"seen = {{'edition': {edition}}}")
        identity = ("-c", "user.name=Tests", "-c", "user.email=tests@example.org")
        for command in (["init", "-b", "main"], ["add", "."], [*identity, "commit", "-m", "Change"]):
            subprocess.run(["git", *command], cwd=repository, check=True, capture_output=True)
        return (repository / ".git/refs/heads/main").read_text().strip()

    first = commit(1)
    keys = {
        **build.base.keys(pypi=build.index.url),
        "extensions": [f"git+{repository.as_uri()}@main#subdirectory=python"],
    }
    workspace.lock(keys, "--cache", tmp_path / "other-cache")
    commit(2)
    workspace.build(keys, "--locked")
    assert build.seen()["edition"] == 1
    workspace.lock({**keys, "gpus": ["A100"]})
    [source] = [package for package in workspace.locked["packages"] if package["source"] == "git"]
    assert source["path"] == f"git+{repository.as_uri()}@{first}"

    missing = workspace.lock({**keys, "extensions": [f"git+{repository.as_uri()}@absent"]}, status=3)
    assert "no branch, tag or commit 'absent'" in missing.stderr
    workspace.lock({**keys, "extensions": [f"git+{repository.as_uri()}@{first[:8]}#subdirectory=python"]})
    assert first in str(workspace.locked)


def test_fetch_carries_the_wheels_built_from_source(build, workspace, envbuild, tmp_path):
    build.index.add_sdist("plain", files=project_files(name="plain"))
    write_project(tmp_path / "ours")
    keys = {**build.base.keys(pypi=build.index.url), "extensions": ["./ours"], "packages": ["plain"]}
    digest = workspace.build(keys).json["image"]
    envbuild("fetch", workspace.manifest.with_suffix(".lock"), "--to", "carried")
    # The back end puts random bytes into each wheel, so only a carried one gives the same image.
    assert workspace.build(keys, "--offline", "--cache", "carried").json["image"] == digest
