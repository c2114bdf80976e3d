from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.differentiation import _jvp
from ._trees import matched, shaped_like, tensors_of


def jvp(func: Callable[..., Any], primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative along `tangents`, by forward mode."""
    returned: list[Any] = []

    def call(*duals: Tensor) -> list[Tensor]:
        returned.append(func(*shaped_like(primals, duals)))
        return tensors_of("jvp", "the result", returned[0])

    given = tensors_of("jvp", "tangents", matched("jvp", "tangents", tangents, primals))
    outputs, found = _jvp(call, tensors_of("jvp", "primals", primals), given)
    filled = (_core.zeros_like(y) if t is None else t for y, t in zip(outputs, found, strict=True))
    return shaped_like(returned[0], outputs), shaped_like(returned[0], filled)
