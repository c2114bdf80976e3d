"""Measures what work adds to the resident memory at its peak."""

from pathlib import Path

import plait


def resident(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def peak_of(work):
    """The bytes, and the tensors that `work` returns, which are computed."""
    plait.empty_cache()
    Path("/proc/self/clear_refs").write_text("5")
    before = resident("VmRSS")
    results = work()
    plait.eval(*results)
    return resident("VmHWM") - before, results
