"""Statistics, scans, histograms and composed products, against NumPy."""

import functools
import itertools
import pickle

import numpy as np
import pytest

import plait
from plait import tensor

close = functools.partial(np.testing.assert_allclose, rtol=1e-10, atol=1e-12)
same = np.testing.assert_array_equal
# The last is deferred, shared among threads and cut into slabs.
LINES = pytest.mark.parametrize(("shape", "dim"), [((7,), 0), ((5, 40), 1), ((3, 9, 300), 1), ((900, 601), -1)])


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def integers(high, *shape):
    return np.random.default_rng(1).integers(0, high, shape)


def with_nan(*shape):
    return np.where(normal(*shape, seed=2) > 1, np.nan, normal(*shape))


def assert_chosen(pair, a, dim, expected):
    same(pair.values, expected)
    same(np.take_along_axis(a, np.expand_dims(pair.indices, dim), dim).squeeze(dim), expected)


@LINES
def test_reductions_that_skip_nan(shape, dim):
    a = with_nan(*shape)
    x = tensor(a)
    close(x.nansum(dim), np.nansum(a, dim))
    close(x.nanmean(dim), np.nanmean(a, dim))
    assert_chosen(x.nanmedian(dim), a, dim, np.nanquantile(a, 0.5, dim, method="lower"))
    same(x.nanmedian(), np.nanquantile(a, 0.5, method="lower"))
    close(x.nanquantile(tensor(np.array([0, 0.3, 1])), dim), np.nanquantile(a, [0, 0.3, 1], dim))
    close(x.nanquantile(0.7, interpolation="midpoint"), np.nanquantile(a, 0.7, method="midpoint"))


def test_nothing_but_nan():
    x = plait.full((2, 3), plait.nan)
    assert x.nansum() == 0
    assert all(y.isnan().all() for y in (x.nanmean(), x.nanmedian(), x.nanmedian(1).values, x.nanquantile(0.5, 1)))


def test_nan_has_no_share_in_the_gradient_of_nanmedian():
    x = tensor([plait.nan, 2, 2, 1, 3], requires_grad=True)
    x.nanmedian().backward()
    same(x.grad, [0, 0.5, 0.5, 0, 0])


@LINES
def test_kthvalue_and_mode(shape, dim):
    a = with_nan(*shape)
    for k in (1, 4, shape[dim]):
        assert_chosen(tensor(a).kthvalue(k, dim), a, dim, np.sort(a, dim).take(k - 1, dim))
    a = integers(6, *shape)
    commonest = np.stack([(a == value).sum(dim) for value in range(6)]).argmax(0)
    values, indices = tensor(a).mode(dim)
    same(values, commonest)
    same(indices, shape[dim] - 1 - np.flip(a == np.expand_dims(commonest, dim), dim).argmax(dim))


@LINES
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint8", "bool"])
def test_running_extremes(shape, dim, dtype):
    a = (integers(100, *shape) - 30).astype(dtype)
    if a.dtype.kind == "f":
        a[a == 69] = np.nan
    places = np.moveaxis(np.broadcast_to(np.arange(shape[dim]), np.moveaxis(a, dim, -1).shape), -1, dim)
    for name, extreme in [("cummax", np.maximum), ("cummin", np.minimum)]:
        values, indices = getattr(tensor(a), name)(dim)
        expected = extreme.accumulate(a, dim)
        same(values, expected)
        same(indices, np.maximum.accumulate(np.where((a == expected) | (a != a), places, 0), dim))


@LINES
@pytest.mark.parametrize("scale", [1, 1000])
def test_logcumsumexp(shape, dim, scale):
    a = normal(*shape) * scale
    x = tensor(a, requires_grad=True)
    y, expected = x.logcumsumexp(dim), np.logaddexp.accumulate(a, dim)
    close(y.detach(), expected)
    close(x.detach().float().logcumsumexp(dim), expected, rtol=1e-6, atol=1e-6 * scale)
    y.sum().backward()
    close(x.grad, np.exp(a + np.flip(np.logaddexp.accumulate(np.flip(-expected, dim), dim), dim)), rtol=1e-9)


def test_logcumsumexp_beside_infinities():
    inf, nan = np.inf, np.nan
    same(tensor([-inf, -inf, 2, inf, inf, 1, nan, 1]).logcumsumexp(0), [-inf, -inf, 2, inf, inf, inf, nan, nan])
    x = tensor([-inf, -inf, 3, 3], requires_grad=True)
    x.logcumsumexp(0).sum().backward()
    close(x.grad, [0, 0, 1.5, 0.5], rtol=1e-6)


