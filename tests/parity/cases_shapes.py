"""Shapes, views and selection."""

import math

from comparison import Match
from harness import case
from inputs import (
    args,
    between,
    chance,
    data,
    dim,
    dims,
    flag,
    integers,
    length,
    mask,
    maybe,
    mixed,
    number,
    one_of,
    operands,
    resized,
    shape,
    shuffled,
    within,
)

EXACT, SUMMED = Match.EXACT, Match.SUMMED


def regrouped(sizes):
    """Another shape for as many elements."""
    cut = between(0, len(sizes))
    other = one_of(shuffled(sizes), [math.prod(sizes[:cut]), 1, math.prod(sizes[cut:])], [*sizes, one_of(1, 1, 2)])
    return resized(other, between(0, 5), -1) if other and flag() else tuple(other)


def either_way(sizes):
    """As one sequence, or as several numbers."""
    return sizes if sizes and flag() else [sizes]


def expansion():
    sizes = shape()
    x = data(within(sizes))
    kept = [-1 if chance(0.2) and d >= len(sizes) - x.ndim else size for d, size in enumerate(sizes)]
    return args(x, *either_way(kept))


def counts(x):
    return tuple(one_of(1, 1, 2, 3, 0) for _ in range(between(max(x.ndim - 1, 0), x.ndim + 1)))


def parts(x, d):
    others = [data(resized(x.shape, d, between(0, 3)), mixed()) for _ in range(between(0, 2))]
    return one_of(list, tuple)([x, *others, *([data((0,))] if chance(0.1) else [])])


def sections(size):
    return [first := between(0, size), second := between(0, size - first), size - first - second + chance(0.05)]


def places(x, d, sizes):
    """Indices along a dimension, now and then out of range."""
    return integers(sizes, -chance(0.05), length(x, d) + chance(0.05), one_of("int64", "int64", "int32"))


def picks():
    """A tensor, a dimension and an index for `gather` and `scatter`."""
    d = dim(x := data())
    sizes = [one_of(size, size, between(0, size)) for size in x.shape]
    return x, d, places(x, d, resized(sizes, d, between(0, length(x, d) + 1)))


def scattered(**keywords):
    x, d, index = picks()
    return args(x, d, index, data([size + chance(0.2) for size in index.shape]), **keywords)


def added_slices(**keywords):
    index = places(x := data(), d := dim(x), (count := between(0, 5) if x.ndim else 1,))
    return args(x, d, index, data(resized(x.shape, d, count)), **keywords)


def put():
    x, sizes = data(shape(least=1)), shape(between(0, 2))[:1]
    indices = tuple(integers(within(sizes), -size, size) for size in x.shape[: between(1, x.ndim)])
    if chance(0.25):
        return args(x, (mask(x.shape[:1]),), data(within(x.shape[1:])), flag())
    picked = max((index.shape for index in indices), key=lambda sizes: (len(sizes), sizes != (1,)))
    return args(x, indices, data(within(picked + x.shape[len(indices) :])), flag())


def taken_along():
    d = dim(x := data())
    return args(x, integers(resized([one_of(size, 1) for size in x.shape], d, 3), 0, length(x, d)), maybe(d))


def chosen(make):
    a, b = operands()
    return args(mask(within(a.shape)), *make(a, b))


