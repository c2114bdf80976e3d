"""Each random draw against its distribution, and the generator's state."""

import copy
import math
import pickle

import numpy as np
import pytest

import plait
from plait.func import jvp, vmap

COUNT = 40_000
# By the Dvoretzky-Kiefer-Wolfowitz inequality, a right sampler exceeds this gap once in 100,000 seeds.
MOST_GAP = math.sqrt(math.log(2e5) / (2 * COUNT))
DTYPES = pytest.mark.parametrize("dtype", [plait.float32, plait.float64], ids=str)
lgamma, erf = np.vectorize(math.lgamma), np.vectorize(math.erf)


@pytest.fixture(autouse=True)
def seeded():
    plait.manual_seed(0)


def filled(value, dtype=plait.float64, count=COUNT):
    return plait.full((count,), value, dtype=dtype)


def assert_follows(draws, cdf):
    ordered = np.sort(draws.double().numpy())
    points = np.unique(ordered[::50])
    assert np.abs(np.searchsorted(ordered, points, "right") / len(ordered) - cdf(points)).max() < MOST_GAP


def assert_counts_follow(draws, last, log_chance):
    totals = np.cumsum(np.exp(log_chance(np.arange(last + 1))))
    assert plait.equal(draws, draws.round()) and draws.min() >= 0 and draws.max() <= last
    assert_follows(draws, lambda k: totals[k.astype(int)])


def normal_cdf(z):
    return (1 + erf(z / math.sqrt(2))) / 2


def gamma_cdf(a, log_x):
    n = np.arange(400)[:, None]
    return np.exp((a + n) * log_x - np.exp(log_x) - lgamma(a + n + 1)).sum(0)


@DTYPES
@pytest.mark.parametrize(
    ("name", "arguments", "cdf"),
    [
        ("exponential_", (2.5,), lambda x: -np.expm1(-2.5 * x)),
        ("cauchy_", (1, 3), lambda x: 0.5 + np.arctan((x - 1) / 3) / np.pi),
        ("log_normal_", (), lambda x: normal_cdf((np.log(x) - 1) / 2)),
        ("geometric_", (0.2,), lambda k: 1 - 0.8**k),
        ("bernoulli_", (0.3,), lambda k: 0.7 + 0.3 * k),
        ("random_", (7,), lambda k: (k + 1) / 7),
        ("random_", (-3, 4), lambda k: (k + 4) / 7),
    ],
)
def test_fills(name, arguments, cdf, dtype):
    x = plait.empty(COUNT, dtype=dtype)
    assert getattr(x, name)(*arguments) is x
    assert_follows(x, cdf)


def test_an_exponential_draw_is_never_zero():
    assert plait.empty(10**6, dtype=plait.float16).exponential_().min() > 0


@pytest.mark.parametrize(
    ("dtype", "last"),
    [(plait.bool, 1), (plait.int8, 127), (plait.uint8, 255), (plait.bfloat16, 256), (plait.float16, 2048)],
)
def test_random_reaches_the_last_exact_integer(dtype, last):
    x = plait.empty(COUNT, dtype=dtype).random_().double()
    assert (x.min(), x.max()) == (0, last)


def test_random_spans_int64():
    x = plait.empty(COUNT, dtype=plait.int64)
    assert_follows(x.random_(), lambda k: k / 2.0**63)
    assert_follows(x.random_(-(2**63), None), lambda k: k / 2.0**64 + 0.5)


def test_randint_like():
    like = plait.empty(200, 200).t()
    x = plait.randint_like(like, 2, 6)
    assert (x.dtype, x.stride()) == (like.dtype, like.stride())
    assert_follows(x.flatten(), lambda k: (k - 1) / 4)
    assert plait.randint_like(like, 3, dtype=plait.int8).unique().tolist() == [0, 1, 2]


@pytest.mark.parametrize("rate", [0.01, 1, 9.9, 10, 37.5, 4000])
def test_poisson(rate):
    draws = plait.poisson(filled(rate, plait.float32))
    assert_counts_follow(draws, int(2 * rate) + 40, lambda k: k * math.log(rate) - rate - lgamma(k + 1))


@pytest.mark.parametrize(("n", "p"), [(1, 0.3), (19, 0.5), (20, 0.5), (50, 0.9), (200, 0.7), (5000, 0.003)])
def test_binomial(n, p):
    def log_chance(k):
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1) + k * math.log(p) + (n - k) * math.log1p(-p)

    assert_counts_follow(plait.binomial(filled(n), filled(p, count=1)), n, log_chance)


def test_huge_parameters_give_normal_draws():
    huge = filled(1e18)
    assert_follows((plait.poisson(huge) - 1e18) / 1e9, normal_cdf)
    assert_follows((plait._standard_gamma(huge) - 1e18) / 1e9, normal_cdf)
    assert_follows((plait.binomial(huge * 4, filled(0.5)) - 2e18) / 1e9, normal_cdf)


def test_certain_counts():
    assert str(plait.poisson(plait.zeros(2)).tolist()) == "[0.0, 0.0]"
    assert plait.binomial(plait.tensor([0.0, 70, 70]), plait.tensor([0.5, 0, 1])).tolist() == [0, 0, 70]


