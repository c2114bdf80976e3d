"""Layers that take the size of their input from their first call, and then become the ordinary layer."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from ._layer import Device, DType, Sizes
from .convolution import (
    Conv1d,
    Conv2d,
    Conv3d,
    ConvTranspose1d,
    ConvTranspose2d,
    ConvTranspose3d,
    _ConvNd,
    _Convolution,
    _TransposedConvolution,
)
from .linear import Linear
from .normalization import (
    BatchNorm1d,
    BatchNorm2d,
    BatchNorm3d,
    InstanceNorm1d,
    InstanceNorm2d,
    InstanceNorm3d,
    _ChannelNorm,
)
from .parameter import UninitializedBuffer, UninitializedParameter, is_lazy

__all__ = [
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
    "LazyLinear",
]


def _initialize(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"{type(module).__name__}: initialize_parameters has left a tensor without a shape")
    vars(module).pop("_initialize_hook").remove()
    if module.cls_to_become is not None:
        module.__class__ = module.cls_to_become


class LazyModuleMixin:
    """The first base of a module that has an `UninitializedParameter` or an `UninitializedBuffer`.

    The first call passes its arguments to `initialize_parameters`, which must `materialize` those unless loading a
    state has done so. The module then takes the class `cls_to_become`, if there is one.
    """

    cls_to_become: type | None = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._initialize_hook = self.register_forward_pre_hook(_initialize, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Override this to give the tensors their shapes and starting values."""
        raise NotImplementedError(f"{type(self).__name__} has no initialize_parameters")

    def has_uninitialized_params(self: Any) -> bool:
        """Whether one of its own parameters or buffers has no shape yet."""
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))


class _LazyLayer(LazyModuleMixin):
    """One of the library's. It is made with no input features, so that its constructor checks all else."""

    def _register_tensors(self: Any, tensors: dict[str, Tensor]) -> None:
        for name in self._parameter_names:
            x = tensors.get(name)
            self.register_parameter(name, None if x is None else UninitializedParameter(True, x.device, x.dtype))
        for name in self._buffer_names:
            x = tensors.get(name)
            self.register_buffer(name, x if x is None or x.ndim == 0 else UninitializedBuffer(False, x.device, x.dtype))

    def _start_with(self, tensors: dict[str, Tensor]) -> None:
        self._register_tensors(tensors)

    def reset_parameters(self) -> None:
        """Draws the starting values again, once there are any."""
        if not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def _materialize(self: Any, weight_shape: Sequence[int], channels: int) -> None:
        waiting = [(name, x) for name, x in (*self._parameters.items(), *self._buffers.items()) if is_lazy(x)]
        for name, x in waiting:
            if name in (*self._parameter_names, *self._buffer_names):
                x.materialize(weight_shape if name == "weight" else (channels,))
        if waiting:
            self.reset_parameters()


class LazyLinear(_LazyLayer, Linear):
    """`Linear`, whose `in_features` is the last size of its first input."""

    cls_to_become = Linear

    def __init__(self, out_features: int, bias: bool = True, device: Device = None, dtype: DType = None) -> None:
        super().__init__(0, 0, bias, device, dtype)
        self.out_features = out_features

    def initialize_parameters(self, input: Tensor) -> None:
        self.in_features = input.shape[-1] if is_lazy(self.weight) else self.weight.shape[1]
        self._materialize((self.out_features, self.in_features), self.out_features)


