"""Gives a `Function` its saved tensors back as Python knew them.

The graph keeps only a tensor's elements and history, so that a later write to that tensor cannot make a cycle.
"""

import weakref
from collections.abc import Sequence
from typing import Any

from .._core import Tensor, empty
from .._core.module_tools import shares_storage

Tensors = Sequence[Tensor | None]


def dress_like(x: Tensor, kind: type[Tensor], attributes: dict[str, Any]) -> None:
    if type(x) is not kind:
        x.__class__ = kind
    x.__dict__ = attributes


class _Original:
    def __init__(self, x: Tensor, is_output: bool) -> None:
        # The object that `forward` returned has no history.
        self._object = None if is_output else weakref.ref(x)
        self._class, self._attributes = type(x), x.__dict__

    def restore(self, saved: Tensor) -> Tensor:
        original = None if self._object is None else self._object()
        # A value that was packed or computed again lies elsewhere, and the original may have been overwritten since.
        if original is not None and shares_storage(original, saved):
            return original
        dress_like(saved, self._class, self._attributes)
        return saved


def pack(saved: Tensors, outputs: Tensors) -> Tensors:
    """Adds a leaf that carries the originals, and is freed with the others."""
    if not saved:
        return saved
    carrier = empty(0, device="cpu", requires_grad=True)
    carrier.__dict__["originals"] = [
        _Original(x, any(x is y for y in outputs)) if isinstance(x, Tensor) else None for x in saved
    ]
    return [*saved, carrier]


def unpack(packed: Tensors) -> Tensors:
    if not packed:
        return packed
    *saved, carrier = packed
    originals = carrier.__dict__["originals"]
    return [original and original.restore(x) for original, x in zip(originals, saved, strict=True)]
