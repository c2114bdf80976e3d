"""Distributions against sums and integrals of their own densities, and transforms against their Jacobians."""

import copy
import importlib
import math
import pickle

import numpy as np
import pytest
from plait._core.distributions import kl_pairs

import plait
from plait import distributions as D
from plait.distributions import constraints
from plait.distributions.utils import tril_matrix_to_vec, vec_to_tril_matrix


def t(values, **options):
    return plait.tensor(values, dtype=plait.float64, **options)


def read(x):
    return x.detach().numpy()


def close(got, want, tolerance=1e-7):
    np.testing.assert_allclose(read(got) if plait.is_tensor(got) else got, want, rtol=tolerance, atol=tolerance)


def make(code):
    return eval(code, vars(D) | {"t": t, "plait": plait})


@pytest.fixture(autouse=True)
def seeded():
    plait.manual_seed(0)


CONTINUOUS = """
    Normal(t(.5),1.5) Normal(t(-1),.7) Cauchy(t(.5),1.5) Cauchy(t(2),.4) Laplace(t(.5),1.5) Laplace(t(.5),.6)
    Gumbel(t(.5),1.5) Gumbel(t(-.4),2) StudentT(t(7),1,2) Uniform(t(.3),.8) Uniform(t(0),1) Uniform(t(-1),2)
    VonMises(t(0),1e-7) VonMises(t(0),2) VonMises(t(0),40) GeneralizedPareto(t(1),2,.1) GeneralizedPareto(t(1),2,0)
    GeneralizedPareto(t(1),2,-.4) Exponential(t(1.5)) Exponential(t(.4)) Gamma(t(2.5),1.5) Gamma(t(.8),3) Chi2(t(5))
    InverseGamma(t(7),2) InverseGamma(t(6),3) FisherSnedecor(t(5),14) LogNormal(t(.2),.5) LogNormal(t(-.2),.7)
    HalfNormal(t(1.5)) HalfNormal(t(.6)) HalfCauchy(t(1.5)) HalfCauchy(t(.6)) Pareto(t(.2),7) Pareto(t(1.5),6)
    Weibull(t(1.5),2.5) Weibull(t(1.5),.8) Beta(t(2),3.5) Beta(t(1.5),1.2) Kumaraswamy(t(2),3.5)
    ContinuousBernoulli(t(.2)) ContinuousBernoulli(t(.5)) ContinuousBernoulli(t(.5002)) ContinuousBernoulli(t(.6))
    ContinuousBernoulli(logits=t(40)) LogitRelaxedBernoulli(t(.7),t(.3)) RelaxedBernoulli(t(2),t(.3))
    TransformedDistribution(Gumbel(t(0),1),AffineTransform(1,t(-2)))
    MixtureSameFamily(Categorical(t([1,3])),Normal(t([-1,1]),t([1,.7])))
""".split()  # noqa: SIM905
COUNTS = """
    Bernoulli(t(.3)) Bernoulli(logits=t(1)) Binomial(9,t(.35)) Binomial(9,logits=t(1)) NegativeBinomial(3.5,t(.4))
    Geometric(t(.3)) Geometric(logits=t(.5)) Poisson(t(3.5)) Poisson(t(.6)) Categorical(t([1,2,5]))
    Categorical(logits=t([1,0,-1]))
""".split()  # noqa: SIM905


def ends_of(d):
    if isinstance(d, D.VonMises):
        return -math.pi, math.pi
    support = getattr(d.support, "base_constraint", d.support)
    return float(getattr(support, "lower_bound", -math.inf)), float(getattr(support, "upper_bound", math.inf))


