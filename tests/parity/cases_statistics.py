"""Statistics and scans, with the NaN, infinities, ties and strides that PyTorch's own samples lack."""

import numpy as np

from comparison import Match
from differences import exception, first, is_gradient, pytorch_said
from harness import case
from inputs import FLOATS, args, data, dim, dtype, flag, given, maybe, mixed, one_of, real, shape

EXACT, SUMMED = Match.EXACT, Match.SUMMED

case("nansum nanmean", SUMMED, lambda: args(x := data(), one_of(dim(x), None), flag(), dtype=maybe(dtype(*FLOATS))))
case("nanmedian msort", EXACT, lambda: args(data(extreme=True)))
case("nanmedian", EXACT, lambda: args(x := data(extreme=True), dim(x), flag()))
case("nanquantile", SUMMED, lambda: args(x := data(), one_of(0, 0.3, 1.0), one_of(dim(x), None), flag()))
case("nanquantile", SUMMED, lambda: args(data(), 0.4, interpolation=one_of("lower", "higher", "midpoint", "nearest")))
case("kthvalue", EXACT, lambda: args(x := data(extreme=True), one_of(1, 2, 3), dim(x), flag()))
case("aminmax", EXACT, lambda: args(x := data(extreme=True), dim=one_of(dim(x), None), keepdim=flag()))
case("cummax cummin", SUMMED, lambda: args(x := data(), dim(x)))
case("logcumsumexp", SUMMED, lambda: args(x := real(), dim(x)))
case("unique_consecutive", EXACT, lambda: args(x := data(), flag(), flag(), one_of(dim(x), None)))
case("isin", EXACT, lambda: args(data(), data(shape(), mixed()), invert=flag()))
case("isin", EXACT, lambda: args(given(np.arange(6)), given(np.array([7, 2, 4])), assume_unique=True))
case("kron", SUMMED, lambda: args(data(), data((2, 3), mixed())))


@exception("isin")
def bools_among_others(d):
    return pytorch_said(d, "Unsupported input type")


@exception("kron unique_consecutive")
def row_major_results(d):
    return d.label == "order of dimensions"


@exception("cummax cummin unique_consecutive")
def shortcuts_for_nothing(d):
    """PyTorch skips its check of `dim`, leaves the result out of the graph, and flattens the inverse."""
    is_shortcut = d.kind in ("requires_grad", "shape") or isinstance(d.got, IndexError)
    return first(d).values.size == 0 and is_shortcut


@exception("unique_consecutive")
def flags_by_position(d):
    """PyTorch computes the part that one flag asks for, and returns that of the other."""
    flags = (*d.call.positional[1:3], d.call.keywords.get("return_inverse"), d.call.keywords.get("return_counts"))
    return len(d.call.positional) > 1 and sum(map(bool, flags)) == 1 and d.label != "result[0]"


@exception("logcumsumexp")
def gradients_beside_infinities(d):
    """PyTorch subtracts one from another. In plait minus infinity has a gradient of 0."""
    if not is_gradient(d):
        return False
    return not (first(d).values < np.inf).all() or (np.isnan(d.want.values) & (first(d).values == -np.inf))


@exception("nansum nanmean")
def half_precision_sums_of_expanded_tensors(d):
    """PyTorch rounds at each term, which it does not for a contiguous copy."""
    return d.kind == "values" and first(d).layout == "expanded" and getattr(d.want, "dtype", "").endswith("float16")
