"""Checks of gradients against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

from .._core import Tensor
from .._core.differentiation import _gradcheck, _gradgradcheck
from .._pairs import as_argument


def _tensors_or_none(values: object) -> list[Tensor | None]:
    listed = values if isinstance(values, tuple | list) else [values]
    return [value if isinstance(value, Tensor) else None for value in map(as_argument, listed)]


def _on_inputs(func: Callable[..., Any], inputs: object) -> Callable[..., list[Tensor | None]]:
    """A check changes the tensors in place, so `func` can have the caller's own arguments, whatever their types."""
    arguments = inputs if isinstance(inputs, tuple | list) else [inputs]
    return lambda *_: _tensors_or_none(func(*arguments))


def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[object],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
) -> bool:
    """Whether the backward pass of `func(*inputs)` agrees with central differences. The defaults suit float64.

    Every element of each input that requires a gradient is changed in place by `eps`, and then restored. A derivative
    may be off by `atol + rtol * abs(difference)`, and two backward passes may differ by `nondet_tol`. A failure raises
    an `AutogradError` that names the output, the input and the element of each, unless `raise_exception` is false.
    """
    return _gradcheck(_on_inputs(func, inputs), _tensors_or_none(inputs), eps, atol, rtol, raise_exception, nondet_tol)


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[object],
    grad_outputs: Tensor | Sequence[Tensor | None] | None = None,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
) -> bool:
    """`gradcheck` of the backward pass, as a function of `inputs` and of `grad_outputs` (random unless given)."""
    starts = () if grad_outputs is None else grad_outputs
    return _gradgradcheck(
        _on_inputs(func, inputs), _tensors_or_none(inputs), starts, eps, atol, rtol, raise_exception, nondet_tol
    )
