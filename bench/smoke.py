"""Runs plait's side of every row at a tiny size, and checks that the results are finite. It needs no peer.

Given bench_plait and bench_limits, it runs the C++ groups and the limits' loops; given nothing, the Python groups.
"""

import math
import sys
import tempfile
from array import array
from dataclasses import replace
from pathlib import Path

from groups import GROUPS
from memory import all_rows, start_side
from rows import Row
from side import PYTHON_SIDE, start

# Choosing the rows of "operations" takes PyTorch.
OPERATION_ROWS = [Row("an operation", "operation [1, [[6, 8]], 1, false]", [])]


def check(program: list[str | Path], rows: list[Row]) -> None:
    with start("plait", program, "cpu", 2) as side, side.running(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result")
        for row in rows:
            side.prepare(row)
            side.time(1)
            shape = side.save(path)
            values = array("d", path.read_bytes())
            if len(values) != math.prod(shape) or not all(map(math.isfinite, values)):
                raise SystemExit(f"{row.label}: the result of shape {shape} is {values}")


def check_memory_rows() -> None:
    with start_side([sys.executable], "plait", 2) as side:
        for row in all_rows(side):
            if errors := [peak for peak in side.peaks(row, "float32", 2 << 20).values() if isinstance(peak, str)]:
                raise SystemExit(f"{row.label}: {errors[0]}")


def tiny_rows(in_cpp: bool) -> list[Row]:
    return [
        replace(row, shapes=[tuple(min(size, 16) for size in shape) for shape in row.shapes])
        for group in GROUPS.values()
        if group.in_cpp == in_cpp and not group.needs_files
        for row in group.rows
    ]


def main(programs: list[str]) -> None:
    if programs:
        bench_plait, bench_limits = programs
        check([bench_plait], tiny_rows(in_cpp=True))
        check([bench_limits], [Row(work, work, [(100_001,)]) for work in ("fma32", "fma64", "read", "move")])
    else:
        check([sys.executable, "-B", PYTHON_SIDE, "plait"], tiny_rows(in_cpp=False) + OPERATION_ROWS)
        check_memory_rows()


if __name__ == "__main__":
    main(sys.argv[1:])
