"""The model against the real ld.so, on seeded random graphs: whether each dlopen succeeds, and which files it loads."""

import ctypes
import os
import platform
import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from support.elf import BIND_NOW, MACHINES, NO_DEFAULT_PATHS, NO_DLOPEN, Library, Symbol

GRAPHS = int(os.environ.get("ENVBUILD_GRAPHS", 600))
FOLDERS = ["a", "b", "c", "c/inner"]
NAMES = [f"libgraph{number}.so.1" for number in range(5)]
VERSIONS = ["V1", "V2"]
FOREIGN = next(machine for machine in MACHINES if machine != platform.machine())
CLONE_NEWUSER = 0x10000000


class Graph:
    """Several builds of a few libraries, spread over folders. Small pools of names make the rules collide often."""

    def __init__(self, seed, top, rooted):
        self.random = random.Random(seed)
        self.top = top
        self.inside = "" if rooted else str(top)
        self.folders = FOLDERS + ["usr/lib"] * rooted
        self.files = []
        for folder in self.folders:
            (top / folder).mkdir(parents=True, exist_ok=True)
        (top / "link").symlink_to(f"{self.inside}/c/inner")
        for name in NAMES:
            for folder in self.some(self.folders, 2, 3):
                self.write(folder, name)

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, items, fewest, most):
        return self.random.sample(items, self.random.randint(fewest, min(most, len(items))))

    def path_list(self, relative):
        places = [f"{self.inside}/{folder}" for folder in [*FOLDERS, "link", "link/..", "absent"]]
        places += [
            "$ORIGIN",
            "${ORIGIN}/../a",
            "$ORIGIN/../b",
            "$ORIGIN/../c",
            "$ORIGIN/inner",
            "$ORIGIN/..",
        ] * relative
        return ":".join(self.some(places, 2, 5))

    def an_import(self, needs):
        library = self.random.choice(needs if needs and self.chance(0.85) else NAMES)
        symbol = Symbol(f"{library[:-5]}_{self.random.choice('xy')}", weak=self.chance(0.1))
        symbol.use = self.random.choice(["call", "call", "call", "data", "data", "none"])
        if library in needs and self.chance(0.4):
            symbol.version, symbol.library = self.random.choice([*VERSIONS, *VERSIONS, "V3"]), library
        return symbol

    def exports(self, name):
        names = [f"{name[:-5]}_{letter}" for letter in "xy" if self.chance(0.93)]
        names += [f"{other[:-5]}_x" for other in NAMES if other != name and self.chance(0.1)]
        if self.chance(0.4):
            return names
        versions = [(name, version) for name in names for version in VERSIONS if self.chance(0.85)]
        return [Symbol(name, version, hidden=version == "V1" or self.chance(0.1)) for name, version in versions]

    def library(self, name):
        needs = self.some([other for other in NAMES if other != name], 0, 2)
        flags = [(BIND_NOW, 0.15), (NO_DEFAULT_PATHS, 0.1), (NO_DLOPEN, 0.01)]
        return Library(
            soname=name if self.chance(0.8) else self.random.choice(["", *NAMES]),
            needs=needs,
            exports=self.exports(name),
            imports=[self.an_import(needs) for _ in range(self.random.randint(0, 1 + len(needs)))],
            rpath=self.path_list(relative=True) if self.chance(0.55) else "",
            runpath=self.path_list(relative=True) if self.chance(0.35) else "",
            flags=sum(flag for flag, probability in flags if self.chance(probability)),
            executable_stack=self.chance(0.03),
            gnu_hash=self.chance(0.7),
            machine=FOREIGN if self.chance(0.04) else platform.machine(),
        )

    def write(self, folder, name):
        file = self.top / folder / name
        if self.files and self.chance(0.12):
            target = self.random.choice([*self.files, "absent"])
            file.symlink_to(f"{self.inside}/{target}" if self.chance(0.5) else os.path.relpath(target, folder))
        else:
            file.write_bytes(b"no library " * 9 if self.chance(0.015) else bytes(self.library(name)))
        self.files.append(f"{folder}/{name}")

    def a_name(self):
        return self.random.choice(NAMES) if self.chance(0.2) else f"{self.inside}/{self.random.choice(self.files)}"

    def variables(self):
        variables = {"LD_LIBRARY_PATH": self.path_list(relative=False)} if self.chance(0.6) else {}
        return variables | ({"LD_PRELOAD": self.a_name()} if self.chance(0.1) else {})

    def calls(self):
        flags = ["-", "-", "g", "l", "gl"]
        return [word for _ in range(self.random.randint(1, 3)) for word in (self.random.choice(flags), self.a_name())]


