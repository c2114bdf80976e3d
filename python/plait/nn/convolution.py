"""Convolutions and their transposes."""

from collections.abc import Sequence
from typing import Any

import plait._core.layers as native

from .. import _core
from .._core import Tensor
from . import functional as F
from ._layer import Device, DType, Sizes, _Projection, _spread


class _ConvNd(_Projection):
    _places: int
    transposed: bool

    def extra_repr(self) -> str:
        return super().extra_repr() + (", bias=False" if self.bias is None else "")


class _Convolution(_ConvNd):
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride = _spread(kernel_size, self._places), _spread(stride, self._places)
        self.padding = padding if isinstance(padding, str) else _spread(padding, self._places)
        self.dilation, self.groups, self.padding_mode = _spread(dilation, self._places), groups, padding_mode
        if padding_mode not in ("zeros", "reflect", "replicate", "circular"):
            raise _core.ValueError(
                f"{type(self).__name__}: padding_mode is {padding_mode!r}, not zeros, reflect, replicate or circular"
            )
        if isinstance(padding, str) and padding != "valid" and (padding != "same" or set(self.stride) != {1}):
            raise _core.ValueError(f"{type(self).__name__}: padding must be sizes, 'valid', or at a stride of 1 'same'")
        self._reversed_padding_repeated_twice = self._widths_of_padding()
        tensors = native.convolution(
            self._places, in_channels, out_channels, self.kernel_size, groups, bool(bias), device, dtype
        )
        self._start_with(tensors)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_reversed_padding_repeated_twice" not in state:  # as version 0.1 pickled it
            self._reversed_padding_repeated_twice = self._widths_of_padding()

    def _widths_of_padding(self) -> list[int]:
        def each(sizes: Sequence[int]) -> Sequence[int]:
            if len(sizes) not in (1, self._places):
                raise _core.ValueError(f"{type(self).__name__}: expected one size or {self._places}, not {sizes}")
            return list(sizes) * (self._places // len(sizes))

        if self.padding == "same":
            totals = [gap * (size - 1) for gap, size in zip(each(self.dilation), each(self.kernel_size), strict=True)]
        else:
            totals = [2 * width for width in each([0] if isinstance(self.padding, str) else self.padding)]
        return [width for total in reversed(totals) for width in (total // 2, total - total // 2)]

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        convolve = (F.conv1d, F.conv2d, F.conv3d)[self._places - 1]
        if self.padding_mode == "zeros":
            return convolve(input, weight, bias, self.stride, self.padding, self.dilation, self.groups)
        padded = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
        return convolve(padded, weight, bias, self.stride, 0, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Convolution):
    """`conv1d` of `[batch, channels, length]`, with a `weight` of `[out, in / groups, kernel_size]`."""

    _places = 1


class Conv2d(_Convolution):
    """`conv2d` of `[batch, channels, height, width]`, with a `weight` of `[out, in / groups, *kernel_size]`."""

    _places = 2


class Conv3d(_Convolution):
    """`conv3d` of `[batch, channels, depth, height, width]`, with a `weight` of `[out, in / groups, *kernel_size]`."""

    _places = 3


class _TransposedConvolution(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if padding_mode != "zeros":
            raise _core.ValueError(f"{type(self).__name__}: padding_mode must be 'zeros', not {padding_mode!r}")
        places = self._places
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride = _spread(kernel_size, places), _spread(stride, places)
        self.padding, self.output_padding = _spread(padding, places), _spread(output_padding, places)
        self.groups, self.dilation = groups, _spread(dilation, places)
        tensors = native.transposed_convolution(
            places, in_channels, out_channels, self.kernel_size, groups, bool(bias), device, dtype
        )
        self._start_with(tensors)

    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sizes:
        if output_size is None:
            return self.output_padding
        kernel = list(kernel_size) * (num_spatial_dims // len(kernel_size))
        return native.output_padding_for(input, output_size, kernel, stride, padding, dilation or 1)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self._output_padding(
            input, output_size, self.stride, self.padding, self.kernel_size, self._places, self.dilation
        )
        convolve = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[self._places - 1]
        return convolve(input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)


class ConvTranspose1d(_TransposedConvolution):
    """`conv_transpose1d`, with a `weight` of `[in, out / groups, *kernel_size]`."""

    _places = 1


class ConvTranspose2d(_TransposedConvolution):
    """`conv_transpose2d`, with a `weight` of `[in, out / groups, *kernel_size]`."""

    _places = 2


class ConvTranspose3d(_TransposedConvolution):
    """`conv_transpose3d`, with a `weight` of `[in, out / groups, *kernel_size]`."""

    _places = 3
