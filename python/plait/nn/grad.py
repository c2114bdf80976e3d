"""The gradients of a convolution, given that of its result."""

from collections.abc import Sequence

import plait._core.layers as native

from .._core import Tensor
from ._layer import Sizes

__all__ = ["conv1d_input", "conv1d_weight", "conv2d_input", "conv2d_weight", "conv3d_input", "conv3d_weight"]


def conv2d_input(
    input_size: Sequence[int],
    weight: Tensor,
    grad_output: Tensor,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of a convolution for its input. The weight's shape tells the number of dimensions."""
    return native.conv_input_gradient(input_size, weight, grad_output, stride, padding, dilation, groups)


def conv2d_weight(
    input: Tensor,
    weight_size: Sequence[int],
    grad_output: Tensor,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of a convolution for its weight, whose shape tells the number of dimensions."""
    return native.conv_weight_gradient(input, weight_size, grad_output, stride, padding, dilation, groups)


conv1d_input = conv3d_input = conv2d_input
conv1d_weight = conv3d_weight = conv2d_weight