@pytest.fixture(scope="module")
def hosts(tmp_path_factory):
    """The real program with no path of its own, with an RPATH and with a RUNPATH."""
    folder = tmp_path_factory.mktemp("hosts")
    for name, tags in ("plain", ""), ("rpath", "--disable-new-dtags"), ("runpath", "--enable-new-dtags"):
        options = [f"-Wl,{tags},-rpath,$ORIGIN/b:$ORIGIN/c"] if tags else []
        source = Path(__file__).with_name("real_host.c")
        subprocess.run(["gcc", "-D_GNU_SOURCE", source, "-o", folder / name, "-ldl", *options], check=True)
    return folder


def outcome(done):
    return [sorted(line.split()) for line in done.stdout.splitlines()]


def compare(envbuild, graph, root, program, **options):
    """Returns what the real loader said, in a word or two."""
    variables, calls = graph.variables(), graph.calls()
    real = subprocess.run([program, *calls], env=variables, capture_output=True, text=True, **options)
    command = [envbuild.build / "tests/model_host", root, program, *map("=".join, variables.items()), *calls]
    model = subprocess.run(command, env=envbuild.env, capture_output=True, text=True)
    assert not model.stderr
    assert outcome(model) == outcome(real), f"{graph.top}: {variables} {program} {calls}\n{real.stderr}"
    shutil.rmtree(graph.top)
    kinds = ["undefined symbol", "not found (required", "No such file"]
    return "loads" if real.returncode == 0 else next((kind for kind in kinds if kind in real.stderr), "refused")


def assert_varied(outcomes):
    counts = Counter(outcomes)
    print(counts)
    assert len(counts) == 5 and counts["loads"] > len(outcomes) / 4


def test_model_agrees_in_place(envbuild, hosts, tmp_path):
    outcomes = []
    for seed in range(GRAPHS):
        graph = Graph(seed, tmp_path / str(seed), rooted=False)
        os.link(hosts / graph.random.choice(["plain", "rpath", "runpath"]), graph.top / "host")
        outcomes.append(compare(envbuild, graph, "/", graph.top / "host"))
    assert_varied(outcomes)


def test_model_agrees_in_another_root(envbuild, hosts, tmp_path, namespaces):
    """Adds ld.so.cache, the default folders, and symlinks that mean something else outside."""
    listing = subprocess.run(["ldd", hosts / "plain"], capture_output=True, text=True, check=True).stdout
    system = {word: shutil.copy(word, tmp_path) for word in listing.split() if word.startswith("/")}
    unshare = ctypes.CDLL(None).unshare
    outcomes = []
    for seed in range(GRAPHS, GRAPHS + GRAPHS // 3):
        graph = Graph(seed, tmp_path / str(seed), rooted=True)
        for path, copy in (system | {"/host": hosts / "plain"}).items():
            (graph.top / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            os.link(copy, graph.top / path[1:])
        (graph.top / "etc").mkdir()
        (graph.top / "etc/ld.so.conf").write_text("".join(f"/{folder}\n" for folder in graph.some(FOLDERS, 0, 3)))
        if graph.chance(0.8):
            subprocess.run(["/sbin/ldconfig", "-X", "-r", graph.top], check=True, capture_output=True)

        def enter(root=graph.top):
            assert unshare(CLONE_NEWUSER) == 0
            os.chroot(root)

        outcomes.append(compare(envbuild, graph, graph.top, "/host", preexec_fn=enter))
    assert_varied(outcomes)
