"""The PyTorch or NumPy side, which answers as side.py describes: peer.py torch|numpy DEVICE THREADS."""

import importlib
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from noise import Noise, Shape

Array = TypeVar("Array")

library, device, threads = sys.argv[1:]
xp = importlib.import_module(library)
is_torch = library == "torch"
on_cuda = device.startswith("cuda")


def chain_sum(x: Array, y: Array) -> Array:
    d = x - y
    return xp.exp(-0.5 * d * d).sum()


FORMULAS = {
    "gelu": lambda x: 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
    "polynomial": lambda x: (((0.5 * x - 1.25) * x + 2) * x - 0.75) * x + 3,
    "broadcast": lambda x, mean, gain, bias: (x - mean) * gain + bias,
    "chain_sum": chain_sum,
    "matmul": xp.matmul,
    "matmul_tn": lambda a, b: xp.matmul(a.T, b),
    "matmul_nt": lambda a, b: xp.matmul(a, b.T),
}


def prepare(work: str, dtype: str, shapes: list[Shape]) -> Callable[[], Array]:
    noise = Noise()
    if work not in FORMULAS:
        return importlib.import_module("torch_train").training_step(work, shapes[0], noise, device)
    # A copy has the alignment that the library's own allocator gives.
    inputs = [xp.asarray(noise.uniform(shape).astype(dtype), device=device, copy=True) for shape in shapes]
    return partial(FORMULAS[work], *inputs)


def seconds_for(step: Callable[[], Array], calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        step()
    if on_cuda:
        xp.cuda.synchronize(device)
    return time.perf_counter() - start


def main() -> None:
    if on_cuda and not xp.cuda.is_available():
        raise SystemExit(f"{sys.executable} has no PyTorch that sees a GPU; name another with --python")
    if is_torch:
        xp.set_num_threads(int(threads))
        xp.backends.cudnn.benchmark = True
    print("PyTorch" if is_torch else "NumPy", xp.__version__, flush=True)
    for line in sys.stdin:
        command, argument = line.rstrip("\n").split(" ", 1)
        if command == "prepare":
            work, dtype, *shapes = argument.split()
            step = prepare(work, dtype, [tuple(map(int, shape.split(","))) for shape in shapes])
            print("ready", flush=True)
        elif command == "time":
            print(seconds_for(step, int(argument)), flush=True)
        else:
            result = np.asarray(step().numpy(force=True) if is_torch else step(), np.float64)
            result.tofile(argument)
            print(*result.shape, flush=True)


if __name__ == "__main__":
    main()
