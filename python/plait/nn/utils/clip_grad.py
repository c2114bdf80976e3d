"""Clipping gradients in place. A parameter without a gradient is skipped, and `foreach` changes nothing."""

from collections.abc import Iterable

import plait._core.module_tools as native

from ..._core import Tensor
from ..._core.optim import clip_grad_norm, clip_grad_value


def _listed(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [parameters] if isinstance(parameters, Tensor) else list(parameters)


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scales the gradients down so that their norm, as one vector, is at most `max_norm`. Returns the norm they had."""
    return clip_grad_norm(_listed(parameters), max_norm, float(norm_type), bool(error_if_nonfinite))


def get_total_norm(
    tensors: Tensor | Iterable[Tensor],
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of the tensors as one vector, in at least float32."""
    return native.get_total_norm(_listed(tensors), float(norm_type), bool(error_if_nonfinite))


def clip_grads_with_norm_(
    parameters: Tensor | Iterable[Tensor], max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """`clip_grad_norm_` of gradients whose norm is known."""
    native.clip_grads_with_norm(_listed(parameters), max_norm, total_norm)


def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None) -> None:
    """Clamps each element of the gradients to within `clip_value` of 0."""
    clip_grad_value(_listed(parameters), clip_value)
