"""Every distribution, transform, constraint and divergence beside PyTorch's."""

import importlib
import pkgutil

import numpy as np
import pytest
import torch

import plait

# `a` and `b` are positive, `p` is a probability, and all three are [2, 3] and take gradients.
DISTRIBUTIONS = """
    Bernoulli(p) Bernoulli(logits=a-1) Beta(a,b) Binomial(7,p) Binomial(7,logits=a-1) Categorical(a)
    Categorical(logits=a)
    Cauchy(a,b) Chi2(a) ContinuousBernoulli(p) ContinuousBernoulli(logits=a+1) Dirichlet(a) Exponential(a)
    FisherSnedecor(3*a,3*b) Gamma(a,b) GeneralizedPareto(a,b,p-.3) Geometric(p) Geometric(logits=a) Gumbel(a,b)
    HalfCauchy(a) HalfNormal(a) Independent(Normal(a,b),1) InverseGamma(2*a,b) Kumaraswamy(a,b) LKJCholesky(3,a)
    Laplace(a,b) LogNormal(a,b) LogisticNormal(a,b) Multinomial(5,a) Multinomial(5,logits=a) NegativeBinomial(3*a,p)
    NegativeBinomial(4,logits=a-1) Normal(a,b) Normal(a,2) Normal(1,2) OneHotCategorical(a)
    OneHotCategoricalStraightThrough(logits=a) Pareto(a,2*b) Poisson(a) RelaxedBernoulli(b[0,0],p) StudentT(2*a,b,p)
    RelaxedOneHotCategorical(b[0,0],a) Uniform(p/4,p/4+.5) Uniform(-a,1+b) VonMises(a,3*b) Weibull(a,1+b)
    MultivariateNormal(a,scale_tril=(b.T@b).tril()) MixtureSameFamily(Categorical(p),Normal(a,b))
    MixtureSameFamily(Categorical(p[:,0]),Independent(Gamma(a,b),1))
    TransformedDistribution(Normal(a,b),AffineTransform(p,-b))
    TransformedDistribution(Normal(p,p),[TanhTransform(),AffineTransform(a,b)])
    TransformedDistribution(Normal(a[0],b[0]),[AffineTransform(p,b),StickBreakingTransform()])
    relaxed_bernoulli.LogitRelaxedBernoulli(b[0,0],logits=a) relaxed_categorical.ExpRelaxedCategorical(b[0,0],a)
""".split()  # noqa: SIM905
QUANTITIES = """
    d.batch_shape d.event_shape d.has_enumerate_support d.mean d.mode d.variance d.stddev d.entropy() d.perplexity()
    d.log_prob(x) d.cdf(x) d.icdf(p) d.enumerate_support() d.enumerate_support(False) d.probs d.logits d.param_shape
    d.support.is_discrete d.support.event_dim d.support.check(x+.5) type(d.support).__name__ sorted(d.arg_constraints)
    d.sample((4,)).shape str(d.sample().dtype).split(".")[-1] d.rsample().requires_grad d.base_dist.batch_shape
    d.expand((5,*d.batch_shape)).log_prob(x[0]) d.log_survival_function(x) d.log_cdf(x) d.scale_tril d.covariance_matrix
    d.precision_matrix [isinstance(d,k)for(k)in(ExponentialFamily,TransformedDistribution,Gamma,Distribution)]
""".split()  # noqa: SIM905
# docs/distributions.md lists these.
DIFFERENT = {("Kumaraswamy", "d.mode"), ("MultivariateNormal", "sorted(d.arg_constraints)")}
# PyTorch's Bessel functions there are good to seven digits, and it adds a float32 term to that entropy.
ROUGH = ("VonMises", "Multinomial")

TRANSFORMS = """
    AbsTransform() AffineTransform(a,-b) AffineTransform(1,2,event_dim=1) CorrCholeskyTransform() ExpTransform()
    CatTransform([ExpTransform(),TanhTransform()],-1,[1,2]) ComposeTransform([ExpTransform(),StickBreakingTransform()])
    CatTransform([IndependentTransform(ExpTransform(),1),TanhTransform()],0) ExpTransform().inv identity_transform
    CumulativeDistributionTransform(Normal(a,b)) IndependentTransform(ExpTransform(),2) PowerTransform(b)
    ReshapeTransform([2,3],[6]) SigmoidTransform() SoftmaxTransform() SoftplusTransform() StickBreakingTransform()
    StackTransform([ExpTransform(),TanhTransform()]) TanhTransform(cache_size=1) StickBreakingTransform().inv.inv
    ComposeTransform([AffineTransform(1,-2),SoftplusTransform()]).inv LowerCholeskyTransform()
    PositiveDefiniteTransform()
""".split()  # noqa: SIM905
OF_TRANSFORMS = """
    f(x) f.inv(f(x)*1) f.log_abs_det_jacobian(x,f(x)) f.bijective f.sign f.event_dim repr(f.domain) repr(f.codomain)
    f.domain.event_dim f.codomain.event_dim tuple(f.forward_shape(x.shape)) tuple(f.inverse_shape(f(x).shape)) repr(f)
""".split()  # noqa: SIM905
CONSTRAINTS = """
    boolean corr_cholesky greater_than(a) greater_than_eq(1) half_open_interval(0,1) independent(positive,1)
    interval(p,3)
    integer_interval(0,1) less_than(1) lower_cholesky lower_triangular multinomial(2) nonnegative nonnegative_integer
    one_hot positive positive_integer real real_vector simplex square symmetric unit_interval
    cat([real,positive],1,[1,2])
    stack([real,positive,real],-1) MixtureSameFamilyConstraint(positive)
""".split()  # noqa: SIM905


