"""Sorts, scans, searches, distances and random numbers under the transforms: the paths that small operands miss."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import plait
from plait.func import grad, jvp, vjp, vmap

LONG = 2**19 + 3  # more than a slab
init = plait.nn.init


def normal(*shape, seed=0):
    return plait.tensor(np.random.default_rng(seed).standard_normal(shape))


def close(got, expected, tolerance=1e-9):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert plait.allclose(got, expected, rtol=tolerance, atol=tolerance, equal_nan=True)


def matches_a_loop(f, *batches, tolerance=1e-9):
    """With each choice of operands to map over; the others are their first example."""
    for dims in itertools.product([0, None], repeat=len(batches)):
        if 0 in dims:
            given = [x if dim == 0 else x[0] for x, dim in zip(batches, dims, strict=True)]
            each = [
                f(*(x[i if dim == 0 else 0] for x, dim in zip(batches, dims, strict=True)))
                for i in range(len(batches[0]))
            ]
            close(vmap(f, in_dims=dims)(*given), plait.stack(each), tolerance)


def pulled_back(f):
    return lambda x, g: vjp(f, x)[1](g)[0]


POINTS = normal(3, 4, seed=7)
SMOOTH = {
    "sort": lambda x: x.sort(0, descending=True).values,
    "sort of a transpose": lambda x: x.T.sort(0).values,
    "sort of a number": lambda x: x[0, 0].sort().values,
    "topk": lambda x: x.topk(2).values,
    "cumsum": lambda x: x.cumsum(0),
    "cumsum of a number": lambda x: x[0, 0].cumsum(0),
    "cumprod": lambda x: x.cumprod(0),
    "cumprod with a zero": lambda x: (x - x.detach() * plait.eye(5, 4)).cumprod(1),
    "in-place scans": lambda x: x.clone().cumprod_(1).cumsum_(0),
    "prod": lambda x: x.prod(0),
    "amax": lambda x: x.amax(1),
    "max": lambda x: x.max(0).values,
    "max of a number": lambda x: x[0, 0].max(0).values,
    "var": lambda x: x.var(0, keepdim=True),
    "std": lambda x: x.std(),
    "norm": lambda x: x.norm(3, 1),
    "median": lambda x: x.median(0).values + x.median(),
    "quantile": lambda x: x.quantile(x[0, :2].sigmoid(), 0),
    "bincount": lambda x: plait.bincount(plait.tensor([0, 2, 2, 5]), x[0]),
    "cdist": lambda x: plait.cdist(x[:3], x[3:]) + plait.cdist(x[:3], POINTS[:2]) + plait.cdist(POINTS, x[3:]),
    "cdist of wide points": lambda x: plait.cdist(x.repeat(4, 8), POINTS.repeat(6, 8)),
    "cdist 3": lambda x: plait.cdist(x[:3], x[3:], 3),
    "cdist by product": lambda x: plait.cdist(x, POINTS, compute_mode="use_mm_for_euclid_dist"),
}


@pytest.mark.parametrize("name", SMOOTH)
def test_values_and_gradients_match_a_loop(name):
    f, x = SMOOTH[name], normal(3, 5, 4)
    matches_a_loop(f, x)
    close(vmap(vmap(f))(plait.stack([x, -x])), plait.stack([vmap(f)(x), vmap(f)(-x)]))
    g = normal(3, *f(x[0]).shape, seed=1)
    matches_a_loop(pulled_back(f), x, g)
    close(pulled_back(vmap(f))(x, g), vmap(pulled_back(f))(x, g))
    assert vmap(f)(x[:0]).shape == g[:0].shape


@pytest.mark.parametrize("name", [name for name in SMOOTH if "zero" not in name])
def test_tangents_of_both_orders_match_finite_differences(name):
    x, t = normal(5, 4), normal(5, 4, seed=1)

    def slope(f):
        return lambda x: jvp(f, (x,), (t,))[1]

    def check(f):
        close(slope(f)(x), (f(x + 1e-6 * t) - f(x - 1e-6 * t)) / 2e-6, 1e-5)

    def f(x):
        return SMOOTH[name](x).sin()

    gradient = grad(lambda x: f(x).sum())
    for function in (f, slope(f), gradient):
        check(function)
    close(grad(lambda x: slope(f)(x).sum())(x), slope(gradient)(x))
    matches_a_loop(lambda x, t: jvp(f, (x,), (t,))[1], normal(2, 5, 4), normal(2, 5, 4, seed=1))


def test_products_with_a_zero_have_their_tangents():
    x, t = plait.tensor([2.0, 0.0, 3.0]), plait.tensor([1.0, 10.0, 100.0])
    assert jvp(lambda x: x.cumprod(0), (x,), (t,))[1].tolist() == [1, 20, 60]
    assert jvp(plait.prod, (x,), (t,))[1].item() == 60


def test_ties_share_a_tangent():
    x, t = plait.tensor([1.0, 3.0, 3.0]), plait.tensor([np.inf, 2.0, 4.0])
    assert [jvp(f, (x,), (t,))[1].item() for f in (plait.amax, plait.median)] == [3, 3]


def test_a_nan_concerns_only_its_own_example():
    x = normal(3, 5)
    x[1, 2] = np.nan
    matches_a_loop(lambda x: x.median(0).values, x)
    matches_a_loop(plait.quantile, x, plait.tensor([[0.1, 0.9], [0.5, 0.0], [1.0, 0.3]], dtype=x.dtype))


def test_long_rows_and_slabs():
    x = normal(2, LONG).float()
    for f in (lambda x: x.topk(40).indices, plait.median, lambda x: x.histc(7, -1, 2)):
        matches_a_loop(f, x)
    matches_a_loop(lambda s, x: plait.searchsorted(s, x, out_int32=True), normal(2, 5).float().sort().values, x)
    matches_a_loop(grad(lambda x: x.max(0).values), x[:, :40])
    a, b = normal(2, 750, 2), normal(2, 720, 2, seed=1)
    matches_a_loop(grad(lambda b, a: plait.cdist(a, b).sum()), b, a)
    matches_a_loop(plait.cdist, a.half(), b.half())


@pytest.mark.parametrize(("rows", "values"), [((6,), ()), ((6,), (4,)), ((6,), (2, 3)), ((2, 6), (2, 3)), ((0,), (2,))])
def test_searches(rows, values):
    sequence, x = normal(3, *rows), normal(3, *values, seed=1)
    matches_a_loop(plait.searchsorted, sequence.sort().values, x)
    matches_a_loop(lambda s, x: plait.searchsorted(s, x, sorter=s.argsort(), right=True), sequence, x)


def test_a_search_promotes_a_number_as_it_does_outside():
    tenths = plait.tensor([[0.1, 0.2], [0.0, 0.1]])
    matches_a_loop(
        lambda s, x: plait.searchsorted(s, x, right=True), tenths, plait.full((2,), 0.1, dtype=plait.float64)
    )
    for number in (2, 2.5, 1000):
        matches_a_loop(
            lambda s, x=number: plait.bucketize(x, s), plait.tensor([[1, 2, 3], [2, 2, 9]], dtype=plait.int8)
        )


def test_a_mapped_place_indexes_as_an_integer_does():
    x, places, several = normal(2, 2, 3, 4, 4), plait.tensor([1, 0]), plait.tensor([1, 0, 1])
    for f in (lambda x, i: x[0, :, i], lambda x, i: x[:, i, several], lambda x, i: x[several, :, i]):
        matches_a_loop(f, x, places)
    with pytest.raises(IndexError, match="ambiguous"):
        vmap(lambda x, i: x[i, :, several])(x, places)


@pytest.mark.parametrize(
    "f",
    [
        plait.unique,
        lambda x: x.float().unique(),
        lambda x: x.unique(dim=0),
        plait.bincount,
        plait.nonzero,
        lambda x: x[x > 1],
        lambda x: x.repeat_interleave(x),
        lambda x: x.repeat_interleave(x[0]),
        lambda x: x.tolist(),
        lambda x: x.numpy(),
        lambda x: float(x[0]),
        lambda x: bool(x[0]),
        lambda x: [0, 1, 2, 3][x[0]],
        lambda x: plait.tensor([x[0]]),
        lambda x: plait.add(x, 1, out=plait.zeros(3)),
        lambda x: setattr(plait.zeros(3), "data", x),
        np.from_dlpack,
        pickle.dumps,
        copy.deepcopy,
    ],
)
def test_what_reads_a_batch_raises(f):
    with pytest.raises(ValueError, match="vmap"):
        vmap(f)(plait.tensor([[1, 2, 2], [3, 0, 1]]))


def test_a_batch_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="vmap"):
        vmap(lambda x: plait.save({"x": x}, tmp_path / "x.npz"))(normal(2, 3))
    assert not list(tmp_path.iterdir())


def step(x):
    weight = plait.zeros_like(x).requires_grad_()
    weight.grad = x
    plait.optim.SGD([weight], lr=1).step()
    return weight


@pytest.mark.parametrize(
    "f", [step, np.asarray, np.from_dlpack, copy.copy, copy.deepcopy, lambda x: setattr(x, "data", x * 2)]
)
def test_what_would_lose_a_tangent_raises(f):
    with pytest.raises(RuntimeError, match="inside jvp"):
        jvp(lambda x: f(x * 1), (normal(3),), (normal(3),))


def test_a_tangent_is_not_read_as_a_plain_number():
    with pytest.raises(TypeError):
        jvp(lambda x: plait.add(x, x, alpha=x[0]), (normal(3),), (normal(3),))


def test_out_and_clipping_follow_the_transforms():
    def clipped(x):
        weight = plait.zeros_like(x).requires_grad_()
        weight.grad = plait.mul(x, 2, out=plait.empty_like(x))
        plait.nn.utils.clip_grad_norm_([weight], 1, error_if_nonfinite=True)
        return weight.grad

    x = plait.tensor([[3.0, 4.0], [0.1, 0.2]])
    close(vmap(clipped)(x), plait.tensor([[0.6, 0.8], [0.2, 0.4]]), 1e-5)
    close(jvp(clipped, (x[0],), (plait.tensor([1.0, 0.0]),))[1], plait.tensor([16 / 125, -12 / 125]), 1e-5)
    with pytest.raises(ValueError, match="vmap"):
        vmap(step)(x)


DRAWS = {
    "rand": lambda x: plait.rand(40),
    "randn_like": plait.randn_like,
    "randint": lambda x: plait.randint(2**62 + 1, (40,)),
    "randperm": lambda x: plait.randperm(40),
    "normal": lambda x: plait.normal(x, x),
    "bernoulli": plait.bernoulli,
    "bernoulli of shared odds": lambda x: plait.bernoulli(plait.full((40,), 0.5)),
    "multinomial": lambda x: plait.multinomial(x, 6),
    "multinomial with replacement": lambda x: plait.multinomial(x, 20, True),
    "multinomial of shared weights": lambda x: plait.multinomial(plait.ones(2, 9), 20, True),
    "multinomial of one": lambda x: plait.multinomial(plait.ones(20, 9), 1),
    "uniform_": lambda x: x.clone().uniform_(),
    "normal_": lambda x: x.clone().normal_(),
    "trunc_normal_": lambda x: init.trunc_normal_(x.clone()),
    "kaiming_uniform_": lambda x: init.kaiming_uniform_(x.clone()),
}


@pytest.mark.parametrize("name", DRAWS)
def test_randomness(name):
    draw, x = DRAWS[name], plait.full((3, 4, 10), 0.5)
    with pytest.raises(ValueError, match="randomness"):
        vmap(draw)(x)
    plait.manual_seed(0)
    alone = draw(x[0])
    plait.manual_seed(0)
    close(vmap(draw, randomness="same")(x), plait.stack([alone] * 3))
    twice = plait.cat([vmap(draw, randomness="different")(x) for _ in range(2)])
    assert len(twice.unique(dim=0)) == 6
    for outer, inner, distinct in [("same", "different", 3), ("different", "same", 2), ("different", "different", 6)]:
        nested = vmap(vmap(draw, randomness=inner), randomness=outer)(plait.stack([x, x]))
        assert len(nested.flatten(0, 1).unique(dim=0)) == distinct


@pytest.mark.parametrize("randomness", ["same", "different"])
def test_long_draws(randomness):
    def draw(f, x):
        return vmap(f, randomness=randomness)(x)

    first, second = draw(lambda x: plait.randperm(LONG), plait.ones(2))
    assert plait.equal(first, second) == (randomness == "same")
    assert plait.equal(second.sort().values, plait.arange(LONG))
    weights = plait.zeros(2, 2 * LONG)
    weights[0, :4] = weights[1, -4:] = 1
    for replacement in (False, True):
        places = draw(lambda w, again=replacement: plait.multinomial(w, 3, again), weights)
        assert weights.gather(1, places).all()


def test_draws_are_checked_for_each_example():
    with pytest.raises(ValueError, match="positive weights"):
        vmap(lambda w: plait.multinomial(w, 2), randomness="same")(plait.tensor([[1.0, 1.0], [1.0, 0.0]]))
    shared = plait.zeros(3)
    with pytest.raises(ValueError, match="all examples share"):
        vmap(lambda x: shared.normal_(), randomness="different")(plait.ones(2))
