"""The norms."""

import plait._core.layers as native

from .._core import Tensor
from . import functional as F
from . import init
from ._layer import Device, DType, Sizes, _Norm, _spread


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


class _BatchNorm(_Norm):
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
            input, self.weight, self.bias, mean, variance, count, self.training, self.momentum, self.eps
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