class _LazyConvolution(_LazyLayer, _ConvNd):
    def _set_out_channels(self, count: int) -> None:
        if count % self.groups != 0:
            raise _core.ValueError(f"{type(self).__name__}: {count} channels do not divide into {self.groups} groups")
        self.out_channels = count

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        name = type(self).__name__
        if input.ndim - self._places not in (1, 2):
            raise _core.DimensionError(f"{name}: an input of shape {list(input.shape)} has the wrong rank")
        channels = input.shape[-self._places - 1]
        if not is_lazy(self.weight):
            channels = self.weight.shape[0] if self.transposed else self.weight.shape[1] * self.groups
        if channels % self.groups != 0:
            raise _core.ValueError(f"{name}: {channels} channels do not divide into {self.groups} groups")
        self.in_channels = channels
        whole, split = (channels, self.out_channels) if self.transposed else (self.out_channels, channels)
        kernel = self.kernel_size * (self._places // len(self.kernel_size))
        self._materialize((whole, split // self.groups, *kernel), self.out_channels)


class _LazyPlainConvolution(_LazyConvolution, _Convolution):
    def __init__(
        self,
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
        super().__init__(0, 0, kernel_size, stride, padding, dilation, groups, bias, padding_mode, device, dtype)
        self._set_out_channels(out_channels)


class _LazyTransposedConvolution(_LazyConvolution, _TransposedConvolution):
    def __init__(
        self,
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
        settings = (stride, padding, output_padding, groups, bias, dilation, padding_mode)
        super().__init__(0, 0, kernel_size, *settings, device, dtype)
        self._set_out_channels(out_channels)


class _LazyNorm(_LazyLayer, _ChannelNorm):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(0, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def initialize_parameters(self, input: Tensor) -> None:
        self._check_input_dim(input)
        is_batch = isinstance(self, BatchNorm1d) or input.ndim == self._places + 2
        self.num_features = input.shape[1 if is_batch else 0]
        self._materialize((self.num_features,), self.num_features)


class LazyConv1d(_LazyPlainConvolution, Conv1d):
    """`Conv1d`, whose `in_channels` is that of its first input."""

    cls_to_become = Conv1d


class LazyConv2d(_LazyPlainConvolution, Conv2d):
    """`Conv2d`, whose `in_channels` is that of its first input."""

    cls_to_become = Conv2d


class LazyConv3d(_LazyPlainConvolution, Conv3d):
    """`Conv3d`, whose `in_channels` is that of its first input."""

    cls_to_become = Conv3d


class LazyConvTranspose1d(_LazyTransposedConvolution, ConvTranspose1d):
    """`ConvTranspose1d`, whose `in_channels` is that of its first input."""

    cls_to_become = ConvTranspose1d


class LazyConvTranspose2d(_LazyTransposedConvolution, ConvTranspose2d):
    """`ConvTranspose2d`, whose `in_channels` is that of its first input."""

    cls_to_become = ConvTranspose2d


class LazyConvTranspose3d(_LazyTransposedConvolution, ConvTranspose3d):
    """`ConvTranspose3d`, whose `in_channels` is that of its first input."""

    cls_to_become = ConvTranspose3d


class LazyBatchNorm1d(_LazyNorm, BatchNorm1d):
    """`BatchNorm1d`, whose `num_features` is that of its first input."""

    cls_to_become = BatchNorm1d


class LazyBatchNorm2d(_LazyNorm, BatchNorm2d):
    """`BatchNorm2d`, whose `num_features` is that of its first input."""

    cls_to_become = BatchNorm2d


class LazyBatchNorm3d(_LazyNorm, BatchNorm3d):
    """`BatchNorm3d`, whose `num_features` is that of its first input."""

    cls_to_become = BatchNorm3d


class LazyInstanceNorm1d(_LazyNorm, InstanceNorm1d):
    """`InstanceNorm1d`, whose `num_features` is that of its first input."""

    cls_to_become = InstanceNorm1d


class LazyInstanceNorm2d(_LazyNorm, InstanceNorm2d):
    """`InstanceNorm2d`, whose `num_features` is that of its first input."""

    cls_to_become = InstanceNorm2d


class LazyInstanceNorm3d(_LazyNorm, InstanceNorm3d):
    """`InstanceNorm3d`, whose `num_features` is that of its first input."""

    cls_to_become = InstanceNorm3d
