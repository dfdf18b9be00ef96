"""static_cost.py ENVBUILD VENV: the cost of a static check against `ldd -r` over the same shared objects."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, List

RUNS = 5
MEGABYTE = 1 << 20


def cpu_seconds(work: Callable[[], object]) -> float:
    """The median over several runs, after one that fills the page cache."""
    times: List[float] = []
    for _ in range(RUNS + 1):
        before = os.times()
        work()
        after = os.times()
        times.append(after.children_user + after.children_system - before.children_user - before.children_system)
    return statistics.median(times[1:])


def verify(envbuild: str, venv: str, *options: str, heap_limit: int = resource.RLIM_INFINITY) -> bool:
    """With an empty cache. Returns whether it came to a verdict."""
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [envbuild, "verify", venv, "--static", "--json", "--cache", cache, *options],
            capture_output=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (heap_limit, heap_limit)),
        )
    return done.returncode in (0, 1) and "verdict" in json.loads(done.stdout or "{}")


def main(envbuild: str, venv: str) -> None:
    objects = [path for path in Path(venv, "lib").rglob("*.so*") if path.is_file() and not path.is_symlink()]
    print(f"{len(objects)} objects, {sum(path.stat().st_size for path in objects) / 1e9:.1f} GB")
    print(f"ldd -r: {cpu_seconds(lambda: subprocess.run(['ldd', '-r', *objects], capture_output=True)):.2f} s")
    print(f"envbuild, no target GPU: {cpu_seconds(lambda: verify(envbuild, venv)):.2f} s")
    print(f"envbuild, for an H100: {cpu_seconds(lambda: verify(envbuild, venv, '--gpu', 'H100')):.2f} s")
    for megabytes in 25, 50, 100, 200, 300:
        if verify(envbuild, venv, "--gpu", "H100", heap_limit=megabytes * MEGABYTE):
            print(f"heap and thread stacks fit in {megabytes} MB")
            return
    print("the heap does not fit in 300 MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
