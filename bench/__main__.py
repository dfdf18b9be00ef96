from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

import bench
from bench import mirrors
from bench.measure import Results
from bench.rows import JOBS, ROWS
from bench.table import format_table
from bench.tools import Tools

ROW_NAMES = list(dict.fromkeys(row.name for row in ROWS))
PEERS = [["mmdebstrap"], ["uv"], [sys.executable, "-m", "pip"], ["umoci"], ["buildah"], ["runc"]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=bench.__doc__)
    parser.add_argument("rows", nargs="*", help=f"some of {', '.join(ROW_NAMES)}; default: all")
    parser.add_argument("--envbuild", type=Path, default=Path("build/envbuild"))
    parser.add_argument("--dir", type=Path, default=Path("build/bench"), help="keeps the mirrors; needs 20 GB")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--settle", type=float, default=15, help="idle seconds before each cold run")
    parser.add_argument("--repeat-slow", action="store_true", help="run the slowest jobs in every round too")
    arguments = parser.parse_args()
    for name in set(arguments.rows) - set(ROW_NAMES):
        parser.error(f"there is no row '{name}'")
    return arguments


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else os.uname().machine}"
    versions = []
    for peer in PEERS:
        words = subprocess.run([*peer, "--version"], check=True, capture_output=True, text=True).stdout.split()
        versions.append(f"{peer[-1]} {next(word for word in words if word[0].isdigit())}")
    return f"{cores}, {gigabytes:.0f} GB of memory, load {os.getloadavg()[0]:.1f} at the start; {', '.join(versions)}."


def main() -> None:
    arguments = parse_arguments()
    folder, envbuild = arguments.dir.resolve(), arguments.envbuild.resolve()
    rows = [row for row in ROWS if row.name in (arguments.rows or ROW_NAMES)]
    jobs = [job for name, job in JOBS.items() if any(name in row.jobs for row in rows)]
    machine = describe_machine()
    mirrors.prepare(folder / "mirrors", envbuild)

    tools, results = Tools(envbuild, folder / "mirrors", folder / "scratch", arguments.settle), Results()
    try:
        for round_number in range(arguments.rounds):
            for job in jobs:
                if round_number == 0 or arguments.repeat_slow or not job.slow:
                    tools.clear()
                    job.run(tools, results)
    finally:
        tools.clear()
    print(f"{machine}\n\n{format_table(rows, results)}")


main()
