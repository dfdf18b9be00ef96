"""Runs the examples of README.md and docs/ on a small project whose sources are all on loopback."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest
from support.debs import write_tiny_base
from support.programs import need, run
from support.server import Server
from support.wheels import Index

CHECKOUT = Path(__file__).resolve().parents[2]
PAGES = {page.name: page.read_text() for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]}
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)

# By how each command begins. test_structure.py still checks envbuild's options in these.
NOT_RUN = {
    "uv tool install ": "it needs the wheel; test_wheel_real.py installs it",
    "make ": "it compiles envbuild, or is this very suite",
    "envbuild verify out/train --require-gpu": "it needs a GPU; tests/live has stand-ins",
    "srun ": "it needs Slurm and GPUs; tests/live/test_schedulers.py has stand-ins",
    "docker run ": "it needs Docker and a GPU",
    "envbuild export out/train | docker load": "it needs Docker; tests/ship/test_export.py loads it into podman",
    "runc run ": "it waits in a shell; tests/assemble/test_image.py runs the bundle",
    "envbuild match tilert": "it needs the real index; tests/match/test_real.py runs it",
}


def blocks(page, language):
    return [text for label, text in BLOCK.findall(PAGES[page]) if label == language]


def commands(page):
    """Each command, with the output that the page shows for it or None."""
    for text in blocks(page, "sh"):
        yield from ((line, None) for line in text.replace("\\\n", "").splitlines())
    for text in blocks(page, "console"):
        yield tuple(text.removeprefix("$ ").split("\n", 1))


def runnable(page):
    return [(command, shown) for command, shown in commands(page) if not command.startswith(tuple(NOT_RUN))]


class Reader:
    """Someone in a project's folder, with `envbuild` and `pip` on their PATH."""

    def __init__(self, envbuild, base, server):
        self.envbuild, self.folder, self.base = envbuild, envbuild.directory, base
        self.registry = None
        programs = self.folder / "bin"
        programs.mkdir()
        self.env = envbuild.env | {"PATH": f"{programs}:{envbuild.env['PATH']}"}
        sources = {"pypi": server.url, "apt": f"{base.url},trusted"}
        sources |= dict.fromkeys(
            ["pytorch", "conda-forge", "redist", "crates", "apt-snapshot", "efa", "gib"], f"{server.url}/nothing"
        )
        self.wrap("envbuild", envbuild.binary, *(f"--source={name}={url}" for name, url in sources.items()))
        run("/usr/bin/python3", "-m", "venv", "--without-pip", self.folder / ".venv")
        self.wrap("pip", sys.executable, "-m", "pip", "--python", self.folder / ".venv")
        self.env |= {"PIP_CONFIG_FILE": "/dev/null", "PIP_INDEX_URL": server.url, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}

    def wrap(self, name, *command):
        program = self.folder / "bin" / name
        program.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        program.chmod(0o755)

    def use_registry(self, registry):
        self.registry = registry.host
        for_skopeo = Path(self.env["HOME"], ".config/containers/registries.conf")
        for_skopeo.parent.mkdir(parents=True)
        for_skopeo.write_text(f'[[registry]]\nlocation = "{registry.host}"\ninsecure = true\n')

    def enter(self, command):
        command = re.sub(r"registry\.example[.\w]*", lambda _: self.registry, command)
        return run("bash", "-o", "pipefail", "-c", command, cwd=self.folder, env=self.env)

    def start_project(self):
        """The files that the examples take for granted. numpy's second release breaks smoke.py."""
        manifest = f"gpus: [H100]\nbase: {self.base.name}\njit: false\npackages: [numpy]\n"
        (self.folder / "train.yaml").write_text(manifest + "files: [smoke.py:/app/smoke.py]\n")
        (self.folder / "serve.yaml").write_text(manifest)
        (self.folder / "smoke.py").write_text("import numpy\nassert numpy.__version__ == '1.0'\n")
        (self.folder / "fail.py").write_text("raise SystemExit('failed')\n")
        self.enter("envbuild lock train.yaml --as-of 2026-05-01 --lock old.lock && envbuild train.yaml --static")
        self.enter("git init -q && git add train.lock && git -c user.name=a -c user.email=a@b commit -qm Lock")

    def build_for_each_platform(self):
        for arch in ("amd64", "arm64"):
            base = write_tiny_base(self.folder / f"base-{arch}", arch=arch)
            manifest = self.folder / f"train-{arch}.yaml"
            manifest.write_text(json.dumps({"gpus": ["H100"], "platform": f"linux/{arch}", **base.keys(pypi="none")}))
            self.envbuild(manifest, "--static")


@pytest.fixture
def reader(envbuild, runnable_base, namespaces, tmp_path):
    need("git")
    index = Index(tmp_path / "index")
    index.add("numpy", "1.0", uploaded="2026-01-01T00:00:00Z")
    index.add("numpy", "2.0", uploaded="2026-06-01T00:00:00Z")
    with Server(index.root) as server:
        yield Reader(envbuild, runnable_base, server)


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)])
def test_each_command_succeeds_and_prints_what_is_shown(page, reader, request):
    script = "\n".join(command for command, _ in runnable(page))
    need(*(program for hint, program in [("skopeo", "skopeo"), (".sqsh", "mksquashfs")] if hint in script))
    if "registry.example" in script:
        reader.use_registry(request.getfixturevalue("registry"))
    if "train" in script:
        reader.start_project()
    if "train-arm64" in script:
        reader.build_for_each_platform()
    for command, shown in runnable(page):
        printed = reader.enter(command)
        assert shown is None or printed == shown, command


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "yaml")])
def test_each_manifest_is_read(page, envbuild, tmp_path):
    for text in blocks(page, "yaml"):
        is_whole = re.search("^gpus:", text, re.M)
        (tmp_path / "example.yaml").write_text(text if is_whole else f"gpus: [H100]\n{text}")
        assert envbuild("sources", "example.yaml").stderr == ""


def test_the_report_that_is_shown_is_one_that_envbuild_reads(project):
    (shown,) = blocks("findings.md", "json")
    project.build("--static")
    before = project.output.with_name("before")
    run("cp", "-a", project.output, before)
    (project.output / "report.json").write_text(shown)
    gained = project.envbuild("diff", before, project.output, "--json").json["findings"]["gained"]
    assert gained == json.loads(shown)["findings"]


def test_nothing_is_excused_that_the_docs_do_not_have():
    everything = [command for page in PAGES for command, _ in commands(page)]
    assert [start for start in NOT_RUN if not any(command.startswith(start) for command in everything)] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_example_says_what_it_is(page):
    """So that none slips past the tests above."""
    assert {label for label, _ in BLOCK.findall(PAGES[page])} <= {"sh", "console", "yaml", "json", "text"}
    assert re.findall(r"\n\n    \S.*", BLOCK.sub("", PAGES[page])) == []


@pytest.mark.parametrize("page", PAGES)
def test_every_table_row_has_a_header(page):
    """Rows that an edit has cut off from their table are shown as a paragraph of bars."""
    tables = re.findall(r"(?:^\|.*\n)+", BLOCK.sub("", PAGES[page]), re.M)
    assert [table for table in tables if "\n|-" not in table.replace("| -", "|-")] == []
