"""A last layer with its loss, whose logits need never all be there at once."""

import re
from typing import NamedTuple

import plait._core.layers as native

from .. import _core
from .._core import Tensor


class LinearCrossEntropyOptions(NamedTuple):
    """Asks `linear_cross_entropy` to make the logits of a few rows at a time, and again for the gradient.

    They are `batch_chunk_size` rows. Or else, by a `chunking_method` of `"aspect_ratio:N"`, their logits are about an
    `N`th as many as the input's elements; `"auto"` takes 2, and None the whole batch. The other settings change
    nothing, since a chunk is always computed in float32 or wider, and has every derivative.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: _core.dtype | None = None


def _rows_of_chunk(options: LinearCrossEntropyOptions, input: Tensor, linear_weight: Tensor) -> int | None:
    method = "aspect_ratio:2" if options.chunking_method == "auto" else options.chunking_method
    asked = re.fullmatch(r"aspect_ratio(?::([1-9]\d*))?", method or "")
    if method is not None and not asked:
        raise _core.ValueError(f"linear_cross_entropy: there is no chunking_method {method!r}")
    if options.acc_dtype == _core.float64 != input.dtype:
        raise _core.TypeError("linear_cross_entropy: for an acc_dtype of float64, convert the operands to it")
    if options.batch_chunk_size is not None or not asked or not linear_weight.numel():
        return options.batch_chunk_size
    return max(input.numel() * linear_weight.size(-1) // (linear_weight.numel() * int(asked[1] or 1)), 1)


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: LinearCrossEntropyOptions | None = None,
) -> Tensor:
    """`cross_entropy` of `linear`, which with `options` saves memory.

    The input is `[features]` or `[batch, features]`, `linear_weight` is `[classes, more..., features]`, and
    `linear_bias` lacks its last dimension. `ignore_index` is -100 unless told, and cannot go with probabilities.
    """
    rows = None if options is None else _rows_of_chunk(options, input, linear_weight)
    settings = (reduction, ignore_index, label_smoothing, rows)
    return native.linear_cross_entropy(input, linear_weight, target, linear_bias, weight, *settings)
