"""What the library's own layers share."""

from collections.abc import Sequence

import plait._core.layers as native

from .. import _core
from .._core import Tensor
from .module import Module
from .parameter import Parameter

Device = _core.device | str | None
DType = _core.dtype | None
Sizes = int | Sequence[int]


def _spread(sizes: Sizes, count: int) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * count


class _Configured(Module):
    """One of the library's own, whose plain attributes are the settings that it was made with."""

    def extra_repr(self) -> str:
        plain = (
            name for name in vars(self) if name[0] != "_" and name != "training" and name not in self._member_roles
        )
        return ", ".join(f"{name}={vars(self)[name]!r}" for name in plain)


class _Weighted(_Configured):
    """A layer with weights. Its starting tensors and its mathematics are those of the C++ class."""

    _parameter_names: tuple[str, ...] = ("weight", "bias")
    _buffer_names: tuple[str, ...] = ()

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        raise NotImplementedError

    def _register_starting_tensors(self, device: Device, dtype: DType, has_bias: bool = False) -> None:
        self._register_tensors(self._starting_tensors(device, dtype, bool(has_bias)))
        # A subclass may have starting values of its own.
        if type(self).reset_parameters is not _Weighted.reset_parameters:
            self.reset_parameters()

    def _register_tensors(self, tensors: dict[str, Tensor]) -> None:
        for name in self._parameter_names:
            self.register_parameter(name, Parameter(tensors[name]) if name in tensors else None)
        for name in self._buffer_names:
            self.register_buffer(name, tensors.get(name))

    def reset_parameters(self) -> None:
        """Draws the starting values again."""
        if own := self._stored_tensors():
            first = next(iter(own.values()))
            native.load_state(own, self._starting_tensors(first.device, first.dtype, True), False)