@DTYPES
@pytest.mark.parametrize("a", [1e-4, 0.3, 1, 2.5, 80])
def test_gamma(a, dtype):
    assert_follows(plait._log_standard_gamma(filled(a, dtype)), lambda log_x: gamma_cdf(a, log_x))
    draws = plait._standard_gamma(filled(a, dtype))
    assert draws.min() >= plait.finfo(dtype).tiny
    assert_follows(draws, lambda x: gamma_cdf(a, np.log(x)))


@pytest.mark.parametrize("a", [1e-3, 0.3, 1, 5, 11.9, 12, 80])
def test_a_gamma_draw_keeps_its_quantile(a):
    concentration = filled(a, count=300).requires_grad_()
    logs = plait._log_standard_gamma(concentration)
    (slope,) = plait.autograd.grad(logs.sum(), concentration)
    log_x, step = logs.detach().numpy(), 1e-4 * min(a, 1)
    density = np.exp(a * log_x - np.exp(log_x) - math.lgamma(a))
    expected = (gamma_cdf(a - step, log_x) - gamma_cdf(a + step, log_x)) / (2 * step * density)
    np.testing.assert_allclose(slope, expected, rtol=1e-5)
    plait.manual_seed(0)
    draws, tangent = jvp(plait._standard_gamma, (concentration.detach(),), (filled(1, count=300),))
    np.testing.assert_allclose(tangent, draws * slope, rtol=1e-9, atol=1e-290)


@pytest.mark.parametrize("a", [0.7, 4, 30])
def test_second_derivative_of_gamma(a):
    """The mean square is a (a + 1)."""
    concentration = filled(a, count=4000).requires_grad_()
    (first,) = plait.autograd.grad(
        plait._standard_gamma(concentration).square().sum(), concentration, create_graph=True
    )
    (second,) = plait.autograd.grad(first.sum(), concentration)
    assert abs(second.mean() - 2) < 5 * second.std() / math.sqrt(4000)


@DTYPES
def test_dirichlet(dtype):
    a = plait.tensor([1.0, 0.5, 2.5], dtype=dtype, requires_grad=True)
    draws = plait._sample_dirichlet(a.expand(COUNT, 3))
    assert_follows(draws[:, 0].detach(), lambda x: 1 - (1 - x) ** 3)
    draws[:, 0].mean().backward()
    np.testing.assert_allclose(a.grad, [3 / 16, -1 / 16, -1 / 16], atol=2e-3)


@pytest.mark.parametrize("tiny", [1e-4, 1e-37])
def test_tiny_concentrations_land_in_the_corners(tiny):
    draws = plait._sample_dirichlet(plait.tensor([tiny, 3 * tiny]).expand(COUNT, 2))
    assert draws.min() > 0 and draws.max() < 1
    np.testing.assert_allclose((draws > 0.99).double().mean(0), [0.25, 0.75], atol=MOST_GAP)


@pytest.mark.parametrize("draw", [plait.poisson, plait._standard_gamma, lambda x: plait.binomial(x, x / 64)])
def test_a_draw_depends_only_on_its_place(draw):
    x = plait.arange(600_000.0) % 40 + 1
    whole = draw(x)
    plait.manual_seed(0)
    assert plait.equal(plait.cat([draw(part) for part in x.split([7, 1000, len(x) - 1007])]), whole)
    plait.manual_seed(0)
    assert plait.equal(vmap(draw, randomness="different")(x[:120].view(3, 40)).flatten(), whole[:120])
    same = vmap(draw, randomness="same")(x[:120].view(3, 40))
    assert plait.equal(same[0], same[2])
    assert draw(x[:0]).shape == (0,) and draw(x[5].half()).dtype == plait.float16


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("x.exponential_(0)", ValueError),
        ("x.long().exponential_()", TypeError),
        ("x.cauchy_(0, -1)", ValueError),
        ("x.log_normal_(0, 0)", ValueError),
        ("x.geometric_(1)", ValueError),
        ("x.bernoulli_(1.5)", ValueError),
        ("x.random_(3, 3)", ValueError),
        ("x.byte().random_(300)", ValueError),
        ("plait.poisson(-x)", ValueError),
        ("plait.poisson(x * plait.nan)", ValueError),
        ("plait.binomial(x / 2, x)", ValueError),
        ("plait.binomial(x, 2 * x)", ValueError),
        ("plait._standard_gamma(-x)", ValueError),
        ("plait._sample_dirichlet(x[0])", plait.DimensionError),
    ],
)
def test_bad_parameters(code, error):
    with pytest.raises(error):
        eval(code, {"plait": plait, "x": plait.ones(3)})


def test_fork_rng():
    with pytest.raises(KeyError), plait.random.fork_rng():
        inside = plait.rand(5)
        assert plait.seed() == plait.initial_seed()
        raise KeyError
    assert plait.equal(plait.rand(5), inside)
    with plait.random.fork_rng(enabled=False):
        plait.manual_seed(9)
    assert plait.random.initial_seed() == 9


@pytest.mark.parametrize("clone", [plait.Generator.clone_state, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))])
def test_a_cloned_generator_goes_its_own_way(clone):
    generator = plait.Generator("cuda").manual_seed(3)
    first = plait.rand(4, generator=generator)
    other = clone(generator)
    assert (other.device, other.get_offset(), plait.Generator().device) == ("cuda", 4, "cpu")
    assert plait.equal(plait.rand(4, generator=other), plait.rand(4, generator=generator))
    assert plait.equal(plait.rand(2, generator=other.set_offset(2)), first[2:])