def nodes(low, high):
    """Points and weights of double-exponential quadrature. The real line is split at the kink of the Laplaces."""
    if low == -math.inf:
        x, weights = nodes(0, math.inf)
        return (np.r_[0.5 - x, 0.5 + x], np.r_[weights, weights]) if high == math.inf else (high - x, weights)
    step = np.arange(-4, 4, 1 / 64)
    ratio, slope = np.exp(np.sinh(step) * 1.6), np.cosh(step) * 1.6 / 64
    if high == math.inf:
        x, weights = low + ratio, ratio * slope
    else:
        x, weights = low + (high - low) * ratio / (1 + ratio), (high - low) * ratio / (1 + ratio) ** 2 * slope
    is_inside = (x > low) & (x < high)
    return x[is_inside], weights[is_inside]


def masses(d, high=None):
    """Points, the probability that each stands for, and the log density there."""
    if d.support.is_discrete:
        x = read(d.enumerate_support()) if d.has_enumerate_support else np.arange(200.0)
        weights = np.ones(len(x))
    else:
        x, weights = nodes(ends_of(d)[0], ends_of(d)[1] if high is None else high)
    log_density = read(d.log_prob(t(x)))
    matters = log_density > -300
    return x[matters], (weights * np.exp(log_density))[matters], log_density[matters]


def known(compute):
    try:
        return float(compute())
    except NotImplementedError:
        return None


@pytest.mark.parametrize("code", CONTINUOUS + COUNTS)
def test_statistics_are_those_of_the_density(code):
    d = make(code)
    x, mass, log_density = masses(d)
    close(mass.sum(), 1)
    mean = mass @ x
    variance = 1 - mass @ np.cos(x) if isinstance(d, D.VonMises) else mass @ (x - mean) ** 2
    wanted = {"mean": mean, "variance": variance, "stddev": math.sqrt(variance), "entropy()": -mass @ log_density}
    for name, want in wanted.items():
        got = known(lambda name=name: eval(f"d.{name}", {"d": d}))
        if got is not None and (name == "entropy()" or not isinstance(d, D.Cauchy | D.HalfCauchy | D.Categorical)):
            close(got, want, 1e-6)
    mode = known(lambda: d.mode)
    if mode is not None and not isinstance(d, D.Uniform):
        assert (
            read(d.log_prob(t(x[np.argmax(log_density)])))
            <= read(d.log_prob(t(max(mode, 1e-30) if mode == 0 and not d.support.is_discrete else mode))) + 1e-9
        )


@pytest.mark.parametrize("code", CONTINUOUS + COUNTS)
def test_samples_and_quantiles_follow_the_density(code):
    d = make(code)
    drawn = d.sample((20_000,))
    assert d.support.check(drawn).all()
    for share in (0.05, 0.3, 0.5, 0.9):
        x = np.quantile(read(drawn), share, method="lower")
        if d.support.is_discrete:
            points, mass, _ = masses(d)
            below = mass[points <= x].sum()
        elif isinstance(d, D.Laplace) and x > 0.5:
            below = 1 - masses(d, 1 - x)[1].sum()
        else:
            below = masses(d, x)[1].sum()
        assert (read(drawn) <= x).mean() == pytest.approx(below, abs=0.013)
        if (cdf := known(lambda x=x: d.cdf(t(x)))) is not None:
            close(cdf, below, 1e-6)
        if (quantile := known(lambda below=below: d.icdf(t(below)))) is not None:
            close(quantile, x, 1e-5)


def test_every_divergence_is_its_integral():
    members = [make(code) for code in CONTINUOUS + COUNTS]
    compared = set()
    for p in members:
        x, mass, log_p = masses(p)
        for q in members:
            got = known(lambda p=p, q=q: D.kl_divergence(p, q))
            if got is None:
                continue
            compared.add((type(p).__name__, type(q).__name__))
            (p_low, p_high), (q_low, q_high) = ends_of(p), ends_of(q)
            is_covered = q.support.check(t(x)).all() and (p.support.is_discrete or q_low <= p_low <= p_high <= q_high)
            want = mass @ (log_p - read(q.log_prob(t(x)))) if is_covered else math.inf
            assert got == pytest.approx(want, rel=1e-6, abs=1e-6), (p, q)
    untested = set(kl_pairs()) - compared
    assert {p for p, _ in untested} == {"Dirichlet", "MultivariateNormal", "OneHotCategorical"}


