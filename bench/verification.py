"""Times `envbuild verify` on builds, in alternating rounds: the median in all and for each check."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

TOTAL = "**in all**"
SHORTEST_SHOWN_SECONDS = 0.05


def verify(envbuild: Path, build: Path, cold: bool) -> dict[str, float]:
    """Seconds for each check. A verification that fails, or leaves out the GPU, ends the benchmark."""
    command = [str(envbuild), "verify", str(build), "--require-gpu", "--json", "-q"]
    if cold:
        command += ["--env", "PYTHONPYCACHEPREFIX=/tmp/bytecode"]  # the container's /tmp is new each time
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True)
    total = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{done.stdout[-4000:]}{done.stderr}\n{build} did not pass on a GPU")
    checks = json.loads(done.stdout)["checks"]
    names = [check["name"] for check in checks]
    live = {check["name"]: check.get("milliseconds", 0) / 1000 for check in checks[names.index("host") :]}
    return {"static checks, start and end": total - sum(live.values()), **live, TOTAL: total}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.verification", description=__doc__)
    parser.add_argument("builds", nargs="+", type=Path, help="folders that `envbuild build` made")
    parser.add_argument("--envbuild", type=Path, default=Path("build/envbuild"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--cold", action="store_true", help="no bytecode at all, as when a build without it is new")
    arguments = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}; medians of {arguments.rounds}.\n")
    rounds = [
        [verify(arguments.envbuild, build, arguments.cold) for build in arguments.builds]
        for _ in range(arguments.rounds)
    ]
    columns = list(zip(*rounds))

    print(f"| seconds | {' | '.join(build.name for build in arguments.builds)} |\n|---|{'---|' * len(columns)}")
    for name in rounds[0][0]:
        medians = [statistics.median(sample[name] for sample in column) for column in columns]
        if max(medians) >= SHORTEST_SHOWN_SECONDS:
            print(f"| {name} | {' | '.join(f'{median:.1f}' for median in medians)} |")
    totals = [[sample[TOTAL] for sample in column] for column in columns]
    print(f"| least to most | {' | '.join(f'{min(each):.1f} to {max(each):.1f}' for each in totals)} |")


main()
