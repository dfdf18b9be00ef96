"""The benchmark's own logic, on tiny mirrors. No test here judges a time."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.debs import tiny_packages, write_suite
from support.programs import need
from support.wheels import make_wheel

CHECKOUT = Path(__file__).resolve().parents[2]


@pytest.fixture
def mirrors(tmp_path):
    """With pages of HTML, as most programs that make mirrors write them."""
    write_suite(tmp_path / "mirrors/apt", tiny_packages())
    for name in "web", "extra":
        folder = tmp_path / "mirrors/simple" / name
        folder.mkdir(parents=True)
        wheel = make_wheel(folder, name)
        (folder / "index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    return tmp_path / "mirrors"


@pytest.fixture
def python(envbuild, tmp_path):
    """Runs in the checkout. Programs in tmp_path/bin come first."""

    def run(*arguments, status=0):
        env = envbuild.env | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=CHECKOUT, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def bench(python, envbuild, mirrors, tmp_path):
    if os.geteuid() != 0:
        pytest.skip("the benchmark needs root or subordinate IDs")
    # A real sync would wait for all that the other tests write.
    start = "import os, runpy; os.sync = lambda: None; runpy.run_module('bench', run_name='__main__')"
    common = ["--envbuild", envbuild.binary, "--dir", tmp_path / "bench", "--mirrors", mirrors, "--settle", "0"]
    return lambda *arguments, status=0: python("-c", start, *common, *arguments, status=status)


def write_program(tmp_path, name, script):
    (tmp_path / "bin").mkdir(exist_ok=True)
    (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bin" / name).chmod(0o755)


def cells_of(table, work):
    (line,) = (line for line in table.splitlines() if line.startswith(f"| {work} |"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_five_rounds_alternate_on_the_users_own_mirrors(bench, tmp_path):
    need("uv")
    done = bench("uv", "disk", "--packages", "web")
    pair = ["cold", "uv pip install"]
    assert re.findall(r"^(.*): [\d.]+ s,", done.stderr, re.M) == (pair + pair[::-1]) * 2 + pair
    peer, ours, theirs, *_ = cells_of(done.stdout, "web, cold, the whole image")
    assert (peer, ours[-5:], theirs[-5:]) == ("uv pip install", "(n=5)", "(n=5)")
    assert cells_of(done.stdout, "disk, web, cache and output")[0] == "unpacked + image"
    assert (tmp_path / "bench/results.md").read_text() == done.stdout
    assert not list((tmp_path / "bench/scratch").iterdir())


@pytest.mark.parametrize(
    "ending, said", [("kill -TERM $PPID; exec sleep 60", "interrupted"), ("exit 3", "this failed: uv pip install")]
)
def test_a_run_that_ends_early_gives_its_finished_rounds(bench, tmp_path, ending, said):
    # Its third install comes after the third round's build, which must not count.
    count = f"echo >>{tmp_path}/calls; [ $(wc -l <{tmp_path}/calls) -lt 4 ] || {{ {ending}; }}"
    write_program(tmp_path, "uv", f"echo uv 1.0; {count}")
    done = bench("uv", "--packages", "web", status=1)
    assert said in done.stderr and "uv 1.0. Rounds finished: 2 of 5." in done.stdout
    assert [cell[-5:] for cell in cells_of(done.stdout, "web, cold, the whole image")[1:3]] == ["(n=2)"] * 2


def test_a_peer_that_does_not_run_is_named_with_its_rows(bench, tmp_path):
    write_program(tmp_path, "uv", "echo no such library >&2; exit 127")
    said = bench("wheels", "disk", "uv", "--packages", "web", status=1).stderr
    assert said.startswith("uv does not tell its version (no such library).")
    assert said.endswith("leave out these rows: wheels, uv\n")


def test_a_missing_peer_is_named(python, envbuild):
    start = "import os, runpy; os.environ['PATH'] = ''; runpy.run_module('bench', run_name='__main__')"
    assert python("-c", start, "run", "--envbuild", envbuild.binary, status=1).stderr.startswith("runc is not on PATH")


@pytest.mark.parametrize(
    "arguments, said",
    [
        (["buildah"], "there is no row 'buildah'"),
        (["small", "--packages", "web"], "the row 'small' needs the benchmark's own packages"),
        (["bytecode", "--packages", "web"], "the row 'bytecode' needs --add"),
        (["import", "--packages", "web"], "the row 'import' needs --imports"),
        (["--base", "ubuntu:24.04"], "--packages and --base need --mirrors"),
        (["--mirrors", "docs"], "'docs' must hold simple/ and apt/dists/SUITE/Release"),
    ],
)
def test_bad_arguments(python, arguments, said):
    assert said in python("-m", "bench", *arguments, status=2).stderr


def test_targets_hold_on_their_own_number_of_cores(python):
    script = """
from bench.measure import Results, Sample
from bench.rows import ROWS
from bench.table import format_table
results = Results()
for ours, uv in (4, 10), (6, 10), (9, 20):
    results.add("cold", Sample(ours, 1, 1, 1))
    results.add("uv pip install", Sample(uv, 1, 1, 1))
results.sizes.update({"memory, cold": 257_000_000, "disk": 1040, "unpacked + image": 1000})
for cores in 2, 16:
    print(format_table(ROWS, results, "torch", cores), end="\\f")
"""
    on_two, on_sixteen, _ = python("-c", script).stdout.split("\f")
    assert cells_of(on_two, "torch, cold, the whole image")[3:5] == ["0.6 (0.4 to 0.6)", "≤ 0.5 on 16 cores"]
    assert cells_of(on_sixteen, "torch, cold, the whole image")[4] == "≤ 0.5: **missed**"
    assert cells_of(on_two, "peak memory, 300,000 files, cold")[4] == "≤ 256 MB: **missed**"
    assert cells_of(on_two, "disk, torch, cache and output")[3:5] == ["1.040", "≤ 1.05: met"]


def test_the_mirrors_get_the_files_that_were_locked(python, envbuild, mirrors, tmp_path):
    sources = {"pypi": str(mirrors / "simple"), "apt": {"url": str(mirrors / "apt"), "trusted": True}}
    keys = {"packages": ["web"], "sources": sources}
    (tmp_path / "made").mkdir()
    script = f"add_real_sets(Path('{tmp_path}/made'), Path('{envbuild.binary}'), [{keys!r}])"
    python("-c", f"from pathlib import Path; from bench.mirrors import add_real_sets; {script}")
    made = {path.name: path.read_bytes() for path in (tmp_path / "made").rglob("*.*") if path.is_file()}
    offered = {path.name: path.read_bytes() for path in mirrors.rglob("*.*") if path.is_file()}
    assert made.items() <= offered.items() and {Path(name).suffix for name in made} == {".whl", ".deb"}