LOWER = "t([[1,0,0],[.5,2,0],[-1,.3,.7]])"
VECTORS = [
    ("Dirichlet(t([2,3,4]))", "Dirichlet(t([3,3,2]))"),
    (
        f"MultivariateNormal(t([1,0,-1]),scale_tril={LOWER})",
        f"MultivariateNormal(t([0,1,0]),scale_tril={LOWER}+.1*{LOWER}**2)",
    ),
    ("OneHotCategorical(t([1,2,3]))", "OneHotCategoricalStraightThrough(t([2,2,1]))"),
    ("Multinomial(7,t([1,2,3,1,2]))", "Multinomial(7,t([2,2,3,1,2]))"),
    ("Independent(Normal(t([1,2]),1),1)", "Independent(Normal(t([1,2.5]),1.2),1)"),
    ("LogisticNormal(t([0,1]),1)", "LogisticNormal(t([.3,1]),.9)"),
    ("RelaxedOneHotCategorical(t(1),t([1,2,3]))", "RelaxedOneHotCategorical(t(1.3),t([2,2,3]))"),
    ("LKJCholesky(4,t(1.5))", "LKJCholesky(4,t(2))"),
]


@pytest.mark.parametrize(("code", "other"), VECTORS)
def test_vectors_agree_with_their_samples(code, other):
    p, q = make(code), make(other)
    x = p.sample((40_000,))

    def is_mean_of(value, terms):
        terms = read(terms)
        return (abs(read(value) - terms.mean(0)) <= 4.5 * terms.std(0) / 200 + 1e-12).all()

    assert is_mean_of(t(1), (q.log_prob(x) - p.log_prob(x)).exp())
    if known(lambda: p.mean.sum()) is not None:
        assert is_mean_of(p.mean, x) and is_mean_of(p.variance, (x - p.mean) ** 2)
    if known(p.entropy) is not None:
        assert is_mean_of(p.entropy(), -p.log_prob(x))
    if known(lambda: D.kl_divergence(p, q)) is not None:
        assert is_mean_of(D.kl_divergence(p, q), p.log_prob(x) - q.log_prob(x))


