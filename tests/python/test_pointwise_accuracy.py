"""The composed elementwise functions over their whole ranges, against extended precision and exact arithmetic."""

import decimal
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plait

INF, NAN = math.inf, math.nan
WIDE = np.longdouble
PI = 4 * np.arctan(WIDE(1))
in_both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(autouse=True)
def quietly_and_precisely():
    with np.errstate(all="ignore"), decimal.localcontext(prec=60):
        yield


def whole_range(dtype, count=4000, seed=0):
    """Numbers of every size, and more near 0, 1/2, 1 and the ends."""
    rng, limits = np.random.default_rng(seed), np.finfo(dtype)
    bits = rng.integers(0, 256, count * limits.bits // 8, np.uint8).view(dtype)
    near = [centre + side * 2 ** rng.uniform(-60, 0, count // 8) for centre in (0.5, 1) for side in (-1, 1)]
    edges = [0, 0.5, 1, 2, limits.smallest_subnormal, limits.tiny, 2 * limits.tiny, limits.max, INF]
    sizes = np.concatenate([bits[~np.isnan(bits)], rng.uniform(0, 20, count), *near, edges]).astype(dtype)
    return np.concatenate([sizes, -sizes, [dtype(NAN)]])


def call(name, *arrays):
    return getattr(plait, name)(*(plait.tensor(x) if isinstance(x, np.ndarray) else x for x in arrays)).numpy()


def assert_within(got, exact, ulps):
    exact = np.array([WIDE(str(x)) for x in exact]) if isinstance(exact, list) else exact
    rounded = exact.astype(got.dtype)
    ordinary = np.isfinite(rounded)
    assert_array_equal(got[~ordinary], rounded[~ordinary])
    spacing = np.spacing(np.minimum(abs(rounded), np.finfo(got.dtype).max * 0.75).astype(got.dtype))
    errors = (abs(got - exact) / spacing)[ordinary]
    assert errors.max() <= ulps, exact[ordinary][errors.argmax()]


def assert_same_bits(got, expected):
    assert got.dtype == expected.dtype
    assert_array_equal(got, expected)
    assert_array_equal(np.signbit(got[got == got]), np.signbit(expected[got == got]))


def sinc(x):
    whole = np.rint(x)
    return np.where(x == 0, 1, (1 - 2 * abs(np.fmod(whole, 2))) * np.sin(PI * (x - whole)) / PI / x)


UNARY = {
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "exp2": np.exp2,
    "logit": lambda p: np.where(abs(p - 0.5) < 0.25, 2 * np.arctanh(2 * p - 1), np.log(p / (1 - p))),
    "sinc": sinc,
    "deg2rad": lambda x: x * (PI / 180),
    "rad2deg": lambda x: x * (180 / PI),
    "frac": lambda x: x - np.trunc(x),
}


@in_both_precisions
@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_number(name, dtype):
    x = whole_range(dtype)
    assert_within(call(name, x), UNARY[name](x.astype(WIDE)), 4)


def pairs(dtype):
    edges = np.array([0, -0.0, 1, -1, np.finfo(dtype).max, INF, -INF, NAN], dtype)
    x = whole_range(dtype, 800)
    others = np.concatenate([np.random.default_rng(1).permutation(x), x * dtype(0.7), np.repeat(edges, len(x))])
    return np.tile(x, 2 + len(edges)), others


@in_both_precisions
def test_functions_of_two_numbers(dtype):
    a, b = pairs(dtype)
    p, q = a.astype(WIDE), b.astype(WIDE)
    assert_within(call("hypot", a, b), np.hypot(p, q), 3)
    assert_within(call("xlogy", a, b), np.where((p == 0) & (q == q), 0, p * np.log(q)), 3)
    assert_within(call("logaddexp2", abs(a), b), np.logaddexp2(abs(p), q), 3 if dtype == np.float64 else 4)
    assert_array_equal(call("fmax", a, b), np.fmax(a, b))
    assert_array_equal(call("fmin", a, b), np.fmin(a, b))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_parts_of_floating_numbers_are_exact(dtype):
    a, b = pairs(dtype)
    assert_same_bits(call("nextafter", a, b), np.where(a == b, b, np.nextafter(a, b)))
    assert_same_bits(call("copysign", a, b), np.copysign(a, b))
    assert_array_equal(call("signbit", a), np.signbit(a))
    reach = 3 * np.finfo(dtype).maxexp
    exponents = np.random.default_rng(2).integers(-reach, reach, len(a), np.int32)
    assert_same_bits(call("ldexp", a, exponents), np.ldexp(a, exponents))
    parts, (mantissa, exponent) = plait.tensor(a).frexp(), np.frexp(a)
    assert_same_bits(parts.mantissa.numpy(), mantissa)
    assert_same_bits(parts.exponent.numpy(), np.where(np.isfinite(a), exponent, 0))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64])
def test_common_divisors_and_multiples(dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(3)
    a, b = (rng.integers(limits.min + 1, limits.max, 500, dtype) // 12 * dtype(k) for k in (6, 4))
    a[:20], b[10:30] = 0, 0
    assert_same_bits(call("gcd", a, b), np.gcd(a, b))
    if limits.bits < 32:
        assert_same_bits(call("lcm", a, b), np.lcm(a.astype(int), b.astype(int)).astype(dtype))
    a, b = a % 11, b % 12
    assert_same_bits(call("lcm", a, b), np.lcm(a, b))


def bernoulli_numbers(count):
    numbers = [Fraction(1)]
    for n in range(1, 2 * count + 1):
        numbers.append(-sum(math.comb(n + 1, k) * number for k, number in enumerate(numbers)) / (n + 1))
    return numbers[2::2]


BERNOULLI = bernoulli_numbers(20)


def polygamma(n, x):
    """By the recurrence alone up to 100, without reflecting, and from there by the asymptotic series."""
    x, total = Decimal(float(x)), 0
    while x < 100:
        total, x = total + math.factorial(n) / x ** (n + 1), x + 1
    total += (math.factorial(n - 1) / x**n if n else -x.ln()) + math.factorial(n) / (2 * x ** (n + 1))
    for k, number in enumerate(BERNOULLI, 1):
        factor = number * Fraction(math.factorial(2 * k + n - 1), math.factorial(2 * k))
        total += factor.numerator / (factor.denominator * x ** (2 * k + n))
    return total if n % 2 else -total


@in_both_precisions
@pytest.mark.parametrize("n", [0, 1, 2, 5, 20])
def test_polygamma(n, dtype):
    rng = np.random.default_rng(n)
    near_root = 1.4616321449683622 + rng.uniform(-1, 1, 20) * 10 ** rng.uniform(-15, 0, 20)
    x = np.concatenate([10 ** rng.uniform(-9, 30, 40), rng.uniform(0, 30, 60), near_root]).astype(dtype)
    assert_within(call("polygamma", n, x), [polygamma(n, one) for one in x], 5 + n)
    # Below zero the function has roots, near which only the absolute error is small.
    x = rng.uniform(-30, 0, 60).astype(dtype)
    exact = np.array([float(polygamma(n, one)) for one in x])
    eps, fits = np.finfo(dtype).eps, abs(exact) < np.finfo(dtype).max
    np.testing.assert_allclose(call("polygamma", n, x)[fits], exact[fits], (6 + 3 * n) * eps, 8 * eps)


def test_the_poles_and_limits_of_polygamma():
    x = np.array([0, -0.0, -3, INF, -INF, NAN])
    assert_array_equal(call("digamma", x), [-INF, INF, NAN, INF, NAN, NAN])
    assert_array_equal(call("polygamma", 1, x[:4]), [INF, INF, INF, 0])
    assert_array_equal(call("polygamma", 2, x[:4]), [-INF, -INF, -INF, 0])
    with pytest.raises(plait.ValueError, match="polygamma: n must be"):
        call("polygamma", -1, x)


def series(ratio):
    """1 + ratio(1) + ratio(1) ratio(2) + ..., of positive terms."""
    term, total, k = Decimal(1), Decimal(1), 1
    while term > total.scaleb(-decimal.getcontext().prec):
        term *= ratio(k)
        total, k = total + term, k + 1
    return total


@in_both_precisions
def test_i0(dtype):
    rng = np.random.default_rng(4)
    x = np.concatenate([rng.uniform(-25, 25, 200), rng.uniform(0, 720, 30), [0, 1e-20, 91, 713]]).astype(dtype)
    exact = [series(lambda k, half=Decimal(float(one)) / 2: (half / k) ** 2) for one in x]
    assert_within(call("i0", x), exact, 1 if dtype == np.float32 else 10)
    assert_array_equal(call("i0", np.array([INF, -INF, NAN], dtype)), [INF, INF, NAN])


def lower_gamma(a, x):
    """Without the division by gamma(a)."""
    return x**a * (-x).exp() / a * series(lambda k: x / (a + k))


@in_both_precisions
def test_incomplete_gamma(dtype):
    rng = np.random.default_rng(5)
    a = np.concatenate([10 ** rng.uniform(-6, 2, 60), rng.uniform(80, 1000, 40)]).astype(dtype)
    x = np.concatenate([10 ** rng.uniform(-2, 1.3, 40), abs(a[40:] + 3 * rng.normal(size=60) * a[40:] ** 0.5)])
    x = x.astype(dtype)
    shapes, points = ([Decimal(float(one)) for one in column] for column in (a, x))
    # Beyond this point lies less than 1e-50 of the whole.
    lower = [lower_gamma(s, p) / lower_gamma(s, 2 * s + 200) for s, p in zip(shapes, points, strict=True)]
    # float64 has the error of an exponential of up to a few tens.
    ulps = 1 if dtype == np.float32 else 200
    assert_within(call("igamma", a, x), lower, ulps)
    assert_within(call("igammac", a, x), [1 - share for share in lower], ulps)


def test_the_edges_of_incomplete_gamma():
    a, x = np.array([[0, 0, 1, 1, INF, INF, -1, 1, NAN, 1e30], [0, 1, 0, INF, 1, INF, 1, -1, 1, 1e30]])
    lower = np.array([NAN, 1, 0, 1, 0, NAN, NAN, NAN, NAN, 0.5])
    np.testing.assert_allclose(call("igamma", a, x), lower, 1e-15)
    np.testing.assert_allclose(call("igammac", a, x), 1 - lower, 1e-15)
    with pytest.raises(plait.AutogradError, match="igamma: has no derivative"):
        plait.ones(2, requires_grad=True).igamma(plait.ones(2)).sum().backward()


def test_mvlgamma():
    x = np.array([1.25, 3, 40])
    exact = [1.5 * math.log(math.pi) + sum(math.lgamma(one - k / 2) for k in range(3)) for one in x]
    np.testing.assert_allclose(call("mvlgamma", x, 3), exact, 1e-14)


def test_slopes_at_awkward_points():
    def slopes(f, points):
        x = plait.tensor(points, dtype=plait.float64, requires_grad=True)
        return plait.autograd.grad(f(x).sum(), x)[0].numpy()

    np.testing.assert_allclose(slopes(plait.sinc, [0, 1e-9, 1]), [0, -(math.pi**2) / 3 * 1e-9, -1], 1e-15)
    np.testing.assert_allclose(slopes(plait.asinh, [0, -1e300]), [1, 1e-300], 1e-15)
    np.testing.assert_allclose(slopes(plait.acosh, [1, 1e300]), [INF, 1e-300], 1e-15)
    assert_array_equal(slopes(plait.logit, [-1, 0, 0.5, 1]), [NAN, INF, 4, INF])
    assert_array_equal(slopes(lambda x: x.logit(0.25), [0, 0.5, 1]), [0, 4, 0])
    assert_array_equal(slopes(lambda x: x.fmax(x.new_tensor([1, NAN, 2])), [1, 1, NAN]), [1, 1, 0])
