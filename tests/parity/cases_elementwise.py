"""Elementwise operations and operators."""

from comparison import Match
from harness import case
from inputs import (
    INF,
    INTEGERS,
    NAN,
    args,
    data,
    flag,
    given,
    integers,
    maybe,
    mixed,
    number,
    one_of,
    operands,
    real,
    shape,
    trial,
    uniform,
    within,
)

EXACT, ROUNDED, CANCELLING = Match.EXACT, Match.ROUNDED, Match.CANCELLING


def operators(names):
    return " ".join(f"operator.{name}" for name in names.split())


def alike(count):
    """Tensors of one dtype that broadcast."""
    sizes = shape()
    return [real(sizes), *(data(within(sizes)) for _ in range(count - 1))]


def nearly(x):
    return given(x.values + one_of(0, 1e-7, 1e-3, 1) * trial.numbers.integers(0, 2, x.shape), x.dtype)


def shifts():
    return data(sizes := shape(), extreme=True), integers(within(sizes), -2, one_of(8, 70), one_of(*INTEGERS[:4]))


def factor():
    return one_of(1, 2, -3, 0, 0.5, -1.25)


SIGNS = "neg abs sign floor ceil round trunc relu isnan isinf isfinite logical_not bitwise_not"
FUNCTIONS = "square sqrt rsqrt reciprocal exp expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh"
COMPARISONS = "eq ne lt le gt ge"
BITWISE = "bitwise_and bitwise_or bitwise_xor"
SHIFTS = "bitwise_left_shift bitwise_right_shift"
ARITHMETIC = "add sub mul div floor_divide remainder fmod pow"
OPERATORS = operators(f"add sub mul truediv floordiv mod pow {COMPARISONS} and_ or_ xor")

case(f"{SIGNS} {operators('neg pos abs invert')}", EXACT, lambda: args(data(extreme=True)))
case(f"{FUNCTIONS} sigmoid erf erfc erfinv", ROUNDED, lambda: args(data(extreme=True)))
case("asin acos erfinv log1p", ROUNDED, lambda: args(uniform(shape(), -1, 1)))
case("lgamma", CANCELLING, lambda: args(data(extreme=True)))
case("round", ROUNDED, lambda: args(data(), decimals=one_of(0, 1, 2, -1)))
case("nan_to_num", EXACT, lambda: args(data()))
case("nan_to_num", EXACT, lambda: args(data(), maybe(2.5), maybe(9.0), maybe(-9)))

case(f"{ARITHMETIC} atan2 {OPERATORS}", ROUNDED, lambda: args(*operands(extreme=True)))
case(f"{ARITHMETIC} {OPERATORS}", ROUNDED, lambda: args(data(extreme=True), number()))
case(f"{ARITHMETIC.replace('fmod', '')} {OPERATORS}", ROUNDED, lambda: args(number(), data()))
case("add sub", CANCELLING, lambda: args(*operands(), alpha=factor()))
case("add sub", CANCELLING, lambda: args(data(), one_of(2, -1.5), alpha=factor()))
case("div", ROUNDED, lambda: args(*operands(), rounding_mode=one_of(None, "floor", "trunc")))
case("div", ROUNDED, lambda: args(data(), number(), rounding_mode=one_of("floor", "trunc")))
case("logaddexp", CANCELLING, lambda: args(*operands()))
case(
    f"{COMPARISONS} minimum maximum max min logical_and logical_or logical_xor {BITWISE}",
    EXACT,
    lambda: args(*operands(extreme=True)),
)
case(f"{COMPARISONS} {BITWISE}", EXACT, lambda: args(data(), number()))
case(f"{BITWISE} {SHIFTS} {operators('lshift rshift')}", EXACT, lambda: args(one_of(1, 5, -3), data()))
case(f"{SHIFTS} {operators('lshift rshift')}", EXACT, lambda: args(*shifts()))
case(f"{SHIFTS} {operators('lshift rshift')}", EXACT, lambda: args(data(extreme=True), one_of(0, 1, 3, 7, 40)))

case("clamp clip", EXACT, lambda: args(data(), maybe(number()), maybe(number())))
case("clamp clip", EXACT, lambda: args(data(), **{one_of("min", "max"): one_of(-1, 0.5, 1, INF, NAN)}))
case("clamp clip", EXACT, lambda: args((x := operands(3))[0], maybe(x[1]), maybe(x[2])))
case("lerp", CANCELLING, lambda: args(*alike(3)))
case("lerp", CANCELLING, lambda: args(*alike(2), one_of(0, 1, 0.25, 0.5, 0.75, -1, 2.5)))
case("addcmul addcdiv", CANCELLING, lambda: args(*operands(3)))
case("addcmul addcdiv", CANCELLING, lambda: args(*operands(3), value=factor()))

case("isclose allclose equal", EXACT, lambda: args(x := data(), nearly(x)))
case("isclose allclose equal", EXACT, lambda: args(*operands()))
case(
    "isclose allclose", EXACT, lambda: args(x := data(), nearly(x), one_of(0, 0.01, 0.4), one_of(0, 0.002, 1.5), flag())
)

case("copy_", EXACT, lambda: args(x := data(), data(within(x.shape), mixed())))
case("copy_", EXACT, lambda: args(x := data(), data(x.shape), flag()))
case("fill_", EXACT, lambda: args(data(), one_of(number(), data((), mixed()))))
case("zero_", EXACT, lambda: args(data()))
