"""One library in a process of its own.

The process is started with a device and a thread count, and prints a line that describes it. It then answers each
line on its standard input with one line:

    prepare WORK DTYPE SHAPE...   draws the inputs, where a shape is as in 2,3, and answers "ready"
    time CALLS                    does the work so many times, and answers with the seconds until all is finished
    save PATH                     does it once, writes the result as float64, and answers with its shape

A Python side takes WORK quoted as for a shell, and has two more:

    bytes                         answers with the size of the inputs and of the results; a model's inputs count as 0
    flops                         answers with the operations of the products; only PyTorch can count them

Every side draws from MT19937, seeded with 0 at each `prepare`, so all have the same inputs.
"""

import os
import shlex
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rows import Row, Shape

PYTHON_SIDE = Path(__file__).resolve().parent / "sides/serve.py"


class Side:
    def __init__(self, name: str, process: subprocess.Popen[str]) -> None:
        self.name = name
        self.process = process
        self.description = self.answer()

    def prepare(self, row: Row) -> None:
        shapes = " ".join(",".join(map(str, shape)) for shape in row.shapes)
        work = row.numpy_work if self.name == "NumPy" and row.numpy_work else row.work
        self.ask(f"prepare {shlex.quote(work)} {row.dtype} {shapes}")

    def time(self, calls: int) -> float:
        return float(self.ask(f"time {calls}"))

    def save(self, path: Path) -> Shape:
        return tuple(map(int, self.ask(f"save {path}").split()))

    def bytes(self) -> tuple[int, ...]:
        with self.running():
            return tuple(map(int, self.ask("bytes").split()))

    def flops(self) -> int:
        with self.running():
            return int(self.ask("flops"))

    def megabytes(self, field: str) -> float:
        """`VmRSS`, the memory in use, or `VmHWM`, the most that has been."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6

    @contextmanager
    def running(self) -> Iterator[None]:
        """Outside this the process is stopped, because idle OpenMP threads spin and would slow the other sides."""
        self.process.send_signal(signal.SIGCONT)
        yield
        self.process.send_signal(signal.SIGSTOP)

    def ask(self, request: str) -> str:
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def answer(self) -> str:
        line = self.process.stdout.readline()
        if not line:
            raise SystemExit(f"bench: the {self.name} side ended with status {self.process.wait()}")
        return line.strip()


@contextmanager
def start(name: str, program: list[str | Path], device: str, threads: int) -> Iterator[Side]:
    """`program` is a command, to which the device and thread count are added."""
    # These two would hold OpenBLAS to the kernels of another processor.
    environment = {k: v for k, v in os.environ.items() if k not in {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}}
    environment |= {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
    command = [*program, device, str(threads)]
    try:
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment)
    except OSError as error:
        raise SystemExit(f"bench: cannot start the {name} side: {error}") from error
    with process:
        try:
            side = Side(name, process)
            process.send_signal(signal.SIGSTOP)
            yield side
        finally:
            process.kill()
