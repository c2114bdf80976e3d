"""Linear maps and tables of embeddings."""

from typing import Self

import plait._core.layers as native

from .. import _core
from .._core import Tensor
from . import functional as F
from ._layer import Device, DType, _Weighted
from .parameter import Parameter


class Linear(_Weighted):
    """`input @ weight.T + bias`, from `[..., in_features]` to `[..., out_features]`.

    `weight` is `[out_features, in_features]` and `bias` is `[out_features]`, or None. Both start uniform within `1 /
    sqrt(in_features)` of 0.
    """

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
    """A table with a row of `embedding_dim` numbers for each index; see `functional.embedding`.

    `weight` starts standard normal, but for row `padding_idx`, which starts at zero and gets no gradient.
    """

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
