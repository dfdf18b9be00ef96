"""The jobs that take samples. Each starts in an empty scratch folder."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Callable, Dict, Sequence, TypeVar

from bench import mirrors
from bench.measure import Results, Sample, disk_bytes, image_bytes
from bench.tools import Tools

STARTS_PER_ROUND = 10
SCALE = 10

Item = TypeVar("Item")
Sides = Dict[str, Callable[[], Sample]]


@dataclass(frozen=True)
class Round:
    tools: Tools
    results: Results
    wanted: set[str]  # the samples and sizes that the chosen rows show
    number: int  # from 0
    total: int

    def still_needs(self, size: str) -> bool:
        """Sizes repeat, so each is taken once."""
        return size in self.wanted and size not in self.results.sizes


def in_turn(items: Sequence[Item], round_number: int) -> Sequence[Item]:
    """Backwards in every second round, so that of any two, each goes first as often as it can."""
    return items[::-1] if round_number % 2 else items


def alternate(this: Round, sides: Sides, repeats: int = 1) -> None:
    """Takes every round's samples now, for work that is short beside its set-up."""
    for number in range(this.total * repeats):
        for name, take in in_turn(list(sides.items()), number):
            this.results.add(name, take())


def cold_build(this: Round, name: str, keys: dict[str, Any]) -> None:
    this.tools.settle()
    this.results.add(name, this.tools.build("first", keys))
    this.results.sizes.setdefault(f"{name} image", image_bytes(this.tools.scratch / "first/image"))


def main_builds(this: Round) -> None:
    tools, results, sizes = this.tools, this.results, this.results.sizes
    cold_build(this, "cold", tools.workload.keys)
    if "disk" not in sizes:
        sizes["disk"] = disk_bytes(tools.cache, tools.scratch / "first")
        sizes["unpacked + image"] = disk_bytes(tools.scratch / "first/rootfs") + sizes["cold image"]
    if "unchanged" not in this.wanted:
        return
    # What the cold build left for the kernel to write is not the later builds' work.
    os.sync()
    results.add("unchanged", tools.build("first", mirrors.TORCH))
    results.add("second manifest", tools.build("second", mirrors.SECOND_MANIFEST))
    if this.still_needs("second manifest's disk"):
        sizes["second manifest's disk"] = disk_bytes(tools.scratch) - sizes["disk"]
    results.add("small package changed", tools.build("first", mirrors.SMALL_CHANGE))
    results.add("nccl changed", tools.build("first", mirrors.NCCL_CHANGE))


def wheels_alone(this: Round) -> None:
    this.tools.build("base", {}, "--no-verify")
    this.tools.settle()
    this.results.add("wheels", this.tools.build("first", this.tools.workload.keys, "--no-verify"))


def peers(this: Round, prefix: str, keys: dict[str, Any]) -> None:
    """uv goes first, so that its time is also that of a bare install."""
    tools, chain = this.tools, f"{prefix}mmdebstrap + uv + umoci"
    tools.settle()
    uv = tools.uv_install(keys)
    this.results.add(f"{prefix}uv pip install", uv)
    if chain in this.wanted:
        this.results.add(chain, uv.then(tools.mmdebstrap()).then(tools.umoci()))
        this.results.sizes.setdefault(f"{prefix}umoci image", image_bytes(tools.scratch / "image"))


def bytecode(this: Round) -> None:
    tools, modules = this.tools, this.tools.workload.imports
    cold_build(this, "bytecode cold", {**tools.workload.keys, "bytecode": True})
    os.sync()
    if "bytecode changed" in this.wanted:
        this.results.add("bytecode changed", tools.build("first", {**tools.workload.changed_keys, "bytecode": True}))
    if this.number or "import in a container" not in this.wanted:
        return
    tools.make_venv("first")
    sides: Sides = {
        "import in a container": lambda: tools.import_in_container("first", modules),
        "import in a warm venv": lambda: tools.import_in_venv(modules),
    }
    # These write the venv's bytecode, and bring both sides' files into memory.
    for take in sides.values():
        take()
    os.sync()
    alternate(this, sides)


def locks(this: Round) -> None:
    """Each side has already looked at its Python: envbuild at the base's, uv at this machine's."""
    this.tools.lock("base", {})
    this.tools.uv_compile({"packages": []})
    sides: Sides = {
        "lock": lambda: this.tools.lock("first", mirrors.SECOND_MANIFEST),
        "uv pip compile": lambda: this.tools.uv_compile(mirrors.SECOND_MANIFEST),
    }
    for name, take in in_turn(list(sides.items()), this.number):
        this.results.add(name, take())


def starts(this: Round) -> None:
    tools = this.tools
    tools.build("first", {"jit": False, "cmd": ["true"]}, "--no-verify")
    os.sync()
    alternate(this, {"run": lambda: tools.run_true("first"), "runc": lambda: tools.runc("first")}, STARTS_PER_ROUND)


def scaling(this: Round) -> None:
    """On a base that is already built, whose fixed cost would hide the growth."""
    tools, results = this.tools, this.results
    for name, count in [("1x", mirrors.MADE_UP_PACKAGES // SCALE), (f"{SCALE}x", mirrors.MADE_UP_PACKAGES)]:
        keys = {"jit": False, **mirrors.made_up_set(count)}
        tools.clear()
        tools.build("base", {"jit": False})
        tools.settle()
        results.add(name, tools.build("first", keys))
    results.sizes["memory, cold"] = results.samples[f"{SCALE}x"][-1].resident_bytes
    results.sizes["memory, unchanged"] = tools.build("first", keys).resident_bytes
    results.sizes["memory, changed"] = tools.build("first", {**keys, "packages": keys["packages"][1:]}).resident_bytes


def fixes(this: Round) -> None:
    """The cache holds the base, as after the build that failed."""
    this.tools.build("base", {})
    this.results.add("fix", this.tools.fix("broken", mirrors.BROKEN_IMPORT))
    this.results.add("one verified build of the cure", this.tools.rebuild("broken"))


@dataclass(frozen=True)
class Job:
    run: Callable[[Round], None]
    once: bool = False  # runs in the first round only


JOBS = {
    "main": Job(main_builds),
    "peers": Job(lambda this: peers(this, "", this.tools.workload.keys)),
    "wheels": Job(wheels_alone),
    "bytecode": Job(bytecode),
    "lock": Job(locks),
    "small": Job(lambda this: cold_build(this, "small cold", mirrors.SMALL_FILES)),
    "small peers": Job(lambda this: peers(this, "small: ", mirrors.SMALL_FILES)),
    "run": Job(starts, once=True),
    "fix": Job(fixes, once=True),
    "scale": Job(scaling, once=True),
}
