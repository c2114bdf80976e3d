"""How a row of the benchmark and a group of rows are declared."""

from dataclasses import dataclass, field
from typing import NamedTuple

Shape = tuple[int, ...]


class Reads(NamedTuple):
    bytes: int
    times: int = 1


@dataclass(frozen=True)
class Row:
    label: str
    # The name of a function that each side has or, for the Python sides, the source of a lambda.
    work: str
    shapes: list[Shape]
    dtype: str = "float32"
    # In place of the group's.
    tolerance: float | None = None
    # The peers that cannot do the same work.
    without: tuple[str, ...] = ()
    # In place of `work`, where NumPy spells it differently.
    numpy_work: str | None = None
    # The memory that it must read, where that is not each input once.
    reads: Reads | None = None
    # In place of the run's.
    threads: int | None = None
    # Rows that have a family are summarised by it.
    family: str | None = None
    # The ratio that this row alone is to reach.
    target: float | None = None


@dataclass(frozen=True)
class Pace:
    rounds: int = 5
    round_seconds: float = 0.1
    # Long enough that reading the clock and waiting for a GPU count for nothing.
    sample_seconds: float = 0.01


@dataclass(frozen=True)
class Group:
    title: str
    peers: list[str]
    mean_target: float | None
    worst_target: float | None
    rows: list[Row]
    # Whether plait is called from C++, and not through its Python module.
    in_cpp: bool = False
    on_gpu: bool = False
    shows_memory: bool = False
    # Those of the machine's limits that may bound its rows.
    limits: tuple[str, ...] = ()
    pace: Pace = field(default_factory=Pace)
    # A row that comes out below 1× is timed again at this pace.
    second_pace: Pace | None = None
    # Of rows that have families, only those below this ratio are printed.
    shows_below: float = 1
    is_checked: bool = True
    # Whether its rows run published models, at their own size alone.
    needs_files: bool = False
    # Results are compared after this many calls.
    calls_before_check: int = 1
    # The largest difference between two sides, as a share of the largest element. Other dtypes allow none.
    tolerance: dict[str, float] = field(
        default_factory=lambda: {"float64": 1e-13, "float32": 1e-5, "float16": 2e-3, "bfloat16": 2e-2}
    )


BANDWIDTH, FMA_PEAK = "bandwidth", "FMA peak"
# NumPy adds float32 one at a time down a column and in a running total, and loses digits in a long one.
LONG_SUM_TOLERANCE = 1e-3
