"""Reductions, sorts, scans, searches and products."""

import numpy as np

from comparison import Match
from harness import case
from inputs import (
    FLOATS,
    INF,
    args,
    between,
    constant,
    data,
    dim,
    dims,
    dtype,
    flag,
    floating,
    given,
    integers,
    length,
    maybe,
    mixed,
    one_of,
    real,
    resized,
    shape,
    trial,
    uniform,
    within,
)

EXACT, CANCELLING, SUMMED = Match.EXACT, Match.CANCELLING, Match.SUMMED


def some_dims(x):
    return one_of(dim(x), dims(x), list(dims(x)), None, ())


def factors():
    """Numbers whose products stay in range, however many there are."""
    x = data()
    if x.values.size < 100 or x.dtype not in FLOATS:
        return x
    return given(np.where(np.isfinite(x.values) & (x.values != 0), np.sign(x.values) + x.values / 256, x.values))


def fractions():
    return one_of(0, 0.3, 0.5, 1.0, constant(uniform(one_of((), (3,)))), given([0, 0.25, 0.5, 1], floating()))


def ends(x, d):
    return {end: data(resized(x.shape, d, between(0, 2)), mixed()) for end in ("prepend", "append") if flag()}


def ascending(sizes):
    x = data(sizes)
    return given(np.sort(np.where(x.values == x.values, x.values, 0), -1))


def search_in_rows(**keywords):
    sizes = shape(least=1)
    return args(ascending(sizes), data(resized(sizes, -1, between(0, 5)), mixed()), **keywords)


def search_with_sorter():
    x = given(trial.numbers.permuted(ascending(shape(least=1)).values, axis=-1))
    return args(x, data(x.shape), sorter=given(np.argsort(x.values, -1), "int64"))


def matrices(left, right):
    """Two operands whose sizes are named by letters."""
    letters = sorted(set(left + right))
    size = dict(zip(letters, shape(len(letters)), strict=True))
    if trial.size == "large" and len(letters) == 3:
        size = {letter: between(91, 99) for letter in letters} | {"b": 3}
    return [data([size[letter] for letter in letters]) for letters in (left, right)]


def any_matrices():
    return matrices(
        *one_of(
            ("k", "k"),
            ("k", "kn"),
            ("mk", "k"),
            ("mk", "kn"),
            ("bmk", "kn"),
            ("k", "bkn"),
            ("mk", "bkn"),
            ("abmk", "bkn"),
            ("", "k"),
        )
    )


def equation():
    text = one_of(*EQUATIONS)
    terms = text.partition("->")[0].replace("...", "yz").replace(" ", "").split(",")
    letters = sorted(set("".join(terms)))
    size = dict(zip(letters, shape(len(letters)), strict=True))
    tensors = [data([size[letter] for letter in term]) for term in terms]
    return args(text, *one_of(tensors, [tensors]))


def added_product(**keywords):
    a, b = matrices("mk", "kn")
    return args(data(within((a.shape[0], b.shape[1]))), a, b, **keywords)


def crossed():
    d = dim(x := data(shape(least=1)))
    sizes = resized(x.shape, d, 3)
    return args(data(sizes), data(resized([one_of(size, size, 1) for size in sizes], d, 3)), maybe(d))


def points(*rest):
    floating()
    return args(*matrices(*one_of(("mk", "nk"), ("bmk", "bnk"), ("bmk", "nk"))), *rest)


EQUATIONS = [
    *("ij,jk->ik", "ij,jk", "ij->ji", "ji", "ii", "ii->i", "ij->", "i,i", "i,j->ij", "bij,bjk->bik", "ij, ij -> i"),
    *("...ij,...jk->...ik", "...i->...", "i...->...i", "ij,jk,kl->il", "bn,anm,bm->ba", "iij,jk->ki", "aB,Bc", ",i->i"),
]
METHODS = ("linear", "lower", "higher", "midpoint", "nearest")
MODES = ("use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist")

