"""Linear maps and tables of embeddings."""

from typing import Self

import plait._core.layers as native

from .. import _core
from .._core import Tensor
from . import functional as F
from . import init
from ._layer import Device, DType, _Projection, _Weighted
from .parameter import Parameter


class Linear(_Projection):
    """`input @ weight.T + bias`, from `[..., in_features]` to `[..., out_features]`.

    `weight` is `[out_features, in_features]` and `bias` is `[out_features]`, or None. Both start uniform within `1 /
    sqrt(in_features)` of 0.
    """

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self._start_with(native.linear(in_features, out_features, bool(bias), device, dtype))

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.weight, self.bias)

    def _quantizable_names(self) -> tuple[str, ...]:
        return ("weight",)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class Bilinear(_Projection):
    """`functional.bilinear`, from `[..., in1_features]` and `[..., in2_features]` to `[..., out_features]`.

    `weight` is `[out_features, in1_features, in2_features]` and `bias` is `[out_features]`, or None. Both start uniform
    within `1 / sqrt(in1_features)` of 0.
    """

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in1_features, self.in2_features, self.out_features = in1_features, in2_features, out_features
        self._start_with(native.bilinear(in1_features, in2_features, out_features, bool(bias), device, dtype))

    def _fan_in(self) -> int:
        return int(self.weight.shape[1])

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return F.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class _Table(_Weighted):
    _parameter_names = ("weight",)
    _reset_methods = ("reset_parameters", "_fill_padding_idx_with_zero")

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        name = self._get_name()
        if sparse:
            raise _core.ValueError(f"{name}: there are no sparse gradients; leave `sparse` out")
        if padding_idx is not None and -num_embeddings <= padding_idx < 0:
            padding_idx += num_embeddings
        self.num_embeddings, self.embedding_dim, self.padding_idx = num_embeddings, embedding_dim, padding_idx
        self.max_norm, self.norm_type, self.scale_grad_by_freq = max_norm, norm_type, scale_grad_by_freq
        if _weight is None:
            self._start_with(native.embedding(num_embeddings, embedding_dim, padding_idx, device, dtype))
        elif _weight.shape != (num_embeddings, embedding_dim):
            raise _core.ShapeError(f"{name}: _weight is {_weight.shape}, not {(num_embeddings, embedding_dim)}")
        elif padding_idx is not None and not 0 <= padding_idx < num_embeddings:
            raise _core.ValueError(f"{name}: padding_idx {padding_idx} is out of range for {num_embeddings} rows")
        elif _weight.is_quantized and _freeze:
            self.register_buffer("weight", _weight.detach())
        else:
            self.weight = Parameter(_weight, not _freeze)
        if _freeze:
            self.weight.requires_grad = False

    def reset_parameters(self) -> None:
        """Draws the starting values again."""
        init.normal_(self.weight)
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            init.zeros_(self.weight.detach()[self.padding_idx])

    @staticmethod
    def _check_pretrained(embeddings: Tensor) -> None:
        if embeddings.ndim != 2:
            raise _core.DimensionError(f"from_pretrained: expected a matrix, not shape {embeddings.shape}")


class Embedding(_Table):
    """A table with a row of `embedding_dim` numbers for each index; see `functional.embedding`.

    `weight` starts standard normal, but for row `padding_idx`, which starts at zero and gets no gradient.
    """

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Self:
        """One on the storage of the matrix `embeddings`."""
        cls._check_pretrained(embeddings)
        return cls(
            num_embeddings=embeddings.shape[0],
            embedding_dim=embeddings.shape[1],
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
            _weight=embeddings,
            _freeze=freeze,
        )

    def forward(self, input: Tensor) -> Tensor:
        return F.embedding(input, self.weight, self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)

    def _quantizable_names(self) -> tuple[str, ...]:
        return ("weight",) if self.max_norm is None else ()
