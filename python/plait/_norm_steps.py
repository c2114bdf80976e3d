"""PyTorch's forms of the norms and of dropout that also return what they found on the way."""

import math
from collections.abc import Sequence

import plait._core.layers as native

from . import _core
from ._core import Tensor
from .nn import functional as F

__all__ = ["native_batch_norm", "native_dropout", "native_group_norm", "native_layer_norm", "norm_except_dim"]


def _reported(mean: Tensor, variance: Tensor, eps: float, *tensors: Tensor | None) -> tuple[Tensor, Tensor]:
    """The mean and the reciprocal of the deviation, in the dtype of the first of `tensors` that is given. The last of
    them is the input."""
    given = [x for x in tensors if x is not None]
    dtype = given[0].dtype
    if given[-1].numel() == 0:
        variance = variance + math.nan
    return mean.to(dtype), (variance + eps).rsqrt().to(dtype)


def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm`, with each set's mean and the reciprocal of its deviation, which have no history."""
    output, mean, variance = native.layer_norm_and_moments(input, normalized_shape, weight, bias, eps)
    return output, *_reported(mean, variance, eps, weight, bias, input)


def native_group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, N: int, C: int, HxW: int, group: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`group_norm` of `N` samples of `C` channels, with each group's mean and the reciprocal of its deviation."""
    output, mean, variance = native.group_norm_and_moments(input.reshape(N, C, HxW), group, weight, bias, eps)
    return output.reshape(input.shape), *_reported(
        mean.view(N, group), variance.view(N, group), eps, weight, bias, input
    )


def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm`, with each channel's mean and the reciprocal of its deviation. Out of training those are empty."""
    if training:
        output, mean, variance = native.batch_norm_and_moments(
            input, running_mean, running_var, weight, bias, momentum, eps
        )
    else:
        output = F.batch_norm(input, running_mean, running_var, weight, bias, False, momentum, eps)
        mean, variance = input.new_empty(0), input.new_empty(0)
    return output, *_reported(mean.flatten(), variance.flatten(), eps, weight, bias, running_mean, input)


def native_dropout(input: Tensor, p: float, train: bool | None) -> tuple[Tensor, Tensor]:
    """`dropout`, with the mask of what it kept. It trains unless told not to."""
    factors = F.dropout(_core.ones_like(input), p, train is not False)
    return input * factors, factors != 0


def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """The `pow`-norm of each place along `dim`, with the other dimensions kept. For -1, that of the whole."""
    if dim == -1:
        return v.norm(pow)
    shape = [1] * v.ndim
    shape[dim] = v.size(dim)
    return v.movedim(dim, 0).unsqueeze(-1).flatten(1).norm(pow, 1).view(shape)
