"""Runs a tree of jobs, each in a fork of its parent's process, so that a crash or a hang affects nothing else.

Results travel through files that are opened only to be written: the code under test may close every descriptor.
"""

from __future__ import annotations

import contextlib
import faulthandler
import itertools
import json
import mmap
import os
import signal
import time
from dataclasses import dataclass, field
from typing import Any, Callable, Dict, NoReturn

from .evidence import describe_death, describe_raise
from .steps import describe_exit, fork, leave

Result = Dict[str, Any]

POLL_SECONDS = 0.002
LONGEST_POLL_SECONDS = 0.05
WATCH_SECONDS = 0.5
# How many times its limit a step may take in wall-clock time while it still makes progress.
PATIENCE = 5

_folder = os.path.abspath(f"attempts-{os.getpid()}")
_numbers = itertools.count()


@dataclass
class Limits:
    cpu_seconds: float
    idle_seconds: float
    at_once: int


@dataclass
class Job:
    """`action` gets a function to call with the number of each step, which resets the limits."""

    action: Callable[[Callable[[int], None]], Result]
    children: list[Job] = field(default_factory=list)
    # Asked in the parent's process; a result makes the fork unnecessary.
    shortcut: Callable[[], Result | None] | None = None
    number: int = field(default_factory=lambda: next(_numbers))

    def path(self, kind: str) -> str:
        return f"{_folder}/{self.number}.{kind}"

    def record(self, result: Result) -> None:
        with open(self.path("json"), "w") as file:
            json.dump(result, file)

    def result(self) -> Result:
        """Empty if it never ran."""
        with contextlib.suppress(FileNotFoundError), open(self.path("json")) as file:
            return dict(json.load(file))
        return {}


_current: Attempt | None = None


def stop(result: Result) -> NoReturn:
    """Ends the running job with this result, where an exception could be caught."""
    if _current:
        _current.settle(result)
    leave()


def process_table() -> dict[int, list[str]]:
    """The fields of each /proc/PID/stat, from the state on."""
    table = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/stat", errors="replace") as file:
            table[int(name)] = file.read().rpartition(")")[2].split()
    return table


def activity(pid: int) -> tuple[float, bool]:
    """The CPU seconds of the process and its descendants, and whether any of them waits for a core or a disk."""
    state, parent, times = 0, 1, slice(11, 15)
    table = {number: fields for number, fields in process_table().items() if fields}
    family = [pid] if pid in table else []
    for member in family:
        family += [number for number, fields in table.items() if int(fields[parent]) == member]
    ticks = sum(int(value) for member in family for value in table[member][times])
    return ticks / os.sysconf("SC_CLK_TCK"), any(table[member][state] in "RDT" for member in family)


class Attempt:
    """A job in its process."""

    SETTLED, STEP = slice(0, 1), slice(1, 5)

    def __init__(self, job: Job, limits: Limits) -> None:
        self.job, self.limits = job, limits
        self.shared = mmap.mmap(-1, self.STEP.stop)
        self.step, self.cpu, self.cpu_at_step = 0, 0.0, 0.0
        self.watched = self.began = self.active = time.monotonic()
        self.pid = fork()
        if self.pid == 0:
            try:
                self.run_in_child()
                leave(0)
            finally:
                leave(1)

    def begin_step(self, number: int) -> None:
        self.shared[self.STEP] = number.to_bytes(4, "little")

    def current_step(self) -> int:
        return int.from_bytes(self.shared[self.STEP], "little")

    def settle(self, result: Result) -> None:
        self.job.record(result)
        self.shared[self.SETTLED] = b"\1"

    def run_in_child(self) -> None:
        global _current
        _current, pid = self, os.getpid()
        log = os.open(self.job.path("log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for stream in (1, 2):
            os.dup2(log, stream)
        os.close(log)
        faulthandler.enable(2, all_threads=False)
        try:
            result = self.job.action(self.begin_step)
        except BaseException as error:
            result = describe_raise(error, self.job.path("log"))
            result["step"] = self.current_step()
        if os.getpid() != pid:  # the code under test forked
            return
        self.settle(result)
        if result["outcome"] == "loaded":
            at_once = max(2, self.limits.at_once * 2 // 3)
            run(self.job.children, Limits(self.limits.cpu_seconds, self.limits.idle_seconds, at_once))

    def overrun(self) -> tuple[str, str] | None:
        """The outcome and its message. Wall-clock time depends on the machine's load, so alone it proves nothing."""
        now = time.monotonic()
        if now - self.watched < WATCH_SECONDS:
            return None
        cpu, waiting = activity(self.pid)
        if self.current_step() != self.step:
            self.step, self.began, self.active, self.cpu_at_step = self.current_step(), now, now, cpu
        if waiting or cpu > self.cpu:
            self.active = now
        self.watched, self.cpu = now, cpu
        if now - self.active > self.limits.idle_seconds:
            return "hung", f"did not finish in {self.limits.idle_seconds:g} s, in which it made no progress"
        if cpu - self.cpu_at_step > self.limits.cpu_seconds:
            return "hung", f"did not finish in {self.limits.cpu_seconds:g} s of CPU time"
        if now - self.began > PATIENCE * self.limits.idle_seconds + self.limits.cpu_seconds:
            return "slow", f"was still running after {now - self.began:.0f} s"
        return None

    def finished(self) -> bool:
        try:
            ended, status = os.waitpid(self.pid, os.WNOHANG)
        except ChildProcessError:  # a thread of the code under test has reaped it
            ended, status = self.pid, 0
        settled = self.shared[self.SETTLED] == b"\1"
        overrun = None if ended or settled else self.overrun()
        if not ended and not overrun:
            return False
        if overrun:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        # A thread that the import started can bring the process down after the import itself has returned.
        if not settled or (os.WIFSIGNALED(status) and self.job.result()["outcome"] == "loaded"):
            outcome, detail = overrun or ("died", describe_exit(status))
            killed = not overrun and os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGKILL
            death = describe_death(self.job.path("log"))
            death["memory-fault"] = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGSEGV, signal.SIGBUS)
            death["host-lacks"] = "memory" if killed else None  # the kernel's way of saying so
            self.job.record({"outcome": outcome, "detail": detail, "step": self.current_step(), **death})
        self.shared.close()
        return True


def run(jobs: list[Job], limits: Limits) -> None:
    os.makedirs(_folder, exist_ok=True)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # a package may have changed it, and we wait for children
    running: list[Attempt] = []

    def wait_until_at_most(count: int) -> None:
        pause = POLL_SECONDS
        while len(running) > count:
            time.sleep(pause)
            pause = min(pause * 1.2, LONGEST_POLL_SECONDS)
            running[:] = [attempt for attempt in running if not attempt.finished()]

    for job in jobs:
        known = job.shortcut() if job.shortcut else None
        if known:
            job.record(known)
            continue
        wait_until_at_most(limits.at_once - 1)
        running.append(Attempt(job, limits))
    wait_until_at_most(0)
