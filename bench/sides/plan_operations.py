"""Chooses the rows of the `operations` group and their sizes, by trial in both libraries.

    plan_operations.py small|large|both [TEXT...]

It prints JSON: the rows whose code has one of the texts, what it could not time or found to differ, and, given no text,
the operations that are left without a row.
"""

import ast
import inspect
import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch

import plait
from inputs import OPERATION
from table_rows import ROWS, draw, prepare, table, tensors_in

# An input is large once it or a result has this many elements, or PyTorch takes this long.
LARGE_ELEMENTS, LONG_SECONDS = 300_000, 0.01
# They work on sizes or dtypes, take memory as it is, or are no operation.
NOT_COMPUTING = {
    *("broadcast_shapes", "can_cast", "from_file", "from_numpy", "frombuffer", "pin_memory", "to_dlpack"),
    *("register_post_accumulate_grad_hook", "seed", "vmap"),
}
FLAGS = ("True", "False")
# Whether to enlarge a dimension, given the place of its input, its own place and its size.
Choice = Callable[[int, int, int], bool]


class Size(NamedTuple):
    shapes: list[list[int]]
    spread: int = 1


def calls_in(row: table.Row) -> set[tuple[str, ...]]:
    """Each name, with what selects among its kernels: its modes and flags, and whether it has a number."""
    found = set()
    for node in ast.walk(ast.parse(row.code)):
        match node:
            case ast.Call(ast.Attribute(owner, name), args, keywords):
                values = [ast.unparse(x) for x in [*args, *(keyword.value for keyword in keywords)]]
                traits = [x if x.startswith("'") else "number" for x in values if x[0] in "'-0123456789"]
                traits += [ast.unparse(x) for x in keywords if x.arg != "keepdim" and ast.unparse(x.value) in FLAGS]
                found.add((f"F.{name}" if ast.unparse(owner) == "F" else name, *sorted(set(traits))))
            case ast.Attribute(_, name) if f"{name}(" not in row.code:
                found.add((name,))
    return found or {(row.code,)}


def enlargements(row: table.Row) -> Iterator[Choice]:
    """Every dimension but those of a convolution's window; failing that, fewer."""
    shapes = [x.shape for x in row.inputs.values()]
    names = list(row.inputs)
    yield lambda place, dim, _: not ("conv" in row.code and names[place].startswith("w") and dim >= 2)
    for chosen in dict.fromkeys(size for shape in shapes for size in shape):
        yield lambda _, __, size, chosen=chosen: size == chosen
    for only in range(len(shapes)):
        yield lambda place, dim, _, only=only: place == only and dim == 0
    yield lambda _, dim, __: dim == 0


def enlarged(row: table.Row, is_chosen: Choice, factor: int) -> list[list[int]]:
    return [
        [size * factor if size > 1 and is_chosen(place, dim, size) else size for dim, size in enumerate(x.shape)]
        for place, x in enumerate(row.inputs.values())
    ]


def grown(row: table.Row, is_chosen: Choice, *, spreads: bool) -> Size | None:
    """It grows by steps, since a result may grow much faster than the inputs. None if PyTorch refuses a step."""
    factor = 2
    while factor < LARGE_ELEMENTS:
        size = Size(enlarged(row, is_chosen, factor), factor if spreads else 1)
        try:
            call, inputs = prepare(torch, row, draw(row, *size), backward=False)
        except (RuntimeError, ValueError, IndexError, AssertionError):
            return None
        start = time.thread_time()
        results = tensors_in(torch, call(*inputs))
        elements = max(x.numel() for x in [*inputs, *results])
        if elements >= LARGE_ELEMENTS or time.thread_time() - start > LONG_SECONDS:
            return size
        factor = math.ceil(factor * min(3, max(1.2, (LARGE_ELEMENTS / max(elements, 1)) ** 0.3)))
    return None


def large_size(row: table.Row) -> Size | None:
    if "segment_reduce" in row.code and "offsets=" in row.code:  # PyTorch crashes on offsets that do not fit
        return None
    tries = (grown(row, choice, spreads=spreads) for choice in enlargements(row) for spreads in (True, False))
    return next(filter(None, tries), None) if row.inputs else None


