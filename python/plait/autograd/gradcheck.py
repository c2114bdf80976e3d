"""Checks of gradients against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

from .._core import Tensor
from .._core.differentiation import _gradcheck, _GradcheckOptions, _gradgradcheck
from .._pairs import as_argument


def _tensors_or_none(values: object) -> list[Tensor | None]:
    listed = values if isinstance(values, tuple | list) else [values]
    return [value if isinstance(value, Tensor) else None for value in map(as_argument, listed)]


def _on_inputs(func: Callable[..., Any], inputs: object) -> Callable[..., list[Tensor | None]]:
    """`func` has the caller's own arguments, whatever their types, but for a tensor that is given a tangent."""
    arguments = inputs if isinstance(inputs, tuple | list) else [inputs]

    def call(*tensors: Tensor | None) -> list[Tensor | None]:
        pairs = zip(arguments, tensors, strict=True)
        return _tensors_or_none(func(*(own if x is None or x is as_argument(own) else x for own, x in pairs)))

    return call


def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[object],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
) -> bool:
    """Whether the backward pass of `func(*inputs)` agrees with central differences. The defaults suit float64.

    Every element of each input that requires a gradient is changed in place by `eps`, and then restored. A derivative
    may be off by `atol + rtol * abs(difference)`, and two backward passes may differ by `nondet_tol`. A failure raises
    an `AutogradError` that names the output, the input and the element of each, unless `raise_exception` is false.
    The `check_` options choose what is compared: reverse mode, forward mode, and either under `vmap`.
    """
    checks = check_batched_grad, check_batched_forward_grad, check_forward_ad, check_backward_ad
    options = _GradcheckOptions(eps, atol, rtol, raise_exception, nondet_tol, *checks)
    return _gradcheck(_on_inputs(func, inputs), _tensors_or_none(inputs), options)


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
    check_batched_grad: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
) -> bool:
    """`gradcheck` of the backward pass, as a function of `inputs` and of `grad_outputs` (random unless given)."""
    starts = () if grad_outputs is None else grad_outputs
    checks = check_batched_grad, False, check_fwd_over_rev, check_rev_over_rev
    options = _GradcheckOptions(eps, atol, rtol, raise_exception, nondet_tol, *checks)
    return _gradgradcheck(_on_inputs(func, inputs), _tensors_or_none(inputs), starts, options)
