"""Forward mode by hand. `func.jvp` does the same for one function."""

import contextlib
import threading
from typing import NamedTuple

from .. import _core
from .._core import Tensor
from .._core.differentiation import _DualLevel, _make_dual, _unpack_dual


class _Open(threading.local):
    def __init__(self) -> None:
        self.levels: list[_DualLevel] = []


_open = _Open()


class UnpackedDualTensor(NamedTuple):
    """A tensor without its tangent, and that tangent or None."""

    primal: Tensor
    tangent: Tensor | None


def _check_innermost(operation: str, level: int | None) -> None:
    if level is not None and level != max(len(_open.levels) - 1, 0):
        raise _core.ValueError(f"{operation}: level {level} is not the innermost")


def enter_dual_level() -> int:
    """Begins what `dual_level` does, and returns the number of this thread's levels outside it."""
    _open.levels.append(_DualLevel())
    return len(_open.levels) - 1


def exit_dual_level(*, level: int | None = None) -> None:
    """Ends this thread's innermost level."""
    if not _open.levels:
        raise _core.AutogradError("exit_dual_level: no level has been entered")
    _check_innermost("exit_dual_level", level)
    _open.levels.pop().end()


class dual_level(contextlib.ContextDecorator):
    """A block, or a decorator, in which this thread can give tensors tangents. When it ends, they all lose them."""

    def __enter__(self) -> int:
        return enter_dual_level()

    def __exit__(self, *exception: object) -> None:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A tensor on the storage of `tensor` that carries a copy of `tangent`, as does whatever is computed from it."""
    _check_innermost("make_dual", level)
    return _make_dual(tensor, tangent)


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """The two parts of `tensor` at the innermost level. The tangent is a copy, and so is a primal with a history."""
    _check_innermost("unpack_dual", level)
    return UnpackedDualTensor(*_unpack_dual(tensor))
