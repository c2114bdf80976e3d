"""The norms."""

import warnings

import plait._core.layers as native

from .. import _core
from .._core import Tensor
from . import functional as F
from . import init
from ._layer import Device, DType, Sizes, _Norm, _spread
from .module import Module


class LayerNorm(_Norm):
    """Gives mean 0 and variance 1 over the last dimensions."""

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = _spread(normalized_shape, 1), eps, elementwise_affine
        self._start_with(native.layer_norm(self.normalized_shape, elementwise_affine, bool(bias), device, dtype))

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    """Divides by the root mean square over the last dimensions."""

    _parameter_names = ("weight",)

    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.normalized_shape, self.eps, self.elementwise_affine = _spread(normalized_shape, 1), eps, elementwise_affine
        self._start_with(native.rms_norm(self.normalized_shape, elementwise_affine, device, dtype))

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Norm):
    """Gives mean 0 and variance 1 to each group of channels in each sample."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_groups, self.num_channels, self.eps, self.affine = num_groups, num_channels, eps, affine
        self._start_with(native.group_norm(num_groups, num_channels, affine, bool(bias), device, dtype))

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _ChannelNorm(_Norm):
    _buffer_names = ("running_mean", "running_var", "num_batches_tracked")
    _reset_methods = ("reset_parameters", "reset_running_stats")
    _version = 2
    _places: int

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self._start_with(native.batch_norm(num_features, affine, track_running_stats, bool(bias), device, dtype))

    def reset_running_stats(self) -> None:
        """Sets the running mean to 0, the variance to 1 and the count of batches to 0."""
        if self.track_running_stats:
            for name, value in zip(self._buffer_names, (0, 1, 0), strict=True):
                init.constant_(getattr(self, name), value)

    def reset_parameters(self) -> None:
        """Resets the running statistics, and sets the scale to 1 and the shift to 0."""
        self.reset_running_stats()
        if self.affine:
            super().reset_parameters()


class _BatchNorm(_ChannelNorm):
    _joins_ranks = False

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim != self._places + 2:
            native.check_batch_norm_input(input, self._places)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        # Turning `track_running_stats` off later freezes the statistics, which evaluation goes on using.
        if self.training and not self.track_running_stats:
            mean = variance = count = None
        else:
            mean, variance, count = self.running_mean, self.running_var, self.num_batches_tracked
        return native.tracked_batch_norm(
            input,
            self.weight,
            self.bias,
            mean,
            variance,
            count,
            self.training,
            self.momentum,
            self.eps,
            self._joins_ranks,
        )


class BatchNorm1d(_BatchNorm):
    """Normalises each feature of `[batch, features]` or `[batch, features, length]`."""

    _places = 1


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of `[batch, channels, height, width]`."""

    _places = 2


class BatchNorm3d(_BatchNorm):
    """Normalises each channel of `[batch, channels, depth, height, width]`."""

    _places = 3


class SyncBatchNorm(_BatchNorm):
    """A batch norm of `[batch, channels, ...]` whose batch, in training, is those of all the ranks together.

    Its forward and backward passes are then collective calls.
    """

    _joins_ranks = True

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: None = None,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        if process_group is not None:
            raise _core.ValueError("SyncBatchNorm: there is only the group of all ranks; leave process_group None")
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise _core.DimensionError(f"SyncBatchNorm: the input must be [batch, channels, ...], not {input.shape}")

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: None = None) -> Module:
        """`module` with each batch norm replaced by one of these, which has the same tensors."""
        result = module
        if isinstance(module, _BatchNorm):
            settings = module.eps, module.momentum, module.affine, module.track_running_stats
            result = SyncBatchNorm(module.num_features, *settings, process_group).train(module.training)
            for name in (*cls._parameter_names, *cls._buffer_names):
                setattr(result, name, getattr(module, name))
        for name, child in list(module.named_children()):
            result.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return result


class _InstanceNorm(_ChannelNorm):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim - self._places not in (1, 2):
            raise _core.DimensionError(
                f"{type(self).__name__}: the input must have {self._places + 1} or {self._places + 2} dimensions, "
                f"not shape {input.shape}"
            )

    def _apply_instance_norm(self, input: Tensor) -> Tensor:
        measures = self.training or not self.track_running_stats
        return F.instance_norm(
            input, self.running_mean, self.running_var, self.weight, self.bias, measures, self.momentum or 0.0, self.eps
        )

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        if (channels := input.shape[-self._places - 1]) != self.num_features:
            mismatch = f"{type(self).__name__}: the input has {channels} channels, not num_features={self.num_features}"
            if self.affine:
                raise _core.ValueError(mismatch)
            warnings.warn(mismatch, stacklevel=2)
        if input.ndim == self._places + 1:
            return self._apply_instance_norm(input.unsqueeze(0)).squeeze(0)
        return self._apply_instance_norm(input)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each sample of `[batch, channels, length]`."""

    _places = 1


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each sample of `[batch, channels, height, width]`."""

    _places = 2


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each sample of `[batch, channels, depth, height, width]`."""

    _places = 3