def scope(library):
    rng = np.random.default_rng(0)
    ranges = {"a": (0.3, 2.5), "b": (0.3, 2.5), "p": (0.1, 0.9)}
    leaves = {name: library.tensor(rng.uniform(*ends, (2, 3)), requires_grad=True) for name, ends in ranges.items()}
    return vars(library.distributions) | leaves | {"library": library}


def outcome(code, names):
    """The value, and its gradients if PyTorch's are all finite."""
    value = eval(code, names)
    if not isinstance(value, names["library"].Tensor):
        return [tuple(value) if isinstance(value, tuple) else value]
    results = [value.detach().numpy()]
    if value.requires_grad and np.isfinite(results[0]).all():
        leaves = [names[name] for name in "abp"]
        weights = names["library"].tensor(np.cos(np.arange(value.numel())).reshape(value.shape))
        found = names["library"].autograd.grad((value * weights).sum(), leaves, allow_unused=True, retain_graph=True)
        results += [np.zeros((2, 3)) if g is None else g.numpy() for g in found]
    return results


def faults(codes, ours, theirs, tolerance=1e-9):
    """Whatever PyTorch cannot compute is left out."""
    for code in codes:
        try:
            want = outcome(code, theirs)
        except (NotImplementedError, AttributeError, ValueError, RuntimeError):
            continue
        try:
            got = outcome(code, ours)
            for mine, other in zip([*got, *[np.zeros((2, 3))] * 3], want, strict=False):
                if isinstance(other, np.ndarray):
                    loose = tolerance if other.dtype == np.float64 else 1e-5
                    np.testing.assert_allclose(mine, other, rtol=loose, atol=loose, strict=True)
                else:
                    assert mine == other, f"{mine} is not {other}"
        except Exception as error:
            yield f"{code}: {error}"


@pytest.mark.parametrize("code", DISTRIBUTIONS)
def test_a_distribution(code):
    ours, theirs = scope(plait), scope(torch)
    torch.manual_seed(0)
    x = eval(code, theirs).sample((2,)).numpy()
    for names in (ours, theirs):
        names |= {"d": eval(code, names), "x": names["library"].tensor(x)}
    name = code.partition("(")[0]
    codes = [quantity for quantity in QUANTITIES if (name, quantity) not in DIFFERENT]
    assert not "\n".join(faults(codes, ours, theirs, 1e-5 if name in ROUGH else 1e-9))


@pytest.mark.parametrize("p", DISTRIBUTIONS)
def test_its_divergences(p):
    others = [q.replace("(a,b", "(b,a").replace("(a)", "(b)").replace("(p)", "(1-p)") for q in DISTRIBUTIONS]
    # PyTorch's result for disjoint supports has only the shape of p.
    codes = [f"kl_divergence({p},{q})" for q in others if "Normal(1,2)" not in (p, q)]
    assert not "\n".join(faults(codes, scope(plait), scope(torch)))


@pytest.mark.parametrize("code", TRANSFORMS)
def test_a_transform(code):
    ours, theirs = scope(plait), scope(torch)
    for names in (ours, theirs):
        is_of_matrices = code.startswith(("Lower", "Positive"))
        names |= {"f": eval(code, names), "x": eval("p.T @ p" if is_of_matrices else "p", names)}
    codes = [each for each in OF_TRANSFORMS if not (code.startswith("Positive") and "inv(" in each)]
    assert not "\n".join(faults(codes, ours, theirs))


@pytest.mark.parametrize("code", CONSTRAINTS)
def test_a_constraint_and_the_maps_onto_it(code):
    ours, theirs = scope(plait), scope(torch)
    for names in (ours, theirs):
        names["c"] = eval(code, vars(names["constraints"]) | {name: names[name] for name in "abp"})
    values = ["a", "a-1", "p.round()", "a.softmax(-1)", "a.T@a", "(a.T@a).tril()", "library.eye(3)", "(a-1).log()"]
    codes = [*(f"c.check({value})" for value in values), "c.is_discrete", "c.event_dim"]
    codes += [f"{onto}(c)(a)" for onto in ("biject_to", "transform_to")]
    assert not "\n".join(faults(codes, ours, theirs))


def test_every_name_is_there_and_compared():
    factorised = {"LowRankMultivariateNormal", "Wishart"}
    for module in pkgutil.iter_modules(torch.distributions.__path__):
        names = set(importlib.import_module(f"torch.distributions.{module.name}").__all__) - factorised
        assert not names or names <= set(dir(importlib.import_module(f"plait.distributions.{module.name}")))
    written = " ".join([*DISTRIBUTIONS, *TRANSFORMS, *QUANTITIES, "kl_divergence register_kl biject_to transform_to"])
    assert not [name for name in set(torch.distributions.__all__) - factorised if name not in written]
