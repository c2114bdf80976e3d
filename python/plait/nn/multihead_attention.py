"""Attention as a layer."""

import functools

import plait._core.layers as native

from .._core import Tensor
from . import init
from ._layer import Device, DType, _Weighted
from .linear import Linear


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
    _reset_methods = ("_reset_parameters",)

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
        self.head_dim = embed_dim // max(num_heads, 1)
        self._start_with(
            native.attention(embed_dim, num_heads, bool(bias), add_bias_kv, self.kdim, self.vdim, device, dtype)
        )

    @functools.cached_property
    def _qkv_same_embed_dim(self) -> bool:
        return self.kdim == self.embed_dim == self.vdim

    def _register_tensors(self, tensors: dict[str, Tensor]) -> None:
        super()._register_tensors(tensors)
        # It is made empty, so that it draws no weights of its own.
        self.out_proj = Linear(0, 0, bias=False, device=tensors["out_proj.weight"].device)
        self.out_proj.in_features = self.out_proj.out_features = self.embed_dim
        self.out_proj._register_tensors({name.removeprefix("out_proj."): x for name, x in tensors.items()})

    def _quantizable_names(self) -> tuple[str, ...]:
        return self._parameter_names[:4]

    def _reset_parameters(self) -> None:
        separate = (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        for weight in (self.in_proj_weight,) if self._qkv_same_embed_dim else separate:
            init.xavier_uniform_(weight)
        if self.in_proj_bias is not None:
            init.zeros_(self.in_proj_bias)
            init.zeros_(self.out_proj.bias)
        for bias in (self.bias_k, self.bias_v):
            if bias is not None:
                init.xavier_normal_(bias)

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
        if not self._qkv_same_embed_dim:
            tensors[0] = None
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
