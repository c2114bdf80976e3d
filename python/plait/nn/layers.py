"""Layers with weights. Their starting tensors and their mathematics are those of the C++ classes."""

from collections.abc import Sequence
from typing import Self

import plait._core.layers as native

from .. import _core
from .._core import Tensor
from . import functional as F
from .module import _Configured
from .parameter import Parameter

Device = _core.device | str | None
DType = _core.dtype | None
Sizes = int | Sequence[int]


def _spread(sizes: Sizes, count: int) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * count


class _Weighted(_Configured):
    _parameter_names: tuple[str, ...] = ("weight", "bias")
    _buffer_names: tuple[str, ...] = ()

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        raise NotImplementedError

    def _register_starting_tensors(self, device: Device, dtype: DType, has_bias: bool = False) -> dict[str, Tensor]:
        tensors = self._starting_tensors(device, dtype, bool(has_bias))
        for name in self._parameter_names:
            self.register_parameter(name, Parameter(tensors[name]) if name in tensors else None)
        for name in self._buffer_names:
            self.register_buffer(name, tensors.get(name))
        # A subclass may have starting values of its own.
        if type(self).reset_parameters is not _Weighted.reset_parameters:
            self.reset_parameters()
        return tensors

    def reset_parameters(self) -> None:
        """Draws the starting values again."""
        if own := self._stored_tensors():
            first = next(iter(own.values()))
            native.load_state(own, self._starting_tensors(first.device, first.dtype, True), False)


class Linear(_Weighted):
    """`input @ weight.T + bias`."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self._register_starting_tensors(device, dtype, bias)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.linear(self.in_features, self.out_features, has_bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Embedding(_Weighted):
    """A table with a row for each index."""

    _parameter_names = ("weight",)

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        *,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if padding_idx is not None and -num_embeddings <= padding_idx < 0:
            padding_idx += num_embeddings
        self.num_embeddings, self.embedding_dim, self.padding_idx = num_embeddings, embedding_dim, padding_idx
        self.max_norm, self.norm_type, self.scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        self._register_starting_tensors(device, dtype)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.embedding(self.num_embeddings, self.embedding_dim, self.padding_idx, device, dtype)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
    ) -> Self:
        """One on the storage of the matrix `embeddings`."""
        if embeddings.ndim != 2:
            raise _core.DimensionError(f"from_pretrained: expected a matrix, not shape {embeddings.shape}")
        layer = cls(len(embeddings), 0, padding_idx, max_norm, norm_type, scale_grad_by_freq)
        layer.weight, layer.embedding_dim = Parameter(embeddings, not freeze), embeddings.shape[1]
        return layer

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)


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
    """`conv1d`, of `[batch, channels, length]`."""

    _places = 1


class Conv2d(_Convolution):
    """`conv2d`, of `[batch, channels, height, width]`."""

    _places = 2


class ConvTranspose2d(_Weighted):
    """`conv_transpose2d`."""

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


class LayerNorm(_Weighted):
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
        self._register_starting_tensors(device, dtype, bias)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.layer_norm(self.normalized_shape, self.elementwise_affine, has_bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Weighted):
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
        self._register_starting_tensors(device, dtype)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.rms_norm(self.normalized_shape, self.elementwise_affine, device, dtype)

    def forward(self, x: Tensor) -> Tensor:
        return F.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Weighted):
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
        self._register_starting_tensors(device, dtype, bias)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.group_norm(self.num_groups, self.num_channels, self.affine, has_bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _BatchNorm(_Weighted):
    _buffer_names = ("running_mean", "running_var", "num_batches_tracked")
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
        self._register_starting_tensors(device, dtype, bias)

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.batch_norm(self.num_features, self.affine, self.track_running_stats, has_bias, device, dtype)

    def reset_running_stats(self) -> None:
        fresh = self._starting_tensors("cpu", None, False)
        statistics = {name: fresh[name] for name in self._buffer_names if name in fresh}
        native.load_state(self._stored_tensors(), statistics, False)

    def forward(self, input: Tensor) -> Tensor:
        # Turning `track_running_stats` off later freezes the statistics, which evaluation goes on using.
        frozen = self.training and not self.track_running_stats
        mean, variance, count = (
            (None,) * 3 if frozen else (self.running_mean, self.running_var, self.num_batches_tracked)
        )
        return native.tracked_batch_norm(
            input, self._places, self.weight, self.bias, mean, variance, count, self.training, self.momentum, self.eps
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


class MultiheadAttention(_Weighted):
    """Attention with projections in and out. A query that may see no key gives every key a weight of zero."""

    _parameter_names = (
        "in_proj_weight",
        "q_proj_weight",
        "k_proj_weight",
        "v_proj_weight",
        "in_proj_bias",
        "bias_k",
        "bias_v",
    )

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.embed_dim, self.num_heads, self.dropout = embed_dim, num_heads, dropout
        self.kdim, self.vdim = embed_dim if kdim is None else kdim, embed_dim if vdim is None else vdim
        self.add_bias_kv, self.add_zero_attn, self.batch_first = add_bias_kv, add_zero_attn, batch_first
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        tensors = self._register_starting_tensors(device, dtype, bias)
        self.out_proj.load_state_dict({name: tensors[f"out_proj.{name}"] for name in self.out_proj.state_dict()})
        self.head_dim = embed_dim // num_heads

    def _starting_tensors(self, device: Device, dtype: DType, has_bias: bool) -> dict[str, Tensor]:
        return native.attention(
            self.embed_dim, self.num_heads, has_bias, self.add_bias_kv, self.kdim, self.vdim, device, dtype
        )

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The output and, if needed, the weights. A bool mask is true where a key is hidden."""
        tensors = [*(getattr(self, name) for name in self._parameter_names), self.out_proj.weight, self.out_proj.bias]
        settings = (self.num_heads, self.dropout if self.training else 0.0, self.add_zero_attn, self.batch_first)
        return native.attend(
            tensors,
            *settings,
            query,
            key,
            value,
            key_padding_mask,
            need_weights,
            attn_mask,
            average_attn_weights,
            is_causal,
        )
