"""What distributions, transforms and constraints are written with."""

import functools
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar, overload

from .._core import Tensor
from .._core import distributions as _native
from .._grad_mode import enable_grad

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]

_Result = TypeVar("_Result")
_sum_rightmost = _native.sum_rightmost


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Views of one shape. A number takes the device of the first tensor, and the dtype of the first floating one."""
    return _native.broadcast_all(values)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keeps probabilities their dtype's epsilon away from 0 and from 1."""
    return _native.clamp_probs(probs)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The logarithms of clamped probabilities, or if `is_binary` of their odds."""
    return _native.probs_to_logits(probs, is_binary)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """`softmax` along the last dimension, or if `is_binary` `sigmoid`."""
    return _native.logits_to_probs(logits, is_binary)


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements of square matrices on and below the diagonal `diag`, row by row."""
    return _native.tril_matrix_to_vec(mat, diag)


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros elsewhere."""
    return _native.vec_to_tril_matrix(vec, diag)


class lazy_property(Generic[_Result]):
    """An attribute that is computed when it is first read, with its gradient history even inside `no_grad`."""

    def __init__(self, wrapped: Callable[[Any], _Result]) -> None:
        self.wrapped = wrapped
        functools.update_wrapper(self, wrapped)  # type: ignore[arg-type]

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> _Result: ...
    def __get__(self, instance: object, owner: type | None = None) -> Self | _Result:
        if instance is None:
            return self
        with enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


def _is_lazy(instance: object, name: str) -> bool:
    return isinstance(getattr(type(instance), name, None), lazy_property)
