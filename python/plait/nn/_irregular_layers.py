"""The layers without weights that do more than pass their arguments to a function. `stateless` offers them."""

from collections.abc import Callable, Sequence
from typing import Any

import plait._core.layers as native

from .. import _core
from .._core import Tensor
from . import functional as F
from ._layer import Sizes, _Configured, _spread
from .module import Module


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Softmax2d(Module):
    """`softmax` over the channels of `[channels, height, width]`, or of a batch of those."""

    def forward(self, input: Tensor) -> Tensor:
        return native.softmax_of_channels(input)


class TripletMarginWithDistanceLoss(_Configured):
    """`triplet_margin_loss` with any distance, which may be a module; `pairwise_distance` unless told."""

    def __init__(
        self,
        *,
        distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        from .losses import PairwiseDistance  # which imports this file

        super().__init__()
        self.reduction, self.margin, self.swap = reduction, margin, swap
        self.distance_function = PairwiseDistance() if distance_function is None else distance_function

    def forward(self, anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
        return F.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )


class Dropout(_Configured):
    """In training, multiplies each element by 0 with probability `p`, and else by `1 / (1 - p)`."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise _core.ValueError(f"Dropout: p must be within [0, 1], not {p}")
        self.inplace, self.p = inplace, p

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class MaxPool2d(_Configured):
    """`max_pool2d`: the largest of each window. The stride is the kernel's size unless told."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.dilation, self.return_indices, self.ceil_mode = padding, dilation, return_indices, ceil_mode

    def forward(self, input: Tensor) -> Any:
        return F.max_pool2d(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode, self.return_indices
        )


class AdaptiveAvgPool2d(_Configured):
    """Means over windows that are chosen to give `output_size`, in which None keeps a size."""

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)


class Upsample(_Configured):
    """`interpolate`: resamples the dimensions after the batch and the channels, to `size` or by `scale_factor`."""

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(
            input, self.size, self.scale_factor, self.mode, self.align_corners, self.recompute_scale_factor
        )


class _Pad(_Configured):
    """`padding` is one width, or a pair for each of the last dimensions as in `pad`."""

    _places: int
    _mode = "constant"
    value: float | None = None

    def __init__(self, padding: Sizes) -> None:
        super().__init__()
        self.padding = _spread(padding, 2 * self._places)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPad):
    """Pads the last dimension with `value`. `padding` is one width, or (left, right)."""

    _places = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two dimensions with `value`. `padding` is one width, or (left, right, top, bottom)."""

    _places = 2


class ZeroPad1d(ConstantPad1d):
    """Pads the last dimension with zeros. `padding` is one width, or (left, right)."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ZeroPad2d(ConstantPad2d):
    """Pads the last two dimensions with zeros. `padding` is one width, or (left, right, top, bottom)."""

    def __init__(self, padding: Sizes) -> None:
        super().__init__(padding, 0.0)


class ReflectionPad1d(_Pad):
    """Pads the last dimension by mirroring it. `padding` is one width, or (left, right)."""

    _places, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads the last two dimensions by mirroring them. `padding` is one width, or (left, right, top, bottom)."""

    _places, _mode = 2, "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last dimension by repeating the edge. `padding` is one width, or (left, right)."""

    _places, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads the last two dimensions by repeating the edge. `padding` is one width, or (left, right, top, bottom)."""

    _places, _mode = 2, "replicate"


class CircularPad1d(_Pad):
    """Pads the last dimension by wrapping round. `padding` is one width, or (left, right)."""

    _places, _mode = 1, "circular"


class CircularPad2d(_Pad):
    """Pads the last two dimensions by wrapping round. `padding` is one width, or (left, right, top, bottom)."""

    _places, _mode = 2, "circular"
