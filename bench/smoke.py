"""Runs plait's side of every row at a tiny size, and checks that the results are finite. It needs no peer.

Given bench_plait, it runs the C++ groups; given nothing, the Python groups.
"""

import math
import sys
import tempfile
from array import array
from dataclasses import replace
from pathlib import Path

from groups import GROUPS
from side import PYTHON_SIDE, start


def main(cpp_side: list[str]) -> None:
    program = cpp_side or [sys.executable, "-B", PYTHON_SIDE, "plait"]
    with start("plait", program, "cpu", 2) as side, side.running(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result")
        for row in (row for group in GROUPS.values() if group.in_cpp == bool(cpp_side) for row in group.rows):
            side.prepare(replace(row, shapes=[tuple(min(size, 16) for size in shape) for shape in row.shapes]))
            side.time(1)
            shape = side.save(path)
            values = array("d", path.read_bytes())
            if len(values) != math.prod(shape) or not all(map(math.isfinite, values)):
                raise SystemExit(f"{row.label}: the result of shape {shape} is {values}")


if __name__ == "__main__":
    main(sys.argv[1:])