def test_a_multivariate_normal_has_numpys_density():
    rng = np.random.default_rng(0)
    lower, loc, x = np.tril(rng.uniform(0.5, 1, (2, 7, 7))), rng.normal(size=(3, 1, 7)), rng.normal(size=7)
    d, covariance = D.MultivariateNormal(t(loc), scale_tril=t(lower)), lower @ lower.mT
    distance = np.einsum("...i,...ij,...j", x - loc, np.linalg.inv(covariance), x - loc)
    close(d.log_prob(t(x)), -(distance + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2)
    close(d.covariance_matrix, np.broadcast_to(covariance, (3, 2, 7, 7)))
    close(d.precision_matrix, np.broadcast_to(np.linalg.inv(covariance), (3, 2, 7, 7)))


@pytest.mark.parametrize("code", CONTINUOUS[::2] + COUNTS + [code for code, _ in VECTORS])
def test_batches_expand_copy_and_map(code):
    d = make(code)
    x = d.sample((2,))
    larger = pickle.loads(pickle.dumps(copy.deepcopy(d.expand((3, 1)))))
    assert type(larger) is type(d) and repr(larger).startswith(type(d).__name__)
    assert larger.sample((4,)).shape == (4, 3, 1, *d.event_shape)
    assert larger.sample((0,)).shape == (0, 3, 1, *d.event_shape)
    close(larger.log_prob(x), np.broadcast_to(read(d.log_prob(x)), (3, 2)))
    close(plait.vmap(d.log_prob)(x), read(d.log_prob(x)))
    drawn = plait.vmap(lambda _: d.sample((30,)), randomness="different")(x)
    assert not plait.equal(drawn[0], drawn[1])


@pytest.mark.parametrize(
    "code",
    """
    Normal(a,a) Cauchy(a,a) Laplace(a,a) Gumbel(a,a) Uniform(-a,a) GeneralizedPareto(a,a,a-1.5) Exponential(a)
    LogNormal(a,a) HalfNormal(a) HalfCauchy(a) Pareto(a,a) Weibull(a,a) Kumaraswamy(a,a)
    ContinuousBernoulli(logits=a-1.5)
    RelaxedBernoulli(a,logits=a) RelaxedOneHotCategorical(a[0],a) LogisticNormal(a,a)
    MultivariateNormal(a,scale_tril=a.outer(a).tril())
    """.split(),  # noqa: SIM905
)
def test_draws_and_densities_have_their_derivatives(code):
    def drawn_and_rated(a):
        plait.manual_seed(1)
        d = eval(code, vars(D) | {"a": a})
        x = d.rsample((2,))
        return x.sum() + d.log_prob(x).sum()

    a = t([1.5, 2.5], requires_grad=True)
    assert plait.autograd.gradcheck(drawn_and_rated, (a,), atol=1e-4)
    close(plait.func.jacfwd(drawn_and_rated, randomness="same")(a), read(plait.func.grad(drawn_and_rated)(a)))
    assert not eval(code, vars(D) | {"a": a}).sample().requires_grad


@pytest.mark.parametrize("code", ["Gamma(a,2)", "Beta(a,3)", "InverseGamma(a,2)", "FisherSnedecor(9,3*a)", "Chi2(a)"])
def test_implicit_gradients_are_unbiased(code):
    a = t(5, requires_grad=True)
    d = eval(code, vars(D) | {"a": a})
    (want,) = plait.autograd.grad(d.mean, a, retain_graph=True)
    (got,) = plait.autograd.grad(d.rsample((20_000,)).mean(), a)
    assert got.item() == pytest.approx(want.item(), rel=0.04)


def test_impossible_outcomes_leave_the_others_finite():
    logits = t([0, -math.inf, 0], requires_grad=True)
    masked, full = D.Categorical(logits=logits), D.Categorical(t([1, 2, 1]))
    total = masked.entropy() + D.kl_divergence(masked, full) + D.Multinomial(2, logits=logits).log_prob(t([1, 0, 1]))
    close(total, math.log(2))
    total.backward()
    close(logits.grad, [0, 0, 0])
    assert D.kl_divergence(full, masked) == math.inf and (masked.sample((500,)) != 1).all()
    close(D.Bernoulli(logits=t([math.inf, -math.inf])).log_prob(t([[1], [0]])), [[0, -math.inf], [-math.inf, 0]])
    close(D.Geometric(t(1)).log_prob(t(0)), 0)
    assert D.NegativeBinomial(0, t(0.5)).sample((5,)).tolist() == [0] * 5


def test_float32_keeps_its_digits_in_tails_and_large_counts():
    x = plait.tensor
    assert D.Normal(0, 1).cdf(x(-10.0)).item() == pytest.approx(math.erfc(10 / math.sqrt(2)) / 2, rel=1e-4)
    close(D.Binomial(10**6, logits=0.0).log_prob(x(5e5)), -math.log(math.pi * 5e5) / 2, 1e-6)
    close(D.StudentT(1e7).log_prob(x(0.0)), -math.log(2 * math.pi) / 2, 1e-6)
    assert D.VonMises(0, 1e6).variance.item() == pytest.approx(5e-7, rel=1e-4)
    assert D.Multinomial(10**7, x([1.0, 2, 1])).sample().sum() == 10**7
    assert D.Categorical(plait.rand(20, 100_000)).sample().shape == (20,)


def test_tiny_concentrations_land_in_the_corners():
    drawn = read(D.Beta(1e-4, 3e-4).sample((4000,)))
    close([(drawn > 0.99).mean(), (drawn < 0.01).mean()], [0.25, 0.75], 0.03)


@pytest.mark.parametrize(
    "code",
    """
    ExpTransform() SigmoidTransform() SoftplusTransform() TanhTransform() PowerTransform(t(-1.5)) ExpTransform().inv
    AffineTransform(1,-2) AffineTransform(1,t(3),event_dim=1) StickBreakingTransform() CorrCholeskyTransform()
    ReshapeTransform([6],[2,3]) CumulativeDistributionTransform(Normal(t(0),2)) IndependentTransform(ExpTransform(),1)
    ComposeTransform([ExpTransform(),StickBreakingTransform()])
    ComposeTransform([ExpTransform(),TanhTransform().inv.inv])
    CatTransform([ExpTransform(),TanhTransform()],-1,[2,4]) StackTransform([ExpTransform(),TanhTransform()]*3)
    """.split(),  # noqa: SIM905
)
def test_a_transform_has_its_inverse_and_its_jacobian(code):
    f, x = make(code), plait.linspace(0.1, 1.2, 6, dtype=plait.float64)
    y = f(x)
    assert f.bijective and f.codomain.check(y).all() and f == f.inv.inv
    assert f.forward_shape(x.shape) == y.shape and f.inverse_shape(y.shape) == x.shape
    close(f.inv(y), read(x))

    def free_part(x):
        return tril_matrix_to_vec(f(x), -1) if "Corr" in code else f(x).flatten()[:6]

    log_det = np.linalg.slogdet(read(plait.func.jacrev(free_part)(x)))[1]
    close(f.log_abs_det_jacobian(x, y).sum(), log_det)
    close(f.inv.log_abs_det_jacobian(y, x).sum(), -log_det)
    cached = f.with_cache()
    assert cached.inv(cached(x)) is x


@pytest.mark.parametrize("diag", [-2, -1, 0, 1, 3])
def test_triangles_pack_and_unpack(diag):
    matrices = np.arange(32.0).reshape(2, 4, 4)
    packed = tril_matrix_to_vec(t(matrices), diag)
    close(packed, matrices[:, np.tri(4, k=diag, dtype=bool)])
    close(vec_to_tril_matrix(packed, diag), np.tril(matrices, diag))


def test_subclasses_take_part_in_the_built_in_compounds():
    class Cube(D.Transform):
        domain = codomain = constraints.real
        bijective, sign = True, 1

        def _call(self, x):
            return x**3

        def _inverse(self, y):
            return y.sign() * y.abs() ** (1 / 3)

        def log_abs_det_jacobian(self, x, y):
            return (3 * x**2).log()

    class Doubled(D.Normal):
        def log_prob(self, value):
            return 2 * super().log_prob(value)

    class Cubed(D.TransformedDistribution):
        def __init__(self, base):
            super().__init__(base, Cube(cache_size=1))

    base, x = Doubled(t([0, 1]), 1), t([1, 2])
    want = 2 * read(D.Normal(t([0, 1]), 1).log_prob(x)) - np.log([3, 12])
    close(D.Independent(Cubed(base), 1).log_prob(x**3), want.sum())
    assert type(base.expand((3, 2))) is Doubled
    with pytest.raises(NotImplementedError, match="its own expand"):
        Cubed(base).expand((3, 2))
    with pytest.raises(ZeroDivisionError):
        D.Independent(type("Faulty", (D.Normal,), {"entropy": lambda _: 1 / 0})(x, 1), 1).entropy()

    close(D.kl_divergence(base, base), [0, 0])
    D.register_kl(Doubled, D.Normal)(lambda p, q: t(7))
    assert D.kl_divergence(base, base) == 7
    base.scale = t([2, 2])
    close(base.variance, [4, 4])


def test_an_exponential_family_needs_only_its_normaliser():
    class Waiting(D.ExponentialFamily):
        arg_constraints = {"rate": constraints.positive}  # noqa: RUF012
        _mean_carrier_measure = 0
        _natural_params = property(lambda self: (-self.rate,))

        def __init__(self, rate):
            self.rate = rate
            super().__init__(rate.shape)

        def _log_normalizer(self, x):
            return -(-x).log()

    rate = t([0.5, 2], requires_grad=True)
    close(Waiting(rate).entropy(), 1 - np.log([0.5, 2]))
    close(plait.autograd.grad(Waiting(rate).entropy().sum(), rate)[0], [-2, -0.5])
    close(
        D.kl_divergence(Waiting(rate), Waiting(t(1))), read(D.kl_divergence(D.Exponential(rate), D.Exponential(t(1))))
    )
    with pytest.raises(ValueError, match="Waiting: rate must satisfy"):
        Waiting(-rate)


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("Normal(0, t([1, -2]))", ValueError, "scale .* not -2"),
        ("Normal(t([0, 0]), t([1, 1, 1]))", ValueError, r"\[2\] and \[3\]"),
        ("Normal('0', 1)", ValueError, "tensor or a number"),
        ("Normal(0, 1).sample((-1,))", ValueError, "-1"),
        ("Normal(t([0, 0]), 1).expand((3,))", ValueError, r"\[2\] and \[3\]"),
        ("Uniform(1, 1)", ValueError, "low"),
        ("Geometric(0)", ValueError, "probs"),
        ("Bernoulli()", ValueError, "either probs or logits"),
        ("Bernoulli(.5).log_prob(t(.5))", ValueError, "Boolean"),
        ("Categorical(t(1))", ValueError, "dimensions"),
        ("Categorical(t([1, -2]))", ValueError, "simplex"),
        ("Categorical(t([1, 1]), validate_args=False).log_prob(t(2))", IndexError, "2"),
        ("Dirichlet(t([1, 1])).log_prob(t([1]))", ValueError, "event"),
        ("Multinomial(t(2), t([1, 1]))", TypeError, "one integer"),
        ("Multinomial(-1, t([1, 1]))", ValueError, "total_count"),
        ("LKJCholesky(1)", ValueError, "dim"),
        ("VonMises(0, -1, validate_args=False).sample()", ValueError, "concentration"),
        ("Binomial(t([1, 2]), .5).entropy()", NotImplementedError, "one total_count"),
        ("Poisson(1).rsample()", NotImplementedError, "rsample"),
        ("Independent(Normal(0, 1), 1)", ValueError, "dimensions"),
        ("Independent(Normal(0, 1), -1)", ValueError, "-1"),
        ("MixtureSameFamily(Categorical(t([1, 1])), Normal(t([0]), 1))", ValueError, "2 weights"),
        ("TransformedDistribution(Normal(0, 1), SoftmaxTransform())", ValueError, "dimensions"),
        ("TransformedDistribution(Normal(0, 1), [abs])", ValueError, "Transform"),
        ("CatTransform([ExpTransform()], 0, [2])(t([1, 2, 3]))", ValueError, "3"),
        ("CorrCholeskyTransform()(t([1, 2]))", ValueError, "2 elements"),
        ("MultivariateNormal(t([0]), t([[1]]))", NotImplementedError, "scale_tril"),
        ("MultivariateNormal(t([0]), scale_tril=t([[-1]]))", ValueError, "lower_cholesky"),
        ("kl_divergence(Normal(0, 1), Poisson(1))", NotImplementedError, "register_kl"),
        ("biject_to(constraints.boolean)", NotImplementedError, "Boolean"),
    ],
)
def test_a_mistake_is_named(code, error, words):
    with pytest.raises(error, match=words):
        make(code)


def test_each_class_is_also_in_its_own_module():
    assert importlib.import_module("plait.distributions.log_normal").LogNormal is D.LogNormal