def test_the_gradient_of_logcumsumexp_keeps_its_digits_far_from_zero():
    x = plait.full((3,), 1e6, requires_grad=True)
    x.logcumsumexp(0)[-1].backward()
    close(x.grad, [1 / 3] * 3, rtol=1e-6)


def test_pairs():
    a = normal(4, 5)
    x = tensor(a)
    pair = pickle.loads(pickle.dumps(x.aminmax(dim=0)))
    same([pair.min, pair.max], [a.min(0), a.max(0)])
    out = x.new_empty(0), x.new_empty(0)
    assert plait.aminmax(x, dim=1, out=out).max is out[1]
    same(out[1], a.max(1))
    close(plait.var_mean(x, 1), [a.var(1, ddof=1), a.mean(1)])
    close(plait.std_mean(x, False), [a.std(), a.mean()])


def test_norms_and_covariances():
    a, b, counts, weights = normal(4, 6), normal(6, seed=1), integers(4, 6), np.abs(normal(6))
    x = tensor(a)
    same(x.msort(), np.sort(a, 0))
    close(x.dist(tensor(b), 3), (np.abs(a - b) ** 3).sum() ** (1 / 3))
    close(x.renorm(1, 1, 3), a * np.minimum(1, 3 / np.abs(a).sum(0)), rtol=1e-6)
    close(x.corrcoef(), np.corrcoef(a))
    close(tensor(counts).cov(), np.cov(counts), rtol=1e-6)
    for f, w, correction in itertools.product([None, counts], [None, weights], [0, 2]):
        given = {name: None if v is None else tensor(v) for name, v in [("fweights", f), ("aweights", w)]}
        close(x.cov(correction=correction, **given), np.cov(a, ddof=correction, fweights=f, aweights=w))


def test_integrals_and_slopes():
    a, rows, columns = normal(4, 6), np.array([0, 1, 3, 3.5]), np.cumsum(np.abs(normal(6)))
    x = tensor(a)
    areas = (a[1:] + a[:-1]) / 2 * np.diff(rows)[:, None]
    close(plait.cumulative_trapezoid(x, tensor(rows), dim=0), areas.cumsum(0))
    close(plait.trapz(x, tensor(rows)[:, None], dim=0), areas.sum(0))
    assert plait.trapezoid(tensor([100, 100], dtype=plait.int8), dx=2) == 200
    for order in (1, 2):
        close(plait.gradient(x, spacing=[2, 0.5], edge_order=order), np.gradient(a, 2, 0.5, edge_order=order))
        slopes = plait.gradient(x, spacing=[tensor(rows), tensor(columns)], edge_order=order)
        close(slopes, np.gradient(a, rows, columns, edge_order=order))
    close(plait.gradient(x, spacing=3, dim=-1), [np.gradient(a, 3, axis=1)])


@pytest.mark.parametrize(("count", "tests"), [(9, 0), (9, 40), (20_000, 3), (600_000, 500)])
def test_isin(count, tests):
    a, b = (with_nan(count) * 300).round(), (with_nan(tests)[::-1] * 300).round()
    expected = np.isin(a, b[~np.isnan(b)])
    same(plait.isin(tensor(a), tensor(b)), expected)
    same(plait.isin(tensor(a).float(), tensor(b), invert=True), ~expected)
    assert plait.isin(2, tensor([1, 2])) and not plait.isin(tensor([1], dtype=plait.uint8), 257)


def test_unique_consecutive():
    x = tensor([[1, 1], [1, 1], [2, 1], [1, 1]])
    assert x.unique_consecutive().tolist() == [1, 2, 1]
    parts = [[1, 2, 1], [[0, 0], [0, 0], [1, 2], [2, 2]], [4, 1, 3]]
    assert [y.tolist() for y in x.unique_consecutive(True, True)] == parts
    parts = [[[1, 1], [2, 1], [1, 1]], [0, 0, 1, 2], [2, 1, 1]]
    assert [y.tolist() for y in x.unique_consecutive(True, True, 0)] == parts


