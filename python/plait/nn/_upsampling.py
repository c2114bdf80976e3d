"""PyTorch's older names for `interpolate`."""

from collections.abc import Sequence

from .._core import Tensor
from .._core.functional import interpolate

_Size = int | Sequence[int] | None
_Factor = float | Sequence[float] | None


def upsample(
    input: Tensor,
    size: _Size = None,
    scale_factor: _Factor = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Another name for `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: _Size = None, scale_factor: _Factor = None) -> Tensor:
    """`interpolate` by the nearest place."""
    return interpolate(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: _Size = None, scale_factor: _Factor = None) -> Tensor:
    """Bilinear `interpolate`, with the corners aligned."""
    return interpolate(input, size, scale_factor, "bilinear", True)
