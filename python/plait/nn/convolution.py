"""Convolutions and their transposes."""

import plait._core.layers as native

from .._core import Tensor
from . import functional as F
from ._layer import Device, DType, Sizes, _spread, _Weighted


class _Convolution(_Weighted):
    _places: int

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
        self._register_starting_tensors(device, dtype, bias)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.convolution(
            self._places, self.in_channels, self.out_channels, self.kernel_size, self.groups, has_bias, device, dtype
        )

    def forward(self, input: Tensor) -> Tensor:
        convolve = F.conv1d if self._places == 1 else F.conv2d
        return convolve(
            input,
            self.weight,
            self.bias,
            self.stride,
            self.padding,
            self.dilation,
            self.groups,
            padding_mode=self.padding_mode,
        )


class Conv1d(_Convolution):
    """`conv1d` of `[batch, channels, length]`, with a `weight` of `[out, in / groups, kernel_size]`."""

    _places = 1


class Conv2d(_Convolution):
    """`conv2d` of `[batch, channels, height, width]`, with a `weight` of `[out, in / groups, *kernel_size]`."""

    _places = 2


class ConvTranspose2d(_Weighted):
    """`conv_transpose2d` of images, with a `weight` of `[in, out / groups, *kernel_size]`."""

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
        *,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels = in_channels, out_channels
        self.kernel_size, self.stride, self.padding = _spread(kernel_size, 2), _spread(stride, 2), _spread(padding, 2)
        self.output_padding, self.groups, self.dilation = _spread(output_padding, 2), groups, _spread(dilation, 2)
        self._register_starting_tensors(device, dtype, bias)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.transposed_convolution(
            self.in_channels, self.out_channels, self.kernel_size, self.groups, has_bias, device, dtype
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.conv_transpose2d(
            input, self.weight, self.bias, self.stride, self.padding, self.output_padding, self.groups, self.dilation
        )
