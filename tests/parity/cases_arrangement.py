"""The further views, joins, patterns and indexed writes."""

import numpy as np

from cases_shapes import either_way, parts, picks, places, regrouped, sections
from comparison import Match
from differences import exception, first, is_gradient, pytorch_said
from harness import case
from inputs import (
    args,
    between,
    chance,
    constant,
    data,
    dim,
    dims,
    dtype,
    flag,
    given,
    integers,
    length,
    mask,
    maybe,
    mixed,
    number,
    one_of,
    resized,
    shape,
    shuffled,
    within,
)

EXACT, SUMMED = Match.EXACT, Match.SUMMED


def cuts():
    return one_of(between(0, 4), [between(-4, 5) for _ in range(between(0, 3))])


def vector():
    return data((between(0, 5),))


def distinct(count, size):
    """Where indices repeat in a write, PyTorch does not say which wins."""
    return given(np.array(shuffled(range(size))[:count], "int64"), "int64")


def copied_slices():
    index = distinct(between(0, 4), length(x := data(), d := dim(x)))
    return args(x, d, index, data(resized(x.shape, d, index.values.size) if x.ndim else index.shape))


def put():
    index = distinct(between(0, 6), (x := data()).values.size)
    return args(x, index, data(index.shape), flag())


def reduced(call, *reductions):
    """PyTorch counts an element that is left out among the tied extremes."""
    x, d, index, source = call
    reduce, include_self = one_of(*reductions), flag()
    if reduce in ("amax", "amin") and not include_self:
        x = given(np.full(x.shape, 100))
    return args(x, d, index, source, reduce, include_self=include_self)


def scattered():
    x, d, index = picks()
    return x, d, index, data(index.shape)


def added_slices():
    index = places(x := data(), d := dim(x), (count := between(0, 5) if x.ndim else 1,))
    return x, d, index, data(resized(x.shape, d, count))


def masked():
    x = data()
    return args(x, mask(within(x.shape)), data((max(x.values.size + one_of(0, 0, 3, -2), 0),)))


def sliced():
    d = dim(x := data(shape(least=1)))
    part = slice(maybe(between(-4, 4)), maybe(between(-4, 4)), between(1, 3))
    return x, data(resized(x.shape, d, len(range(length(x, d))[part]))), d, part.start, part.stop, part.step


def selected():
    d = dim(x := data(shape(least=1)))
    return args(x, data([size for i, size in enumerate(x.shape) if i != d % x.ndim], mixed()), d, between(-2, 2))


def on_diagonal():
    x, offset = data(shape(2)), between(-3, 3)
    return args(x, data(np.diagonal(x.values, offset).shape), offset, 0, 1)


case("swapaxes swapdims moveaxis", EXACT, lambda: args(x := data(), dim(x), dim(x)))
case("adjoint ravel fliplr flipud rot90 argwhere", EXACT, lambda: args(data()))
case("Tensor.H Tensor.mH", EXACT, lambda: args(data()))
case("sum_to_size", SUMMED, lambda: args(x := data(), *either_way(within(x.shape))))
case("reshape_as", EXACT, lambda: args(x := data(), mask(shuffled(x.shape))))
case("split_with_sizes", EXACT, lambda: args(x := data(), sections(length(x, d := dim(x))), d))
case("tensor_split", EXACT, lambda: args(x := data(), cuts(), dim(x)))
case("tensor_split", EXACT, lambda: args(x := data(), integers(one_of((), (1,), (3,)), 1, 4), dim(x)))
case("hsplit vsplit dsplit", EXACT, lambda: args(data(), cuts()))
case("dstack", EXACT, lambda: args(parts(data(), 2)))
case("column_stack", EXACT, lambda: args(parts(data(), 1)))
case("row_stack", EXACT, lambda: args(parts(data(), 0)))
case("rot90", EXACT, lambda: args(x := data(shape(least=2)), between(-5, 5), (dim(x), dim(x))))
case("diag_embed", EXACT, lambda: args(x := data((2, 3, 1)[: between(1, 3)]), between(-2, 2), dim(x, 1), dim(x, 1)))
case("diagflat", EXACT, lambda: args(data((2, 3)), between(-2, 2)))
case("vander", SUMMED, lambda: args(constant(vector()), maybe(between(0, 4)), flag()))
case("combinations", EXACT, lambda: args(constant(vector()), between(0, 3), flag()))
case("nonzero_static", EXACT, lambda: args(data(shape(least=1)), size=between(0, 9), fill_value=between(-2, 2)))
case(
    "tril_indices triu_indices",
    EXACT,
    lambda: args(between(0, 5), between(0, 5), between(-7, 7), dtype=dtype("int32", "int64"), device="cpu"),
)
case("unravel_index", EXACT, lambda: args(integers(shape(), 0, 24), one_of((24,), (2, 3, 4), (6, 1, 4))))

case("narrow_copy", EXACT, lambda: args(x := data(), dim(x), between(0, 2), between(0, 2)))
case("view_copy", EXACT, lambda: args(x := data(), regrouped(x.shape)))
case("view view_copy", EXACT, lambda: args(constant(data(name="int32")), dtype=dtype("int16", "uint32", "int64")))
case("select_scatter", EXACT, selected)
case("slice_scatter", EXACT, lambda: args(*sliced()))
case("slice_copy", EXACT, lambda: args((call := sliced())[0], *call[2:]))
case("diagonal_scatter", EXACT, on_diagonal)
case("squeeze_copy", EXACT, lambda: args(x := data(), *one_of([], [dim(x)], [dims(x)])))
case("select_copy", EXACT, lambda: args(x := data(), dim(x), between(-3, 3)))
case("detach_copy", EXACT, lambda: args(constant(data())))

case("take", EXACT, lambda: args(x := data(), integers(shape(), -x.values.size, x.values.size + chance(0.05))))
case("put", SUMMED, put)
case("index_copy", EXACT, copied_slices)
case(
    "index_fill",
    EXACT,
    lambda: args(x := data(), d := dim(x), integers((3,), -length(x, d), length(x, d)), one_of(number(), data(()))),
)
case("scatter_reduce", SUMMED, lambda: reduced(scattered(), "sum", "prod", "mean", "amax", "amin"))
case("index_reduce", SUMMED, lambda: reduced(added_slices(), "prod", "mean", "amax", "amin"))
case("masked_scatter", EXACT, masked)
case("fill", EXACT, lambda: args(data(), number()))
case("Tensor.fill_diagonal_", EXACT, lambda: args(data(one_of(shape(2), (3, 3, 3))), number(), False))


@exception("as_strided_scatter")
def the_gradient_of_what_is_not_overwritten(d):
    """PyTorch gives it to what is. The transforms' table holds plait's to finite differences."""
    return is_gradient(d) and d.label == "gradient[0]"


@exception("view view_copy")
def another_dtype_with_unused_strides(d):
    """PyTorch checks strides and offsets that are never used."""
    return pytorch_said(d, "different element sizes") and (d.got.values.size == 0 or first(d).shape[-1:] == (1,))
