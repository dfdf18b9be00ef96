"""Times commands, and keeps the samples by name."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping, Sequence

KIB = 1024
HEAP_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float
    resident_bytes: int  # the peak of any one process, mapped files included
    heap_bytes: int  # the peak of the first process's anonymous memory

    def then(self, following: Sample) -> Sample:
        return Sample(
            self.seconds + following.seconds,
            self.cpu_seconds + following.cpu_seconds,
            max(self.resident_bytes, following.resident_bytes),
            max(self.heap_bytes, following.heap_bytes),
        )


class HeapWatcher(threading.Thread):
    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self.status = Path(f"/proc/{pid}/status")
        self.finished = threading.Event()
        self.peak = 0

    def run(self) -> None:
        while not self.finished.wait(HEAP_POLL_SECONDS):
            try:
                self.peak = max(self.peak, int(self.status.read_text().split("RssAnon:")[1].split()[0]) * KIB)
            except (OSError, IndexError):
                return


def measure(command: Sequence[object], env: Mapping[str, str]) -> Sample:
    """Ends the benchmark if the command fails."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(words, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        watcher = HeapWatcher(process.pid)
        watcher.start()
        try:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise
        seconds = time.perf_counter() - started
        watcher.finished.set()
        if process.returncode:
            log.seek(0)
            sys.exit(f"{log.read()}\nthis failed: {' '.join(words)}")
    return Sample(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * KIB, watcher.peak)


def disk_bytes(*folders: Path) -> int:
    """Counts a file with several hard links once."""
    listing = subprocess.run(["du", "-scB1", *folders], check=True, capture_output=True, text=True).stdout
    return int(listing.splitlines()[-1].split()[0])


def free_memory_bytes() -> int:
    return os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def image_bytes(layout: Path) -> int:
    return sum(blob.stat().st_size for blob in layout.glob("blobs/sha256/*"))


class Results:
    def __init__(self) -> None:
        self.samples: defaultdict[str, list[Sample]] = defaultdict(list)
        self.sizes: dict[str, int] = {}

    def add(self, name: str, sample: Sample) -> None:
        self.samples[name].append(sample)
        print(f"{name}: {sample.seconds:.2f} s, {sample.cpu_seconds:.2f} s of CPU", file=sys.stderr)
