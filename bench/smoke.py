"""Runs plait's side of every row at a tiny size, and checks that the results are finite. It needs no peer."""

import math
import sys
import tempfile
from array import array
from dataclasses import replace
from pathlib import Path

from groups import GROUPS
from side import start


def main(program: str) -> None:
    with start("plait", [program], "cpu", 2) as side, side.running(), tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "result")
        for row in (row for group in GROUPS.values() for row in group.rows):
            side.prepare(replace(row, shapes=[tuple(min(size, 16) for size in shape) for shape in row.shapes]))
            side.time(1)
            shape = side.save(path)
            values = array("d", path.read_bytes())
            if len(values) != math.prod(shape) or not all(map(math.isfinite, values)):
                raise SystemExit(f"{row.label}: the result of shape {shape} is {values}")


if __name__ == "__main__":
    main(sys.argv[1])
