"""What the library's own layers share."""

import math
from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from . import init
from .module import Module
from .parameter import Parameter

Device = _core.device | str | None
DType = _core.dtype | None
Sizes = int | Sequence[int]

_OWN_RESETS: set[object] = set()


def _spread(sizes: Sizes, count: int) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * count


class _Configured(Module):
    """One of the library's own, whose plain attributes are the settings that it was made with."""

    def extra_repr(self) -> str:
        plain = (name for name in vars(self) if name[0] != "_" and name != "training" and not self._kind_of(name))
        # A plain tensor is a weight that a hook computes.
        return ", ".join(f"{name}={x!r}" for name in plain if not isinstance(x := vars(self)[name], Tensor))


class _Weighted(_Configured):
    """A layer with weights. Its starting tensors and its mathematics are those of the C++ class."""

    _parameter_names: tuple[str, ...] = ("weight", "bias")
    _buffer_names: tuple[str, ...] = ()
    # The method that PyTorch's constructor calls for the starting values, and then those that it calls in turn.
    _reset_methods: tuple[str, ...] = ("reset_parameters",)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if cls.__module__.startswith(f"{__package__}."):
            _OWN_RESETS.update(getattr(cls, name) for name in cls._reset_methods)

    def _start_with(self, tensors: dict[str, Tensor]) -> None:
        self._register_tensors(tensors)
        # A subclass or a patch may have starting values of its own.
        if any(getattr(getattr(self, name), "__func__", None) not in _OWN_RESETS for name in self._reset_methods):
            getattr(self, self._reset_methods[0])()

    def _register_tensors(self, tensors: dict[str, Tensor]) -> None:
        for name in self._parameter_names:
            self.register_parameter(name, Parameter(tensors[name]) if name in tensors else None)
        for name in self._buffer_names:
            self.register_buffer(name, tensors.get(name))


class _Projection(_Weighted):
    def _fan_in(self) -> int:
        return math.prod(self.weight.shape[1:])

    def reset_parameters(self) -> None:
        """Draws the starting values again."""
        fan_in = self._fan_in()
        bound = 1 / math.sqrt(fan_in) if fan_in else 0
        for x in (self.weight, self.bias):
            if x is not None:
                init.uniform_(x, -bound, bound)


class _Norm(_Weighted):
    def reset_parameters(self) -> None:
        """Sets the scale to 1 and the shift to 0."""
        for name, value in zip(self._parameter_names, (1, 0), strict=False):
            if (x := getattr(self, name)) is not None:
                init.constant_(x, value)
