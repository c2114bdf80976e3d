from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.differentiation import _Pullback
from ._trees import matched, shaped_like, tensors_of


def vjp(func: Callable[..., Any], *primals: Any) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from the gradients of its results to those of `primals`."""
    returned: list[Any] = []

    def call(*inputs: Tensor) -> list[Tensor]:
        returned.append(func(*shaped_like(primals, inputs)))
        return tensors_of("vjp", "the result", returned[0])

    pullback = _Pullback(call, tensors_of("vjp", "primals", primals))
    outputs = shaped_like(returned.pop(), pullback.outputs)

    def pull(cotangents: Any, retain_graph: bool = True) -> Any:
        return shaped_like(primals, pullback(matched("vjp", "cotangents", cotangents, outputs), retain_graph))

    return outputs, pull


def grad_and_value(func: Callable[..., Any]) -> Callable[..., Any]:
    """A function that gives the gradient of the number that `func` returns by its first argument, and that number."""

    def both(first: Any, *args: Any, **kwargs: Any) -> tuple[Any, Tensor]:
        value, pull = vjp(lambda x: func(x, *args, **kwargs), first)
        if not isinstance(value, Tensor) or value.ndim != 0:
            raise _core.ShapeError("grad: the function must return a tensor of no dimensions")
        return pull(_core.ones_like(value), retain_graph=False)[0], value

    return both


def grad(func: Callable[..., Any]) -> Callable[..., Any]:
    """As `grad_and_value`, for the gradient alone."""
    both = grad_and_value(func)
    return lambda *args, **kwargs: both(*args, **kwargs)[0]
