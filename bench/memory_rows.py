"""What a row of the `memory` group is."""

import re
from dataclasses import dataclass

DTYPES = ("float16", "bfloat16", "float32", "float64")
# With no gradient; with the backward pass from a dense gradient; and with that from the sum of the results.
PASSES = ("forward", "backward", "sum's backward")
USUAL_INPUTS = {
    "x": "noise(n, 1024)",
    "y": "noise(n, 1024)",
    "z": "noise(n, 1024)",
    "line": "noise(n * 1024)",
    "mask": "flags(n, 1024)",
}


@dataclass(frozen=True)
class MemoryRow:
    code: str
    inputs: dict[str, str]
    passes: tuple[str, ...]
    label: str


def row(code: str, passes: tuple[str, ...] = PASSES, **inputs: str) -> MemoryRow:
    """`code` is an expression of the inputs, of `xp`, the library, of `F`, its nn.functional, of `dtype` and of `n`.

    `n` is such that n × 1024 elements of `dtype` are one large operand. Each input is made before the measurement, by
    an expression of the same names and of these. Those of USUAL_INPUTS need not be given.

    noise(*shape)          floats in (0, 1), whose gradient is wanted in the backward passes
    fixed(*shape)          the same with no gradient
    flags(*shape)          bools, half of them true
    places(high, *shape)   int64 below `high`
    """
    given = "".join(f", {name} = `{value}`" for name, value in inputs.items())
    usual = {name: value for name, value in USUAL_INPUTS.items() if re.search(rf"(?<![.\w]){name}\b", code)}
    return MemoryRow(code, usual | inputs, passes, f"`{code}`{given}")


def forward(code: str, **inputs: str) -> MemoryRow:
    """A row with no backward pass, such as a write to an input. One whose results have no gradient need not say so."""
    return row(code, PASSES[:1], **inputs)
