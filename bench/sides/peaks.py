"""One library's side of the `memory` group. It is started with the library's name and a thread count, and prints a line
of JSON with its version and its public operations. It then answers each line of JSON, which gives a row and a dtype,
with the bytes that each pass adds at its peak: null if there is nothing to differentiate, or the text of an error.
"""

import ctypes
import importlib
import inspect
import json
import math
import sys
import warnings
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

Tensor = Any
xp = importlib.import_module(sys.argv[1])


def resident(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def peak_of(work: Callable[[], object]) -> int:
    if xp.__name__ == "plait":
        xp.empty_cache()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # lowers VmHWM to VmRSS
    before = resident("VmRSS")
    work()
    return max(0, resident("VmHWM") - before)


def computed(value: object) -> list[Tensor]:
    """The tensors in a result."""
    if isinstance(value, tuple | list):
        return [x for item in value for x in computed(item)]
    if not isinstance(value, xp.Tensor):
        return []
    if xp.__name__ == "plait":
        xp.eval(value)
    return [value]


@lru_cache(maxsize=2)
def random_floats(count: int) -> Tensor:
    return computed(xp.rand(count) * 0.98 + 0.01)[0]


class Inputs:
    def __init__(self, expressions: dict[str, str], dtype: str, operand_bytes: int) -> None:
        self.dtype = getattr(xp, dtype)
        self.pool = random_floats(operand_bytes // 2 + 1024)
        self.drawn = 0
        n = operand_bytes // 1024 // xp.ones(1, dtype=self.dtype).element_size()
        self.names = {"xp": xp, "F": xp.nn.functional, "dtype": self.dtype, "n": n}
        makers = {"noise": self.floats, "fixed": self.floats, "flags": self.flags, "places": self.places}
        self.names |= {name: eval(text, self.names | makers) for name, text in expressions.items()}
        computed([self.names[name] for name in expressions])
        self.leaves = [self.names[name] for name, text in expressions.items() if "noise(" in text]

    def uniform(self, shape: tuple[int, ...]) -> Tensor:
        """Drawing afresh for each row would take most of the time."""
        count, self.drawn = math.prod(shape), self.drawn + 1
        fits = self.drawn + count <= self.pool.shape[0]
        return self.pool[self.drawn : self.drawn + count].view(shape) if fits else xp.rand(shape) * 0.98 + 0.01

    def floats(self, *shape: int) -> Tensor:
        return xp.empty(shape, dtype=self.dtype).copy_(self.uniform(shape))

    def flags(self, *shape: int) -> Tensor:
        return self.uniform(shape) < 0.5

    def places(self, high: int, *shape: int) -> Tensor:
        return (self.uniform(shape) * high).long()


def measure(code: str, inputs: Inputs, passes: list[str]) -> dict[str, int | str | None]:
    program = compile(code, "<row>", "eval")
    shapes = []

    def differentiable() -> list[Tensor]:
        value = eval(program, inputs.names)
        return [y for y in (value if isinstance(value, tuple | list) else [value]) if getattr(y, "requires_grad", 0)]

    def forward() -> None:
        shapes.extend((y.shape, y.dtype) for y in computed(eval(program, inputs.names)) if y.is_floating_point())

    def backward(gradients: list[Tensor] | None) -> None:
        roots = differentiable() if gradients else [y.sum() for y in differentiable()]
        if not roots:
            raise StopIteration
        xp.autograd.backward(roots, gradients and gradients[: len(roots)])
        computed([x.grad for x in inputs.leaves])
        if gradients and xp.__name__ == "torch":
            # PyTorch may leave a view of the caller's gradient in .grad, where plait gives each leaf its own.
            given = {g.untyped_storage().data_ptr() for g in gradients}
            for x in inputs.leaves:
                if x.grad is not None and x.grad.untyped_storage().data_ptr() in given:
                    x.grad = x.grad.clone()

    def peak_of_pass(name: str) -> int | str | None:
        for x in inputs.leaves:
            x.requires_grad_(name != "forward").grad = None
        try:
            if name == "forward":
                return peak_of(forward)
            if not shapes or not inputs.leaves:
                return None
            dense = computed([xp.ones(shape, dtype=dtype) for shape, dtype in shapes]) if name == "backward" else None
            return peak_of(partial(backward, dense))
        except StopIteration:
            return None
        except Exception as error:
            return f"{type(error).__name__}: {error}"

    # The forward pass comes first, since it finds the shapes of the gradients.
    return {name: peak_of_pass(name) for name in dict.fromkeys(["forward", *passes])}


def plain_call(owner: str, name: str, operation: Callable[..., object]) -> str | None:
    """A call on the usual inputs, if the operation needs nothing but up to three tensors."""
    parameters = inspect.signature(operation).parameters.values() if hasattr(operation, "__signature__") else []
    needed = [parameter for parameter in parameters if parameter.default is parameter.empty]
    are_tensors = all(one.name == "self" or str(one.annotation).startswith("Tensor") for one in needed)
    if not are_tensors or not 1 <= len(needed) <= 3:
        return None
    return f"{owner}.{name}({', '.join('xyz'[owner == 'x' : len(needed)])})"


def public_operations() -> dict[str, str | None]:
    owners = {"F": xp.nn.functional, "xp": xp, "x": xp.Tensor} if xp.__name__ == "plait" else {}
    return {
        name: plain_call(prefix, name, value)
        for prefix, owner in owners.items()
        for name, value in inspect.getmembers(owner, callable)
        if name[0] != "_" and not inspect.isclass(value) and "Another name for" not in (value.__doc__ or "")
    }


def main() -> None:
    warnings.simplefilter("ignore")
    xp.set_num_threads(int(sys.argv[2]))
    xp.manual_seed(0)
    print(json.dumps({"version": xp.__version__, "operations": public_operations()}), flush=True)
    for line in sys.stdin:
        row = json.loads(line)
        peaks = measure(row["code"], Inputs(row["inputs"], row["dtype"], row["operand_bytes"]), row["passes"])
        print(json.dumps(peaks), flush=True)


if __name__ == "__main__":
    main()
