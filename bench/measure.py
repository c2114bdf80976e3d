"""Checks that the sides agree on a row, and times it."""

import math
import statistics
import tempfile
from pathlib import Path

import numpy as np

from figures import Figure
from limits import prepare_probes
from rows import Group, Pace, Row
from side import Side


def first_result(side: Side, row: Row, calls_before: int) -> np.ndarray:
    with side.running(), tempfile.TemporaryDirectory() as folder:
        side.prepare(row)
        side.time(calls_before)
        path = Path(folder, "result")
        shape = side.save(path)
        return np.fromfile(path, np.float64).reshape(shape)


def magnitude(values: np.ndarray) -> float:
    return np.maximum(values.max(), -values.min())


def prepare_and_check(sides: list[Side], group: Group, row: Row) -> None:
    tolerance = group.tolerance.get(row.dtype, 0) if row.tolerance is None else row.tolerance
    ours = first_result(sides[0], row, group.calls_before_check)
    for peer in sides[1:]:
        theirs = first_result(peer, row, group.calls_before_check)
        disagreement = f"bench: plait and {peer.name} disagree on {row.label}"
        if ours.shape != theirs.shape:
            raise SystemExit(f"{disagreement}: the shapes are {ours.shape} and {theirs.shape}")
        difference, largest = magnitude(ours - theirs), magnitude(theirs)
        if not difference <= tolerance * largest:  # NaN fails too
            raise SystemExit(f"{disagreement} by {difference:.1e}, in elements up to {largest:.1e}:\n{ours}\n{theirs}")


def peak_megabytes(side: Side, row: Row) -> float:
    """Of a side that has just started: what making the model and running it three times adds to the library."""
    with side.running():
        idle = side.megabytes("VmRSS")
        side.prepare(row)
        side.time(3)
        return side.megabytes("VmHWM") - idle


def calls_per_sample(side: Side, pace: Pace) -> int:
    calls = 1
    with side.running():
        while (seconds := side.time(calls)) < pace.sample_seconds:
            calls = math.ceil(calls * min(10, 1.5 * pace.sample_seconds / seconds))
    return calls


def time_round(side: Side, calls: int, pace: Pace) -> float:
    samples: list[float] = []
    with side.running():
        while sum(samples) < pace.round_seconds:
            samples.append(side.time(calls))
    return min(samples) / calls


def time_in_turns(sides: list[Side], pace: Pace) -> dict[Side, float]:
    """Each side's seconds per call: the median over the rounds of each round's best sample."""
    calls = {side: calls_per_sample(side, pace) for side in sides}
    rounds = [{side: time_round(side, calls[side], pace) for side in sides} for _ in range(pace.rounds)]
    return {side: statistics.median(times[side] for times in rounds) for side in sides}


def measure(libraries: list[Side], limits: list[Side], group: Group, row: Row) -> Figure:
    if group.is_checked:
        prepare_and_check(libraries, group, row)
    else:
        for side in libraries:
            with side.running():
                side.prepare(row)
    probes = prepare_probes(limits, row, libraries)
    seconds = time_in_turns([*probes, *libraries], group.pace)
    if group.second_pace and min(libraries, key=seconds.get) is not libraries[0]:
        seconds = time_in_turns([*probes, *libraries], group.second_pace)
    bounds = [probe.limit(side.name, seconds[side]) for side, probe in probes.items()]
    limit = max(bounds, key=lambda bound: bound.seconds, default=None)
    return Figure(group.title, row.label, row.family, {side.name: seconds[side] for side in libraries}, limit)
