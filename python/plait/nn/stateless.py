"""Layers without weights. Each calls the function of its name with its attributes."""

from collections.abc import Sequence
from typing import Any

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


class Flatten(_Configured):
    """Reshapes the dimensions from `start_dim` to `end_dim` into one; unless told, all but the batch."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)


class _MayBeInPlace(_Configured):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace


class ReLU(_MayBeInPlace):
    """`input` where it is positive, else 0."""

    def forward(self, input: Tensor) -> Tensor:
        return F.relu(input, self.inplace)


class SiLU(_MayBeInPlace):
    """`input * sigmoid(input)`."""

    def forward(self, input: Tensor) -> Tensor:
        return F.silu(input, self.inplace)


class LeakyReLU(_MayBeInPlace):
    """`input` where it is positive, else `negative_slope * input`."""

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        return F.leaky_relu(input, self.negative_slope, self.inplace)


class ELU(_MayBeInPlace):
    """`input` where it is positive, else `alpha * (exp(input) - 1)`."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        return F.elu(input, self.alpha, self.inplace)


class Dropout(_MayBeInPlace):
    """In training, multiplies each element by 0 with probability `p`, and else by `1 / (1 - p)`."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__(inplace)
        if not 0 <= p <= 1:
            raise _core.ValueError(f"Dropout: p must be within [0, 1], not {p}")
        self.p = p

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class GELU(_Configured):
    """`input` times the chance that a standard normal number is below it. `approximate` may be 'tanh'."""

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def forward(self, input: Tensor) -> Tensor:
        return F.gelu(input, approximate=self.approximate)


class Softplus(_Configured):
    """`log(1 + exp(beta * input)) / beta`, or `input` where `beta * input` exceeds `threshold`."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        return F.softplus(input, self.beta, self.threshold)


class LogSigmoid(Module):
    """`log(sigmoid(input))`, without its underflow."""

    def forward(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)


class Tanh(Module):
    """The hyperbolic tangent of each element."""

    def forward(self, input: Tensor) -> Tensor:
        return input.tanh()


class Sigmoid(Module):
    """`1 / (1 + exp(-input))`."""

    def forward(self, input: Tensor) -> Tensor:
        return input.sigmoid()


class _AlongDim(_Configured):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim


class Softmax(_AlongDim):
    """`exp(input)`, scaled to add up to 1 along `dim`, which an input of more than two dimensions needs."""

    def forward(self, input: Tensor) -> Tensor:
        return F.softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    """`log(softmax(input))` along `dim`, without its underflow. An input of more than two dimensions needs a `dim`."""

    def forward(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, self.dim)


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


class AvgPool2d(_Configured):
    """`avg_pool2d`: the mean of each window. The stride is the kernel's size unless told."""

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        return F.avg_pool2d(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
            self.divisor_override,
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
