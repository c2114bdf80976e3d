"""The composed elementwise functions, activations and losses, on the values and dtypes that PyTorch's samples lack."""

import numpy as np

from cases_elementwise import factor
from cases_functional import case as layer_case
from cases_functional import either_reduction, positive, probabilities, reduction
from comparison import Match
from differences import argument, arguments, exception, first, is_gradient, pytorch_said
from harness import case
from inputs import (
    EPSILON,
    FLOATS,
    INTEGERS,
    Data,
    args,
    between,
    constant,
    data,
    dim,
    dtype,
    flag,
    given,
    integers,
    maybe,
    number,
    one_of,
    operands,
    real,
    shape,
    trial,
    uniform,
    within,
)

EXACT, ROUNDED, CANCELLING, SUMMED = Match.EXACT, Match.ROUNDED, Match.CANCELLING, Match.SUMMED


def signs(sizes):
    return constant(given(trial.numbers.choice([-1, 1], sizes)))


def matrix():
    """The cosine of a single feature is only its sign, and its gradient mere rounding."""
    return real((*shape(1), between(2, 4)))


def classes_of(x, sizes, least=0):
    return integers(sizes, least, x.shape[-1])


case("frac sgn signbit isposinf isneginf isreal positive angle frexp", EXACT, lambda: args(data(extreme=True)))
case("asinh acosh atanh exp2 deg2rad rad2deg", ROUNDED, lambda: args(data(extreme=True)))
case("i0 sinc digamma", CANCELLING, lambda: args(data()))
case("logit", CANCELLING, lambda: args(one_of(data(), uniform(shape())), maybe(0.1)))
case("copysign fmin fmax nextafter heaviside", EXACT, lambda: args(*operands(extreme=True)))
case("gcd lcm", EXACT, lambda: args(*operands()))
case("hypot", ROUNDED, lambda: args(*operands(extreme=True)))
case("xlogy logaddexp2 ldexp float_power", CANCELLING, lambda: args(*operands()))
case("copysign xlogy float_power", CANCELLING, lambda: args(data(), number()))
case("xlogy float_power", CANCELLING, lambda: args(number(), data()))
case("clamp_min clamp_max", EXACT, lambda: args(*one_of(operands(), (data(), one_of(0, 1, 0.5, 2.0)))))
case("rsub", CANCELLING, lambda: args(*operands(), alpha=factor()))

layer_case("relu6 hardsigmoid hardswish selu mish", CANCELLING, lambda: args(data(extreme=True), inplace=flag()))
layer_case("softsign tanhshrink", CANCELLING, lambda: args(data(extreme=True)))
layer_case("celu", CANCELLING, lambda: args(real(), one_of(1.0, 0.5, -2.0, 0.0), inplace=flag()))
layer_case("hardtanh", EXACT, lambda: args(data(), one_of(-1.0, 0.0, 0.5), one_of(1.0, 0.5, 0.1), inplace=flag()))
layer_case("threshold", EXACT, lambda: args(data(), one_of(0, 0.5, 1.0), one_of(0, 2.5, 7), inplace=flag()))
layer_case("hardshrink softshrink", CANCELLING, lambda: args(real(), one_of(0.0, 0.5, 0.3, -1.0)))
layer_case("rrelu", CANCELLING, lambda: args(real(), one_of(0.1, 0.5), one_of(0.3, 0.5), False, inplace=flag()))
layer_case("prelu", SUMMED, lambda: args(x := real(), data(one_of((1,), x.shape[1:2]))))
layer_case("glu", CANCELLING, lambda: args(x := real([2 * size for size in shape(between(1, 2))]), dim(x)))
layer_case("softmin", CANCELLING, lambda: args(x := real(), dim(x), dtype=maybe(dtype(*FLOATS))))

layer_case("pairwise_distance", SUMMED, lambda: args(x := real(), data(x.shape), one_of(1, 2.0, np.inf), 1e-3, flag()))
layer_case("pdist", SUMMED, lambda: args(real((between(2, 5), between(1, 4))), one_of(0, 1, 2, 3.5)))
layer_case(
    "huber_loss",
    SUMMED,
    lambda: args(x := real(), data(x.shape), reduction(), one_of(0.5, 2.0), maybe(positive(x.shape))),
)
layer_case(
    "binary_cross_entropy",
    SUMMED,
    lambda: args(
        x := one_of(uniform(sizes := shape()), probabilities(sizes)),
        probabilities(sizes),
        maybe(positive(within(x.shape))),
        **either_reduction(),
    ),
)
layer_case(
    "poisson_nll_loss",
    SUMMED,
    lambda: args(x := real(), uniform(x.shape, 0, 4, x.dtype), flag(), flag(), eps=1e-3, **either_reduction()),
)
layer_case(
    "gaussian_nll_loss",
    SUMMED,
    lambda: args(x := real(), data(x.shape), one_of(0.5, positive(x.shape)), flag(), one_of(1e-6, 0.6), reduction()),
)
layer_case("soft_margin_loss", SUMMED, lambda: args(x := real(), signs(x.shape), **either_reduction()))
layer_case("hinge_embedding_loss", SUMMED, lambda: args(x := real(), signs(x.shape), 0.5, **either_reduction()))
layer_case(
    "margin_ranking_loss", SUMMED, lambda: args(x := real(), data(x.shape), signs(x.shape), 0.5, **either_reduction())
)
layer_case(
    "cosine_embedding_loss",
    SUMMED,
    lambda: args(x := matrix(), data(x.shape), signs(x.shape[:1]), 0.2, **either_reduction()),
)
layer_case(
    "triplet_margin_loss",
    SUMMED,
    lambda: args(x := matrix(), data(x.shape), data(x.shape), 0.5, one_of(1, 2), 1e-3, flag(), **either_reduction()),
)
layer_case(
    "multi_margin_loss",
    SUMMED,
    lambda: args(
        x := matrix(),
        classes_of(x, x.shape[:1]),
        one_of(1, 2),
        one_of(1.0, 0.5),
        maybe(positive(x.shape[1:])),
        **either_reduction(),
    ),
)
layer_case(
    "multilabel_margin_loss", SUMMED, lambda: args(x := matrix(), classes_of(x, x.shape, -1), **either_reduction())
)
layer_case(
    "multilabel_soft_margin_loss",
    SUMMED,
    lambda: args(x := matrix(), probabilities(x.shape), maybe(positive(x.shape[1:])), **either_reduction()),
)


