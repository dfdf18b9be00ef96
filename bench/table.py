"""The results as a Markdown table."""

from __future__ import annotations

from statistics import median
from typing import Iterable

from bench.measure import Results, Sample
from bench.rows import Row

MEGABYTE = 1e6
HEADINGS = ["work", "compared with", "envbuild", "the other", "ratio (spread)", "target", "CPU s", "peak MB", "heap MB"]


def seconds(samples: list[Sample]) -> float:
    return median(sample.seconds for sample in samples)


def judge(row: Row, ratio: float, ours: float, cores: int) -> str:
    """`ours` is in seconds or megabytes, as the row's limit is."""
    if row.limit:
        value, (at_most, unit) = ours, row.limit
        target = f"≤ {at_most:g} {unit}"
    elif row.at_most:
        value, at_most, target = ratio, row.at_most, f"≤ {row.at_most:g}"
    else:
        return ""
    if row.cores not in (None, cores):
        return f"{target} on {row.cores} cores"
    return f"{target}: {'met' if value <= at_most else '**missed**'}"


def time_cells(row: Row, ours: list[Sample], peer: list[Sample], cores: int) -> list[str]:
    ratio = seconds(ours) / seconds(peer)
    ratios = [mine.seconds / theirs.seconds for mine, theirs in zip(ours, peer)]
    return [
        *(f"{seconds(side):.3g} s (n={len(side)})" for side in (ours, peer)),
        f"{ratio:.3g} ({min(ratios):.3g} to {max(ratios):.3g})",
        judge(row, ratio, seconds(ours), cores),
        " / ".join(f"{median(sample.cpu_seconds for sample in side):.3g}" for side in (ours, peer)),
        " / ".join(f"{max(sample.resident_bytes for sample in side) / MEGABYTE:.0f}" for side in (ours, peer)),
        f"{max(sample.heap_bytes for sample in ours) / MEGABYTE:.0f}",
    ]


def size_cells(row: Row, ours: int, peer: int | None, cores: int) -> list[str]:
    ratio = ours / peer if peer else 0
    compared = [f"{peer / MEGABYTE:.0f} MB", f"{ratio:.3f}"] if peer else ["", ""]
    return [f"{ours / MEGABYTE:.0f} MB", *compared, judge(row, ratio, ours / MEGABYTE, cores), "", "", ""]


def format_table(rows: Iterable[Row], results: Results, set_name: str, cores: int) -> str:
    """Leaves out a row that lacks one of its sides."""
    lines = [HEADINGS, ["---"] * len(HEADINGS)]
    for row in rows:
        if row.ours in results.sizes and (not row.peer or row.peer in results.sizes):
            cells = size_cells(row, results.sizes[row.ours], results.sizes.get(row.peer), cores)
        elif row.ours in results.samples and row.peer in results.samples:
            cells = time_cells(row, results.samples[row.ours], results.samples[row.peer], cores)
        else:
            continue
        lines.append([row.work.format(set=set_name), row.peer, *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