def results_of(xp: object, row: table.Row, arrays: list[np.ndarray], *, backward: bool) -> list[np.ndarray]:
    call, inputs = prepare(xp, row, arrays, backward=backward)
    return [y.detach().double().numpy() for y in tensors_in(xp, call(*inputs))]


def agree(ours: list[np.ndarray], theirs: list[np.ndarray]) -> bool:
    """A few elements may fall on the other side of a tie or a step."""

    def is_close(x: np.ndarray, y: np.ndarray) -> bool:
        is_far = ~np.isclose(x, y, 1e-2, 1e-3 * np.abs(y[np.isfinite(y)]).max(initial=1), equal_nan=True)
        return is_far.sum() <= y.size // 100

    return [x.shape for x in ours] == [y.shape for y in theirs] and all(map(is_close, ours, theirs))


def listed(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


class Plan:
    def __init__(self) -> None:
        self.rows: list[dict[str, str]] = []
        self.untimed: list[str] = []
        self.problems: dict[str, list[str]] = defaultdict(list)

    def add(self, place: int, name: str, size: Size) -> bool:
        """Adds the passes that PyTorch can run, and says whether there are any."""
        row, count = ROWS[place], len(self.rows)
        arrays = draw(row, *size)
        sizes = ", ".join(dict.fromkeys("×".join(map(str, shape)) or "0-d" for shape in size.shapes))
        for backward, passes in enumerate(["forward", "forward and backward"]):
            label = f"`{row.code}`, {sizes}, {passes}"
            try:
                theirs = results_of(torch, row, arrays, backward=bool(backward))
            except Exception:
                break
            if backward and not theirs:
                break
            try:
                ours = results_of(plait, row, arrays, backward=bool(backward))
            except Exception as error:
                self.problems["plait refuses"].append(f"{label} ({error})")
                break
            if not row.is_random and "empty" not in row.code and not agree(ours, theirs):
                self.problems["The results differ, for which docs/pytorch.md may give a reason"].append(label)
            work = OPERATION + json.dumps([place, *size, bool(backward)])
            self.rows.append({"label": label, "work": work, "family": f"{name}, {passes}"})
        return len(self.rows) > count

    def cover(self, places: list[int], *, enlarges: bool) -> set[str]:
        """Adds a small and a large row for each kind of call, and returns the names that have one."""
        small, large = set(), set()
        # A row that makes one call times it alone, and one of the usual inputs has no odd shape.
        for place in sorted(
            places, key=lambda place: (len(calls_in(ROWS[place])), repr(ROWS[place]) != ROWS[place].code)
        ):
            row, calls = ROWS[place], calls_in(ROWS[place])
            if not calls <= small and self.add(place, "small", Size([x.shape for x in row.inputs.values()])):
                small |= calls
            is_wanted = enlarges and calls <= small and not calls <= large
            if is_wanted and (size := large_size(row)) and self.add(place, "large", size):
                large |= calls
        if enlarges and (unscaled := {call[0] for call in small} - {call[0] for call in large}):
            self.problems["Timed only on a small input"] = [listed(unscaled)]
        return {call[0] for call in small}


def shared_operations() -> set[str]:
    """Without those that the table exempts, unless it does so only because they take no tensor."""
    owners = [("", plait, torch), ("", plait.Tensor, torch.Tensor), ("F.", plait.nn.functional, torch.nn.functional)]
    shared = {
        prefix + name
        for prefix, ours, theirs in owners
        for name, value in inspect.getmembers(ours, callable)
        if name[0] != "_" and not inspect.isclass(value) and hasattr(theirs, name)
    }
    return shared - table.exempt_names(unless="takes no tensor") - NOT_COMPUTING


def main(size: str, *texts: str) -> None:
    torch.set_num_threads(1)
    plan = Plan()
    places = [place for place, row in enumerate(ROWS) if any(text in row.code for text in texts or [""])]
    timed = plan.cover(places, enlarges=size != "small")
    plan.rows = [row for row in plan.rows if size == "both" or row["family"].startswith(size)]
    if not texts:
        # Some of nn.functional's are also at the top level.
        plan.untimed = sorted(name for name in shared_operations() - timed if f"F.{name}" not in timed)
    print(json.dumps(vars(plan)))


if __name__ == "__main__":
    main(*sys.argv[1:])