case("sum mean var std norm", SUMMED, lambda: args(data()))
case("max min amax amin argmax argmin all any count_nonzero median", EXACT, lambda: args(data(extreme=True)))
case("sum mean", SUMMED, lambda: args(x := data(), some_dims(x), flag(), dtype=maybe(dtype())))
case("sum mean prod", SUMMED, lambda: args(factors(), dtype=maybe(dtype())))
case("prod", SUMMED, lambda: args(x := factors(), dim(x), flag(), dtype=maybe(dtype())))
case("var std", SUMMED, lambda: args(x := real(), some_dims(x), flag(), flag()))
case("var std", SUMMED, lambda: args(x := real(), some_dims(x), correction=one_of(0, 1, 2, 0.5, None), keepdim=flag()))
case("var std", SUMMED, lambda: args(real(), flag()))
case("max min median", EXACT, lambda: args(x := data(), dim(x), flag()))
case("argmax argmin", EXACT, lambda: args(x := data(), maybe(dim(x)), flag()))
case("amax amin all any", EXACT, lambda: args(x := data(), some_dims(x), flag()))
case("count_nonzero", EXACT, lambda: args(x := data(), some_dims(x)))
case("logsumexp", SUMMED, lambda: args(x := data(), one_of(dim(x), dims(x)), flag()))
case(
    "norm", SUMMED, lambda: args(x := real(), one_of(0, 1, 2, 3, 0.5, -1, INF, -INF, "fro", None), some_dims(x), flag())
)
case("norm", SUMMED, lambda: args(real(), one_of(1, 2), dtype=dtype("float32", "float64")))
case("quantile", SUMMED, lambda: args(real(), fractions()))
case("quantile", SUMMED, lambda: args(x := real(), fractions(), maybe(dim(x)), flag(), interpolation=one_of(*METHODS)))
case("trace", SUMMED, lambda: args(data(shape(one_of(2, 2, 2, None)))))
case("softmax log_softmax", CANCELLING, lambda: args(x := real(), dim(x)))
case("softmax log_softmax", CANCELLING, lambda: args(x := data(), dim(x), dtype(*FLOATS)))

case("sort argsort", EXACT, lambda: args(data(extreme=True)))
case("sort argsort", EXACT, lambda: args(x := data(), dim(x), flag()))
case("sort argsort", EXACT, lambda: args(x := data(), stable=True, dim=dim(x), descending=flag()))
case("topk", EXACT, lambda: args(x := data(), between(0, length(x, -1) + 1)))
case("topk", EXACT, lambda: args(x := data(), between(0, length(x, d := dim(x))), d, flag(), sorted=flag()))
case("cumsum cumprod", SUMMED, lambda: args(x := factors(), dim(x), dtype=maybe(dtype())))
case("diff", CANCELLING, lambda: args(data()))
case("diff", SUMMED, lambda: args(x := data(), between(0, 3), d := dim(x), **ends(x, d)))
case("unique", EXACT, lambda: args(constant(data(extreme=True))))
case("unique", EXACT, lambda: args(x := constant(data()), flag(), flag(), flag(), maybe(dim(x))))
case("bincount", EXACT, lambda: args(integers(shape(1), one_of(0, 0, 0, -1), 9, trial.dtype.replace("uint", "int"))))
case("bincount", SUMMED, lambda: args(x := integers(shape(1), 0, 9), maybe(constant(data(x.shape))), between(0, 12)))
case("histc", EXACT, lambda: args(constant(real())))
case("histc", EXACT, lambda: args(constant(real()), between(0, 8), one_of(0, -2, -1.5), one_of(0, 2, 0.5)))
case("searchsorted", EXACT, lambda: search_in_rows(out_int32=flag(), right=flag()))
case("searchsorted", EXACT, lambda: args(ascending(shape(1)), one_of(data(), 1, 0.5), side=one_of("left", "right")))
case("searchsorted", EXACT, search_with_sorter)
case(
    "bucketize",
    EXACT,
    lambda: args(one_of(data(), data(), 1, 0.5), ascending(shape(1)), out_int32=flag(), right=flag()),
)

case("matmul operator.matmul", SUMMED, lambda: args(*any_matrices()))
case("mm", SUMMED, lambda: args(*matrices("mk", one_of("kn", "kn", "kn", "k"))))
case("bmm", SUMMED, lambda: args(*matrices("bmk", one_of("bkn", "bkn", "bkn", "kn"))))
case("mv", SUMMED, lambda: args(*matrices("mk", one_of("k", "k", "k", "m"))))
case("dot", SUMMED, lambda: args(x := data(shape(1)), data(x.shape, mixed())))
case("outer", CANCELLING, lambda: args((x := matrices("m", "n"))[0], data(x[1].shape, mixed())))
case("addmm", SUMMED, added_product)
case("addmm", SUMMED, lambda: added_product(beta=one_of(0, 1, 2, 0.5), alpha=one_of(1, -2, 0.5)))
case("einsum", SUMMED, equation)
case("tensordot", SUMMED, lambda: args(*matrices("mjk", "jkn")))
case("tensordot", SUMMED, lambda: args(*matrices("mk", "kn"), one_of(1, ([1], [0]), [[-1], [-2]])))
case("tensordot", SUMMED, lambda: one_of(args(*matrices("jmk", "kjn"), ([0, 2], [1, 0])), args(*matrices("m", "n"), 0)))
case("cross", SUMMED, crossed)
case("cdist", SUMMED, lambda: points(one_of(0, 0.5, 1, 2, 3, INF)))
case("cdist", SUMMED, lambda: points(2.0, one_of(*MODES)))
