"""Giving parameters other memory."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import plait._core.module_tools as native

from ... import _core
from ..._core import Tensor
from ..convolution import _ConvNd
from ..module import Module

M = TypeVar("M", bound=Module)


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """The elements of all the parameters, one after the other."""
    return native.parameters_to_vector(list(parameters))


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Puts each parameter on its part of the storage of `vec`."""
    native.vector_to_parameters(vec, list(parameters))


def skip_init(module_cls: Callable[..., M], *args: Any, **kwargs: Any) -> M:
    """A module whose tensors have memory and no starting values. Its constructor must take `device`."""
    device = kwargs.pop("device", "cpu")
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)


def _lay_out_weights(module: M, places: int, memory_format: _core.memory_format) -> M:
    for each in module.modules():
        if isinstance(each, _ConvNd) and each._places == places:
            each.weight.data = each.weight.data.clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(module: M, memory_format: _core.memory_format) -> M:
    """Lays out the weights of the two-dimensional convolutions in `module`, and no other tensor."""
    return _lay_out_weights(module, 2, memory_format)


def convert_conv3d_weight_memory_format(module: M, memory_format: _core.memory_format) -> M:
    """Lays out the weights of the three-dimensional convolutions in `module`, and no other tensor."""
    return _lay_out_weights(module, 3, memory_format)