@pytest.mark.parametrize("count", [50, 600_000])
def test_histograms(count):
    # Many lie on an edge.
    a, weights = normal(count, 2).round(1), np.abs(normal(count))
    x, w = tensor(a), tensor(weights)
    for options in ({}, {"range": (-1, 2)}):
        hist, edges = x.histogram(30, **options)
        close(edges, np.histogram_bin_edges(a, 30, **options))
        same(hist, np.histogram(a, edges.numpy())[0])
    edges = np.array([-1, 0, 0.1, 1.5])
    expected = np.histogram(a[:, 0], edges, weights=weights, density=True)[0]
    close(x[:, 0].histogram(tensor(edges), weight=w, density=True).hist, expected)
    joint = plait.histogramdd(x, [3, 4], range=[-1, 1, 0, 2], weight=w, density=True)
    close(joint.hist, np.histogramdd(a, [e.numpy() for e in joint.bin_edges], weights=weights, density=True)[0])
    same(plait.histogramdd(x, [tensor(edges)] * 2).hist, np.histogramdd(a, [edges] * 2)[0])


def test_products():
    a, b, c, u, v = normal(2, 3, 4), normal(2, 4, 3, seed=1), normal(3, 3, seed=2), normal(3), normal(4)
    x, y, z, p, q = map(tensor, (a, b, c, u, v))
    close(z.baddbmm(x, y, beta=2, alpha=3), 2 * c + 3 * a @ b)
    close(z.clone().addbmm_(x, y, alpha=3), c + 3 * (a @ b).sum(0))
    close((p * plait.nan).addmv(x[0], q, beta=0), a[0] @ v)
    close(x[0].addr(p, q, beta=2, alpha=3), 2 * a[0] + 3 * np.outer(u, v))
    close(x.inner(x[0]), np.inner(a, a[0]))
    close(p.vdot(p), u @ u)
    close(p.ger(q), np.outer(u, v))
    close(z.t().kron(x), np.kron(c.T, a))
    close(plait.chain_matmul(x[0], y[0], z, x[1], q[:, None]), a[0] @ b[0] @ c @ a[1] @ v[:, None])
    for n in range(8):
        close((x @ y).matrix_power(n), np.linalg.matrix_power(a @ b, n))


@pytest.mark.parametrize("rows", [0, 3, 1500])
def test_bilinear(rows):
    layer = plait.nn.Bilinear(25, 6, 20, dtype=plait.float64)
    assert 0.19 < layer.weight.abs().max() <= 0.2
    layer.reset_parameters()
    assert 0.19 < layer.weight.abs().max() <= 0.2
    a, b, g = normal(2, rows, 25), normal(2, rows, 6, seed=1), normal(2, rows, 20, seed=2)
    w, einsum = layer.weight.detach().numpy(), functools.partial(np.einsum, optimize=True)
    x, y = tensor(a, requires_grad=True), tensor(b, requires_grad=True)
    result = layer(x, y)
    close(result.detach(), einsum("mni,oij,mnj->mno", a, w, b) + layer.bias.detach().numpy())
    result.backward(tensor(g))
    close(x.grad, einsum("mno,oij,mnj->mni", g, w, b))
    close(y.grad, einsum("mno,oij,mni->mnj", g, w, a))
    close(layer.weight.grad, einsum("mno,mni,mnj->oij", g, a, b))
    close(layer.bias.grad, g.sum((0, 1)))


@pytest.mark.parametrize(
    "code",
    [
        *("kthvalue(x, 0)", "kthvalue(x, 4)", "mode(x[:, :0])", "aminmax(x[:0])", "nanmean(x.long())", "cummax(x, 2)"),
        *(
            "logcumsumexp(x.long(), 0)",
            "renorm(x, 0, 0, 1)",
            "renorm(v, 2, 0, 1)",
            "cov(x[None])",
            "cov(x, fweights=v)",
        ),
        *("cov(x, aweights=-v)", "cov(x, aweights=0 * v)", "trapezoid(x, v, dim=0)", "gradient(x, edge_order=2)"),
        *("gradient(x, spacing=[1])", "gradient(x, dim=[1, -1])", "histogram(x, 0)", "histogram(x / 0, 2)"),
        *("histogram(x, -v.cumsum(0))", "histogram(x, 2, weight=v)", "histogramdd(x, [2, 2])", "histogramdd(v, 2)"),
        *("baddbmm(x, x[None], x[None])", "addmv(v, x, v)", "addr(x, v, v)", "inner(x, x.t())", "vdot(x, x)"),
        *("chain_matmul(x, x)", "matrix_power(x, 2)", "matrix_power(x.t() @ x, -1)", "bilinear(x, x, x[None])"),
    ],
)
def test_errors_name_the_operation(code):
    with pytest.raises(plait.Error, match="^" + code.partition("(")[0] + ": "):
        eval(f"plait.{code}", {"plait": plait, "x": plait.ones(2, 3), "v": plait.ones(3)})
