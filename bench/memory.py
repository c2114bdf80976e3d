"""The `memory` group: what each operation adds to the resident memory at its peak, beside PyTorch."""

import json
import re
import subprocess
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import memory_nn
import memory_ops
import memory_rarer
import memory_rows
from commands import Command, python_with_plait
from memory_rows import DTYPES, MemoryRow
from side import Side
from tables import print_header, print_row, verdict

ROWS = memory_ops.ROWS + memory_nn.ROWS + memory_rarer.ROWS
MEBIBYTE = 1 << 20
# One needless copy of an operand of this size misses the target.
USUAL_OPERAND_MEBIBYTES = 40
SLACK_BYTES = 32e6

# For each pass: bytes, the text of an error, or None if there is nothing to differentiate.
Peaks = dict[str, int | str | None]


class PeakSide(Side):
    def peaks(self, row: MemoryRow, dtype: str, operand_bytes: int) -> Peaks:
        return json.loads(self.ask(request(row, dtype, operand_bytes)))


def request(row: MemoryRow, dtype: str, operand_bytes: int) -> str:
    fields = {"code": row.code, "inputs": row.inputs, "passes": row.passes}
    return json.dumps(fields | {"dtype": dtype, "operand_bytes": operand_bytes})


@contextmanager
def start_side(python: Command, library: str, threads: int) -> Iterator[PeakSide]:
    # glibc then gives large blocks back at once, so that no row finds memory that an earlier one left.
    settings = ["env", "MALLOC_MMAP_THRESHOLD_=131072", "OMP_WAIT_POLICY=passive"]
    command = [*settings, *python, "-B", Path(__file__).parent / "sides/peaks.py", library, str(threads)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield PeakSide(library, process)


def all_rows(plait: PeakSide) -> list[MemoryRow]:
    """ROWS, and a plain call of each operation that they leave out."""
    known = {word for listed in ROWS for word in re.findall(r"\w+(?=\()", listed.code)} | memory_ops.NEED_NO_ROW
    calls = {name: call for name, call in json.loads(plait.description)["operations"].items() if name not in known}
    if missing := [name for name, call in calls.items() if call is None]:
        raise SystemExit(f"bench: the memory group has no row for {', '.join(sorted(missing))}")
    return ROWS + [
        (memory_rows.forward if name.endswith("_") else memory_rows.row)(call) for name, call in calls.items()
    ]


class RememberedPeaks:
    """A peer's figures, which are measured only if `path` lacks them."""

    def __init__(self, side: PeakSide, path: Path | None) -> None:
        self.side, self.path = side, path
        self.known = dict(map(json.loads, path.read_text().splitlines())) if path and path.exists() else {}

    def peaks(self, row: MemoryRow, dtype: str, operand_bytes: int) -> Peaks:
        key = self.side.description + request(row, dtype, operand_bytes)
        if key not in self.known:
            self.known[key] = self.side.peaks(row, dtype, operand_bytes)
            if self.path:
                with self.path.open("a") as file:
                    print(json.dumps([key, self.known[key]]), file=file)
        return self.known[key]


@dataclass(frozen=True)
class Comparison:
    label: str
    plait: int
    peer: int
    slack: float

    @property
    def target(self) -> float:
        return self.peer + max(self.peer / 10, self.slack)


def compare(plait: PeakSide, peer: RememberedPeaks, options: Namespace) -> Iterator[Comparison]:
    """Leaves out what PyTorch cannot do."""
    operand_bytes = options.operand_mib * MEBIBYTE
    slack = SLACK_BYTES * min(1, options.operand_mib / USUAL_OPERAND_MEBIBYTES)
    for row in all_rows(plait):
        for dtype in DTYPES:
            label = f"{row.label}, {dtype}"
            if options.only not in label:
                continue
            theirs, ours = peer.peaks(row, dtype, operand_bytes), plait.peaks(row, dtype, operand_bytes)
            for name in row.passes:
                if isinstance(theirs[name], int) and isinstance(ours[name], str):
                    raise SystemExit(f"bench: {label}, {name}: {ours[name]}")
                if isinstance(theirs[name], int) and isinstance(ours[name], int):
                    yield Comparison(f"{label}, {name}", ours[name], theirs[name], slack)


def report_peaks(options: Namespace) -> bool:
    """Whether any row was chosen."""
    print("### memory\n")
    with (
        start_side(python_with_plait(options), "plait", options.threads) as plait,
        start_side([options.python], "torch", options.threads) as torch,
    ):
        version, shows_all = json.loads(torch.description)["version"], options.all_rows or options.only
        print(f"PyTorch {version}; operands of {options.operand_mib} MiB; {options.threads} threads.\n")
        print_header("work" if shows_all else "work above its target", "plait", "PyTorch", "target")
        figures = []
        for figure in compare(plait, RememberedPeaks(torch, options.peer_peaks), options):
            figures.append(figure)
            if shows_all or figure.plait > figure.target:
                ours, theirs, target = (f"{size / 1e6:.0f} MB" for size in (figure.plait, figure.peer, figure.target))
                print_row(figure.label, ours, theirs, f"{target}: {verdict(figure.plait <= figure.target)}")
    if figures:
        met = sum(figure.plait <= figure.target for figure in figures)
        share = sum(figure.plait for figure in figures) / max(1, sum(figure.peer for figure in figures))
        print(f"\n{met} of {len(figures)} meet the target. plait's peaks add up to {share:.0%} of PyTorch's.\n")
    return bool(figures)
