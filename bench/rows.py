"""The rows of the table: what each compares, its target, and the jobs and programs that it needs."""

from __future__ import annotations

from dataclasses import dataclass

from bench.jobs import SCALE
from bench.mirrors import MADE_UP_FILES, MADE_UP_PACKAGES

CHAIN = "mmdebstrap + uv + umoci"
UV = "uv pip install"
FILES = f"{MADE_UP_PACKAGES * MADE_UP_FILES:,} files"
MEMORY_LIMIT = (256, "MB")


@dataclass(frozen=True)
class Row:
    name: str  # for selecting it
    work: str
    ours: str  # these two name samples or sizes
    peer: str
    at_most: float | None = None  # the target for ours / peer
    cores: int | None = None  # where the target holds on one size of machine only
    limit: tuple[float, str] | None = None  # a target for ours alone


@dataclass(frozen=True)
class Needs:
    jobs: tuple[str, ...]
    programs: tuple[str, ...] = ()
    any_set: bool = False  # else it needs the benchmark's own packages


NEEDS = {
    "cold": Needs(("main", "peers"), ("mmdebstrap", "uv", "umoci"), any_set=True),
    "wheels": Needs(("wheels", "peers"), ("uv",), any_set=True),
    "uv": Needs(("main", "peers"), ("uv",), any_set=True),
    "warm": Needs(("main",)),
    "small": Needs(("small", "small peers"), ("mmdebstrap", "uv", "umoci")),
    "lock": Needs(("lock",), ("uv",)),
    "run": Needs(("run",), ("runc",)),
    "import": Needs(("bytecode",), ("uv",), any_set=True),
    "bytecode": Needs(("bytecode",), any_set=True),
    "fix": Needs(("fix",)),
    "scale": Needs(("scale",)),
    "disk": Needs(("main",), any_set=True),
}

ROWS = [
    Row("cold", "{set}, cold", "cold", CHAIN, 0.3, cores=2),
    Row("wheels", "{set}, cold, the wheels' share", "wheels", UV, 1.3, cores=2),
    Row("uv", "{set}, cold, the whole image", "cold", UV, 0.5, cores=16),
    Row("warm", "nothing changed", "unchanged", "cold", 0.02),
    Row("warm", "one small package changed", "small package changed", "cold", 0.15),
    Row("warm", "`nccl` changed", "nccl changed", "cold", 0.15),
    Row("warm", "a second manifest", "second manifest", "cold", 0.15),
    Row("small", "small files, cold", "small cold", f"small: {CHAIN}", 0.4),
    Row("lock", "lock, 50 ms of delay", "lock", "uv pip compile", 1.5),
    Row("run", "`run -- true`", "run", "runc", 1),
    Row("import", "first import with `bytecode`", "import in a container", "import in a warm venv", 1.1),
    Row("bytecode", "`bytecode`, one small package changed", "bytecode changed", "bytecode cold", 0.15),
    Row("fix", "`fix`, searching 32 releases", "fix", "one verified build of the cure", limit=(60, "s")),
    Row("scale", "ten times the packages and files", f"{SCALE}x", "1x", SCALE),
    Row("scale", f"peak memory, {FILES}, cold", "memory, cold", "", limit=MEMORY_LIMIT),
    Row("scale", f"peak memory, {FILES}, nothing changed", "memory, unchanged", "", limit=MEMORY_LIMIT),
    Row("scale", f"peak memory, {FILES}, one package changed", "memory, changed", "", limit=MEMORY_LIMIT),
    Row("disk", "disk, {set}, cache and output", "disk", "unpacked + image", 1.05),
    Row("warm", "a second manifest's new disk", "second manifest's disk", "disk", 0.15),
    Row("cold", "image size, {set}", "cold image", "umoci image", 1.03),
    Row("small", "image size, small files", "small cold image", "small: umoci image"),
]
