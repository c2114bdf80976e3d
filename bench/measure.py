"""Checks that the sides agree on a row, and times it."""

import math
import statistics
import tempfile
from pathlib import Path

import numpy as np

from groups import Group, Row
from side import Side

ROUND_SECONDS = 0.1
# Long enough that reading the clock and waiting for a GPU count for nothing.
SAMPLE_SECONDS = 0.01


def first_result(side: Side, row: Row, calls_before: int) -> np.ndarray:
    with side.running(), tempfile.TemporaryDirectory() as folder:
        side.prepare(row)
        side.time(calls_before)
        path = Path(folder, "result")
        shape = side.save(path)
        return np.fromfile(path, np.float64).reshape(shape)


def prepare_and_check(sides: list[Side], group: Group, row: Row) -> None:
    tolerance = group.tolerance[row.dtype] if row.tolerance is None else row.tolerance
    ours = first_result(sides[0], row, group.calls_before_check)
    for peer in sides[1:]:
        theirs = first_result(peer, row, group.calls_before_check)
        disagreement = f"bench: plait and {peer.name} disagree on {row.label}"
        if ours.shape != theirs.shape:
            raise SystemExit(f"{disagreement}: the shapes are {ours.shape} and {theirs.shape}")
        difference = np.abs(ours - theirs).max() / np.abs(theirs).max()
        if not difference <= tolerance:  # NaN fails too
            raise SystemExit(f"{disagreement} by {difference:.1e} of the largest element:\n{ours}\n{theirs}")


def peak_megabytes(side: Side, row: Row) -> float:
    """Of a side that has just started: what making the model and running it three times adds to the library."""
    with side.running():
        idle = side.megabytes("VmRSS")
        side.prepare(row)
        side.time(3)
        return side.megabytes("VmHWM") - idle


def calls_per_sample(side: Side) -> int:
    calls = 1
    with side.running():
        while (seconds := side.time(calls)) < SAMPLE_SECONDS:
            calls = math.ceil(calls * min(10, 1.5 * SAMPLE_SECONDS / seconds))
    return calls


def time_round(side: Side, calls: int) -> float:
    samples: list[float] = []
    with side.running():
        while sum(samples) < ROUND_SECONDS:
            samples.append(side.time(calls))
    return min(samples) / calls


def measure(sides: list[Side], group: Group, row: Row, rounds: int) -> list[float]:
    """Each side's seconds per call: the median over the rounds of each round's best sample."""
    prepare_and_check(sides, group, row)
    calls = {side: calls_per_sample(side) for side in sides}
    times: dict[Side, list[float]] = {side: [] for side in sides}
    for _ in range(rounds):
        for side in sides:
            times[side].append(time_round(side, calls[side]))
    return [statistics.median(times[side]) for side in sides]
