"""Values that can also be called, so that both `t.numel` and `t.numel()` work."""

from typing import SupportsIndex, overload

import plait


class Count(int):
    __slots__ = ()

    def __call__(self) -> int:
        return int(self)

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)


class Strides(tuple[int, ...]):
    __slots__ = ()

    def __call__(self) -> tuple[int, ...]:
        return tuple(self)

    def __reduce__(self) -> tuple[type[tuple[int, ...]], tuple[tuple[int, ...]]]:
        return tuple, (tuple(self),)


class Extent(int):
    """The element count, as in NumPy; called, the shape or one size, as in PyTorch."""

    _shape: "plait.Size"

    @overload
    def __call__(self) -> "plait.Size": ...
    @overload
    def __call__(self, dim: SupportsIndex) -> int: ...
    @overload
    def __call__(self, *, axis: SupportsIndex) -> int: ...
    def __call__(self, dim: SupportsIndex | None = None, *, axis: SupportsIndex | None = None) -> "plait.Size | int":
        if axis is not None:
            if dim is not None:
                raise TypeError("size() got multiple values for argument 'dim'")
            dim = axis
        if dim is None:
            return self._shape
        try:
            return self._shape[dim]
        except IndexError:
            raise plait.DimensionError(f"size: dimension {dim} is out of range for shape {self._shape}") from None

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)
