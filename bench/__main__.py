from __future__ import annotations

import argparse
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import bench
from bench import mirrors
from bench.jobs import JOBS, Round, in_turn
from bench.measure import Results
from bench.rows import NEEDS, ROWS
from bench.table import format_table
from bench.tools import Tools

CORES = len(os.sched_getaffinity(0))


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench", description=bench.__doc__)
    parser.add_argument("rows", nargs="*", help=f"some of {', '.join(NEEDS)}; default: all that suit the set")
    parser.add_argument("--envbuild", type=Path, default=Path("build/envbuild"))
    parser.add_argument("--dir", type=Path, default=Path("build/bench"), help="keeps the mirrors; needs 20 GB")
    parser.add_argument("--rounds", type=int, default=5, help="0 only prepares the mirrors")
    parser.add_argument("--settle", type=float, default=15, help="the most idle seconds before a cold run")
    own = parser.add_argument_group("your own mirrors and packages")
    own.add_argument("--mirrors", type=Path, help="a folder with a wheel index in simple/ and an archive in apt/")
    own.add_argument("--base", default=mirrors.BASE, help="the base that apt/ holds")
    own.add_argument("--packages", nargs="+", default=[], metavar="REQUIREMENT", help="in place of the torch set")
    own.add_argument("--add", default="", metavar="REQUIREMENT", help="the bytecode row's small change")
    own.add_argument("--imports", default="", metavar="MODULES", help="what the import row imports")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = make_parser()
    arguments = parser.parse_args()
    unsuited = {}
    if arguments.packages:
        unsuited = {name: "the benchmark's own packages" for name, needs in NEEDS.items() if not needs.any_set}
        unsuited |= {} if arguments.add else {"bytecode": "--add"}
        unsuited |= {} if arguments.imports else {"import": "--imports"}
    arguments.rows = arguments.rows or [name for name in NEEDS if name not in unsuited]
    for name in arguments.rows:
        if name not in NEEDS:
            parser.error(f"there is no row '{name}'")
        if name in unsuited:
            parser.error(f"the row '{name}' needs {unsuited[name]}")
    if arguments.add and not arguments.packages:
        parser.error("--add needs --packages")
    if not arguments.mirrors and (arguments.packages or arguments.base != mirrors.BASE):
        parser.error("--packages and --base need --mirrors")
    if arguments.mirrors and not mirrors.suites_of(arguments.mirrors):
        parser.error(f"'{arguments.mirrors}' must hold simple/ and apt/dists/SUITE/Release")
    if not os.access(arguments.envbuild, os.X_OK):
        parser.error(f"there is no program '{arguments.envbuild}': run make, or pass --envbuild")
    return arguments


def peer_version(program: str, row_names: list[str]) -> str:
    """Ends the benchmark unless the program runs."""
    problem = "is not on PATH"
    if shutil.which(program):
        answer = subprocess.run([program, "--version"], check=False, capture_output=True, text=True)
        version = re.search(r"\d\S*", answer.stdout)
        if answer.returncode == 0 and version:
            return f"{program} {version[0]}"
        problem = f"does not tell its version ({answer.stderr.strip()})"
    rows = ", ".join(name for name in row_names if program in NEEDS[name].programs)
    sys.exit(f"{program} {problem}. Install it, as 'make bench' does, or leave out these rows: {rows}")


def describe_machine(row_names: list[str]) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    machine = f"{CORES} cores of {model[1] if model else os.uname().machine}, {gigabytes:.0f} GB of memory"
    programs = dict.fromkeys(program for name in row_names for program in NEEDS[name].programs)
    versions = [peer_version(program, row_names) for program in programs]
    return ", ".join([machine, f"load {os.getloadavg()[0]:.1f} at the start", *versions]) + "."


def run_rounds(tools: Tools, row_names: list[str], rounds: int, machine: str, report: Path) -> None:
    """Rewrites the report after each round, and after each job of the first."""
    rows = [row for row in ROWS if row.name in row_names]
    wanted = {name for row in rows for name in (row.ours, row.peer)}
    jobs = [job for name, job in JOBS.items() if any(name in NEEDS[row].jobs for row in row_names)]
    results, started = Results(), time.monotonic()

    def write_report(finished: int) -> None:
        table = format_table(rows, results, tools.workload.name, CORES)
        report.write_text(f"{machine} Rounds finished: {finished} of {rounds}.\n\n{table}\n")

    for number in range(rounds):
        for job in in_turn([job for job in jobs if number == 0 or not job.once], number):
            tools.clear()
            job.run(Round(tools, results, wanted, number, rounds))
            if number == 0:
                write_report(0)
        write_report(number + 1)
        print(f"round {number + 1} of {rounds} ended after {time.monotonic() - started:.0f} s", file=sys.stderr)


def main() -> None:
    arguments = parse_arguments()
    folder, envbuild = arguments.dir.resolve(), arguments.envbuild.resolve()
    machine = describe_machine(arguments.rows)
    if not arguments.mirrors:
        # In a process of its own, since each command's peak memory starts from this one's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(mirrors.prepare, folder / "mirrors", envbuild).result()

    packages, imports = tuple(arguments.packages), arguments.imports or "torch"
    workload = mirrors.Workload(" ".join(packages) or "torch", arguments.base, packages, arguments.add, imports)
    served = (arguments.mirrors or folder / "mirrors").resolve()
    tools, report = Tools(envbuild, served, folder / "scratch", workload, arguments.settle), folder / "results.md"
    report.unlink(missing_ok=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        tools.clear()
        tools.choose_versions()
        if "import" in arguments.rows and not tools.host_python.exists():
            sys.exit(f"the row 'import' needs the base's Python on this machine, as {tools.host_python}")
        run_rounds(tools, arguments.rows, arguments.rounds, machine, report)
    except KeyboardInterrupt:
        sys.exit("interrupted")
    finally:
        if report.exists():
            print(report.read_text(), end="", flush=True)
        tools.clear()


if __name__ == "__main__":
    main()