case("view reshape", EXACT, lambda: args(x := data(), *either_way(regrouped(x.shape))))
case("view_as", EXACT, lambda: args(x := data(), mask(shuffled(x.shape))))
case("flatten squeeze t unbind", EXACT, lambda: args(data()))
case("flatten transpose movedim", EXACT, lambda: args(x := data(), dim(x), dim(x)))
case("unflatten", EXACT, lambda: args(x := data(), d := dim(x), regrouped([length(x, d)])))
case("squeeze", EXACT, lambda: args(x := data(), one_of(dim(x), dims(x), ())))
case("unsqueeze", EXACT, lambda: args(x := data(), dim(x, 1)))
case("permute", EXACT, lambda: args(x := data(), *either_way([d - one_of(0, x.ndim) for d in shuffled(range(x.ndim))])))
case("movedim", EXACT, lambda: args(x := data(), source := dims(x), shuffled(range(max(x.ndim, 1)))[: len(source)]))
case("expand broadcast_to", EXACT, expansion)
case("expand_as", EXACT, lambda: args(data(within(sizes := shape())), mask(sizes)))
case("cat", EXACT, lambda: args(parts(x := data(), d := dim(x)), d))
case("cat vstack", EXACT, lambda: args(parts(data(), 0)))
case("hstack", EXACT, lambda: args(parts(data(), 1)))
case("stack", EXACT, lambda: args([x := data(), *(data(x.shape, mixed()) for _ in range(between(0, 2)))], dim(x, 1)))
case("split", EXACT, lambda: args(x := data(), between(size := length(x, d := dim(x)) // 4, size + 3), d))
case("split", EXACT, lambda: args(x := data(), sections(length(x, d := dim(x))), d))
case("chunk", EXACT, lambda: args(x := data(), between(0, 5), dim(x)))
case("unbind", EXACT, lambda: args(x := data(shape(least=2)), dim(x)))
case("repeat tile", EXACT, lambda: args(x := data(), *either_way(counts(x))))
case("repeat_interleave", EXACT, lambda: args(x := data(), between(-1, 3), maybe(dim(x))))
case("repeat_interleave", EXACT, lambda: args(x := data(), integers(within((length(x, d := dim(x)),)), 0, 3), d))
case("repeat_interleave", EXACT, lambda: args(x := data(), 2, output_size=x.values.size * 2 + chance(0.1)))
case("repeat_interleave", EXACT, lambda: args(integers(shape(1), 0, 3, one_of("int64", "int32"))))
case("roll", EXACT, lambda: args(x := data(), between(-5, 5), *one_of([], [dim(x)])))
case("roll", EXACT, lambda: args(x := data(), [between(-5, 5) for _ in range(x.ndim)], shuffled(range(x.ndim))))
case("flip", EXACT, lambda: args(x := data(), *either_way(one_of(dims(x), dims(x), ()))))
case("unfold", EXACT, lambda: args(x := data(), dim(x), between(0, 3), between(0, 3)))

case("narrow", EXACT, lambda: args(x := data(), dim(x), between(-3, 3), between(0, 2)))
case("narrow", EXACT, lambda: args(x := data(), dim(x), integers((), 0, 2), 1))
case("select", EXACT, lambda: args(x := data(), dim(x), between(-3, 3)))
case("triu tril diag diagonal", EXACT, lambda: args(data(shape(one_of(2, 2, 0, 3)))))
case("triu tril", EXACT, lambda: args(data(shape(least=2)), between(-4, 4)))
case("diag", EXACT, lambda: args(data(shape(2)[: between(1, 2)]), between(-4, 4)))
case("diagonal", EXACT, lambda: args(x := data(shape(least=2)), between(-4, 4), dim(x), dim(x)))
case("gather", EXACT, lambda: args(*picks()))
case("scatter", EXACT, scattered)
case("scatter", EXACT, lambda: args(*picks(), number()))
case("scatter", SUMMED, lambda: scattered(reduce=one_of("add", "multiply")))
case("scatter", SUMMED, lambda: args(*picks(), 2, reduce=one_of("add", "multiply")))
case("scatter_add", SUMMED, scattered)
case("index_select", EXACT, lambda: args(x := data(), d := dim(x), places(x, d, one_of((), (0,), (1,), (5,)))))
case("index_add", SUMMED, added_slices)
case("index_add", SUMMED, lambda: added_slices(alpha=one_of(2, -1, 0.5)))
case("index_put", SUMMED, put)
case("take_along_dim", EXACT, taken_along)
case("masked_fill", EXACT, lambda: args(x := data(), mask(within(x.shape)), one_of(number(), data((), mixed()))))
case(
    "masked_fill", EXACT, lambda: args(data(within(sizes := shape())), data(sizes, one_of("bool", "bool", "uint8")), 1)
)
case("masked_select", EXACT, lambda: args(data(within(sizes := shape())), mask(within(sizes))))
case("where", EXACT, lambda: chosen(lambda a, b: (a, b)))
case("where", EXACT, lambda: chosen(lambda a, b: one_of((a, number()), (number(), b), (number(), number()))))
case("where nonzero", EXACT, lambda: args(data()))
case("nonzero", EXACT, lambda: args(data(), as_tuple=flag()))