@exception("float_power nanmean gaussian_nll_loss")
def more_dtypes_of_operands(d):
    return pytorch_said(d, "requires dtype Double|expected input to have floating|can't be cast")


@exception("hinge_embedding_loss")
def a_margin_beside_integers(d):
    """PyTorch truncates the losses. plait refuses."""
    return d.kind == "refuses" and "needs a floating dtype" in str(d.got)


@exception("margin_ranking_loss triplet_margin_loss softsign")
def steps_that_wrap(d):
    """PyTorch subtracts unsigned integers, and adds 1 to a magnitude, in their own dtype."""
    x = first(d)
    if d.kind != "values" or x.dtype not in INTEGERS:
        return False
    limits = np.iinfo(x.dtype)
    return np.isin(x.values, (limits.min, limits.max)) if d.call.name.endswith("softsign") else x.dtype == "uint8"


@exception("celu selu hardswish hardtanh relu6 hardshrink softshrink softsign mish soft_margin_loss copysign xlogy")
def slopes_at_nan_and_infinities(d):
    """PyTorch's vector and scalar loops differ there, or divide one infinity by another."""
    if not is_gradient(d):
        return False
    operands = [x.values if isinstance(x, Data) else x for x in arguments(d)[:2]]
    is_odd = sum(~np.isfinite(x) for x in operands if isinstance(x, np.ndarray | float))
    return np.any(is_odd) if first(d).layout == "expanded" or np.shape(is_odd) != d.where.shape else is_odd > 0


@exception("logit")
def the_pole_at_minus_zero(d):
    """PyTorch's function and its in-place form give it opposite signs."""
    return is_gradient(d) and (first(d).values == 0) & ~np.isfinite(d.got.values) & ~np.isfinite(d.want.values)


@exception("multi_margin_loss multilabel_margin_loss")
def the_mean_of_no_rows(d):
    """PyTorch leaves it unwritten."""
    return d.label == "result" and d.kind == "values" and first(d).values.size == 0 and np.isnan(d.got.values)


@exception("hardsigmoid Hardsigmoid")
def a_sixth_in_float32(d):
    """PyTorch's slope is that, in float64 too."""
    return is_gradient(d) and np.isclose(d.got.values, d.want.values, EPSILON["float32"], 1e-7)


@exception("i0")
def i0_of_an_infinity(d):
    """PyTorch divides one by another."""
    return d.where is not None and np.isinf(first(d).values).any() & np.isnan(d.want.values)


@exception("ldexp frexp")
def slopes_that_are_powers_of_two(d):
    """PyTorch takes them in integers, where a negative power is 0, or in float32, where a large one overflows."""
    if not is_gradient(d) or d.label != "gradient[0]":
        return False
    if d.call.name == "ldexp":
        return (argument(d, 1, "other").dtype not in FLOATS) & (argument(d, 1, "other").values < 0).any()
    return (np.abs(np.frexp(first(d).values)[1]) > 126).any()


@exception("digamma")
def a_short_series_for_the_slope(d):
    """PyTorch's trigamma has about ten digits in float64, and is finite at its poles."""
    if not is_gradient(d):
        return False
    x = first(d).values
    is_pole = np.isinf(d.got.values) & (x < 0) & (x == np.round(x))
    return is_pole | np.isclose(d.got.values, d.want.values, 1e-9, 0)


@exception("cosine_embedding_loss")
def a_target_of_255(d):
    """PyTorch wraps -1 to that in uint8."""
    return d.call.tensors[2].dtype == "uint8" and (d.call.tensors[2].values == 255).any()


@exception("atanh digamma sinc")
def beside_a_pole(d):
    """PyTorch rounds a square or an angle, and then cancels it. tests/python holds plait's values to exact ones."""
    if d.where is None or first(d).shape != d.where.shape:
        return False
    x = np.float64(first(d).values)
    distance = np.abs(np.abs(x) - 1 if d.call.name == "atanh" else x if d.call.name == "sinc" else x - np.round(x))
    error = np.abs(d.got.values - d.want.values) / np.maximum(np.abs(d.want.values), 1)
    return error * distance < 64 * EPSILON[d.want.dtype] * np.maximum(np.abs(x), 1)
