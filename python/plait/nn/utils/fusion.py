"""Folding a batch norm, as it is in evaluation, into the layer before it."""

import copy
from typing import TypeVar

import plait._core.module_tools as native

from ... import _core
from ..._core import Tensor
from ..module import Module
from ..parameter import Parameter

M = TypeVar("M", bound=Module)


def fuse_conv_bn_weights(
    conv_w: Tensor,
    conv_b: Tensor | None,
    bn_rm: Tensor,
    bn_rv: Tensor,
    bn_eps: float,
    bn_w: Tensor | None,
    bn_b: Tensor | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """The weight and the bias of a convolution that does the work of both. As in PyTorch, a new bias is frozen."""
    weight, bias = native.fuse_batch_norm([conv_w, conv_b, bn_rm, bn_rv, bn_w, bn_b], bn_eps, bool(transpose))
    return Parameter(weight, conv_w.requires_grad), Parameter(bias, conv_b is not None and conv_b.requires_grad)


def fuse_linear_bn_weights(
    linear_w: Tensor, linear_b: Tensor | None, bn_rm: Tensor, bn_rv: Tensor, bn_eps: float, bn_w: Tensor, bn_b: Tensor
) -> tuple[Parameter, Parameter]:
    """The weight and the bias of a linear layer that does the work of both."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)


def fuse_conv_bn_eval(conv: M, bn: Module, transpose: bool = False) -> M:
    """A copy of `conv` that gives `bn(conv(x))`. Both must be in evaluation mode."""
    if conv.training or bn.training or bn.running_mean is None:
        raise _core.ValueError("fusing needs both modules in evaluation mode, and a norm with running statistics")
    fused = copy.deepcopy(conv)
    fused.weight, fused.bias = fuse_conv_bn_weights(
        conv.weight, conv.bias, bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias, transpose
    )
    return fused


def fuse_linear_bn_eval(linear: M, bn: Module) -> M:
    """A copy of `linear` that gives `bn(linear(x))`. Both must be in evaluation mode."""
    return fuse_conv_bn_eval(linear, bn)
