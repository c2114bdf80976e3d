"""Operations that take large operands a slab at a time, or by a kernel that only large ones reach, against NumPy."""

import math

import numpy as np
import pytest

import plait
import plait.nn.functional as F

# More elements than one slab has.
ROWS, COLUMNS = 1101, 613
COUNT = ROWS * COLUMNS


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def tensor(values, **options):
    return plait.tensor(np.array(values), **options)


def read(x):
    return (x.double() if x.is_floating_point() else x).detach().numpy()


def same(x, expected):
    np.testing.assert_array_equal(read(x), expected, strict=False)
    assert x.shape == np.shape(expected)


def close(x, expected, tolerance=1e-5):
    assert x.shape == np.shape(expected)
    np.testing.assert_allclose(read(x), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "int64", "uint16"])
@pytest.mark.parametrize("shape", [(50, 1), (50, 24), (50, 25), (9, 700), (3, 4096), (3, 4097), (1, 70_001)])
@pytest.mark.parametrize("spread", [1, 100, 1e4])
def test_a_median_is_the_middle_of_a_stable_sort(rng, dtype, shape, spread):
    values = rng.standard_normal(shape) * spread
    values = (values if "float" in dtype and spread != 100 else values.astype(np.int64)).astype(dtype)
    place = np.argsort(values, axis=1, kind="stable")[:, (shape[1] - 1) // 2]
    found = tensor(values).median(1)
    same(found.indices, place)
    same(found.values, values[np.arange(shape[0]), place])


def test_medians_of_columns_give_the_first_nan(rng):
    values = rng.standard_normal((ROWS, COLUMNS)).astype(np.float32)
    place = np.argsort(values, axis=0, kind="stable")[(ROWS - 1) // 2]
    values[[70, 900], -1], place[-1] = np.nan, 70
    same(tensor(values).median(0).indices, place)
    assert math.isnan(tensor(values).median().item())


@pytest.mark.parametrize("q", [[0.37], [0, 1], [0.1, 0.2, 0.5, 0.99]])
@pytest.mark.parametrize("dim", [None, 0, 1])
def test_quantiles(rng, q, dim):
    values = rng.standard_normal((ROWS, COLUMNS))
    close(tensor(values).quantile(tensor(np.float64(q)), dim), np.quantile(values, q, axis=dim), 1e-9)


@pytest.mark.parametrize("interpolation", ["linear", "midpoint"])
@pytest.mark.parametrize("dtype", [plait.float16, plait.bfloat16, plait.float32, plait.float64])
def test_a_quantile_between_far_neighbours(dtype, interpolation):
    inf, top = math.inf, plait.finfo(dtype).max
    x = plait.tensor([[1, inf], [-inf, 1], [inf, inf], [-top, top], [-inf, inf]], dtype=dtype, requires_grad=True)
    share = 0.75 if interpolation == "linear" else 0.5
    found = x.quantile(0.75, 1, interpolation=interpolation)
    close(found, [inf, -inf, inf, (2 * share - 1) * top, math.nan], plait.finfo(dtype).eps)
    found[:4].sum().backward()
    same(x.grad[:4], [[1 - share, share], [1 - share, share], [1, 0], [1 - share, share]])
    same(x[:2].quantile(plait.tensor([0.0, 1]), 1, interpolation=interpolation), [[1, -inf], [inf, 1]])


@pytest.mark.parametrize("size", [1, 10_000])
@pytest.mark.parametrize("as_tensor", [False, True])
def test_lerp_between_far_ends(size, as_tensor):
    inf, top = math.inf, 2.0**127
    start, end = (plait.tensor(ends).repeat(size) for ends in ([-top, 2, -inf, inf, 4], [top, inf, 2, inf, 8]))
    for weight, expected in [
        (0, [-top, 2, -inf, inf, 4]),
        (0.25, [-top / 2, inf, -inf, inf, 5]),
        (0.75, [top / 2, inf, -inf, inf, 7]),
        (1, [top, inf, 2, inf, 8]),
    ]:
        same(start.lerp(end, plait.full_like(start, weight) if as_tensor else weight)[-5:], expected)
    weight = plait.tensor([0.5], requires_grad=True)
    (start[:1].lerp(end[:1], weight) / 4).backward()
    same(weight.grad, [top / 2])


@pytest.mark.parametrize("steps", [2, 3, 5])
def test_linspace_between_far_ends(steps):
    top = 2.0**1023
    same(plait.linspace(-top, top, steps, dtype=plait.float64), np.linspace(-1, 1, steps) * top)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_sorts_and_topk(rng, dim, is_transposed):
    values = rng.integers(0, 300, (ROWS, COLUMNS)).astype(np.float32)
    x = tensor(values.T.copy()).t() if is_transposed else tensor(values)
    order = np.argsort(-values, axis=dim, kind="stable")
    found = x.sort(dim, descending=True)
    same(found.indices, order)
    same(found.values, np.take_along_axis(values, order, dim))
    assert found.values.stride() == x.stride()
    for k in 3, 200:
        same(x.topk(k, dim).indices, np.take(order, range(k), dim))


@pytest.mark.parametrize("largest", [False, True])
def test_topk_of_much_of_a_long_row(rng, largest):
    values = rng.integers(0, 50, COUNT).astype(np.float32)
    values[rng.random(COUNT) < 0.15] = np.nan
    keys = np.nan_to_num(values, nan=99)
    order = np.argsort(-keys if largest else keys, kind="stable")
    for k in COUNT // 10, COUNT // 3:
        same(tensor(values).topk(k, largest=largest).indices, order[:k])


def cumprod_gradient(x, g):
    """Along the first dimension, by its recurrence."""
    sums = g.copy()
    for i in range(len(x) - 2, -1, -1):
        sums[i] += x[i + 1] * sums[i + 1]
    return np.concatenate([np.ones_like(x[:1]), np.cumprod(x, 0)[:-1]]) * sums


@pytest.mark.parametrize("dtype, tolerance", [("float16", 2e-3), ("float32", 1e-6), ("float64", 1e-10)])
@pytest.mark.parametrize("shape", [(3, 5), (1024, 2), (2500, 230)])
def test_the_gradients_of_products(rng, dtype, tolerance, shape):
    values = rng.uniform(0.98, 1.02, shape).astype(dtype)
    values[shape[0] // 2, 0] = values[[1, -1], 1] = 0
    g = rng.random(shape).astype(dtype)
    x = tensor(values, requires_grad=True)
    close(plait.autograd.grad(x.cumprod(0), x, tensor(g))[0], cumprod_gradient(*np.float64([values, g])), tolerance)
    g[:-1] = 0
    close(plait.autograd.grad(x.prod(0), x, tensor(g[-1]))[0], cumprod_gradient(*np.float64([values, g])), tolerance)


def test_scans_in_place_settle_what_reads_them(rng):
    values = rng.integers(-3, 4, (40, 300)).astype(np.float32)
    x = tensor(values)
    doubled = x * 2
    same(x.cumsum_(0), values.cumsum(0))
    same(doubled, values * 2)
    same((doubled / 2).t().cumsum(1), values.T.cumsum(1))


def test_means_and_norms_of_many_short_rows(rng):
    values = rng.standard_normal((COUNT, 2))
    x = tensor(values, requires_grad=True)
    close(x.mean(1), values.mean(1), 1e-9)
    lengths = np.hypot(*values.T)
    close(x.norm(2, 1), lengths, 1e-9)
    close(plait.autograd.grad(x.norm(2, 1).sum(), x)[0], values / lengths[:, None], 1e-9)


def test_variances_of_many_short_rows(rng):
    values = rng.standard_normal((300_001, 3))
    x = tensor(values, requires_grad=True)
    close(x.detach().std(1), values.std(1, ddof=1), 1e-9)
    x.var(1, keepdim=True).sum().backward()
    close(x.grad, values - values.mean(1, keepdims=True), 1e-9)


@pytest.mark.parametrize("dtype", [plait.float16, plait.bfloat16])
@pytest.mark.parametrize(
    "shape, dim, count",
    [((ROWS, COLUMNS), 0, 40), ((ROWS, COLUMNS), 0, 2000), ((ROWS, COLUMNS), 1, 700), ((5_000_001,), 0, 700_000)],
)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_half_precision_is_added_up_in_float32(rng, dtype, shape, dim, count, is_transposed):
    # A third of the terms go to one place, where adding them one at a time would stall.
    index = np.where(rng.random(count) < 0.3, shape[dim] // 2, rng.integers(0, shape[dim], count))
    counts = np.bincount(index, minlength=shape[dim]).reshape([-1 if d == dim else 1 for d in range(len(shape))])
    x = plait.full(shape[::-1], 64, dtype=dtype).t() if is_transposed else plait.full(shape, 64, dtype=dtype)
    x.index_add_(dim, tensor(index), plait.full((*shape[:dim], count, *shape[dim + 1 :]), 1 / 32, dtype=dtype))
    assert plait.equal(x, tensor(64 + counts / 32).to(dtype).expand(shape))


@pytest.mark.parametrize("dtype", [plait.float16, plait.float32])
def test_scatter_multiplies_repeated_places(rng, dtype):
    index, factors = rng.integers(0, 50, (300, 40)), rng.choice([0.5, 1, 2, -1], (300, 40))
    expected = np.full((300, 50), 3.0)
    np.multiply.at(expected, (np.arange(300)[:, None], index), factors)
    x = plait.full((300, 50), 3, dtype=dtype)
    same(x.scatter(1, tensor(index), tensor(factors).to(dtype), reduce="multiply"), expected)


@pytest.mark.parametrize("dtype", [plait.float16, plait.bfloat16, plait.float32, plait.float64])
@pytest.mark.parametrize("dim", [0, 1])
def test_index_add_scales_as_it_adds(rng, dtype, dim):
    x, source = (tensor(values).to(dtype) for values in rng.standard_normal((2, 300, 300)))
    index = tensor(rng.integers(0, 300, 300))
    assert plait.equal(x.index_add(dim, index, source, alpha=-0.3), x.index_add(dim, index, source * -0.3))


@pytest.mark.parametrize("wants_table", [False, True])
@pytest.mark.parametrize("by_rows", [False, True])
def test_only_the_last_write_to_a_place_has_a_gradient(rng, wants_table, by_rows):
    index = np.broadcast_to(rng.integers(0, 200, (300, 1 if by_rows else 400)), (300, 400))
    g = rng.standard_normal((200, 400))
    for_table, for_values = g.copy(), np.empty(index.shape)
    for i in reversed(range(300)):
        for_values[i] = for_table[index[i], range(400)]
        for_table[index[i], range(400)] = 0
    x = plait.zeros(200, 400, dtype=plait.float64, requires_grad=wants_table)
    values = plait.zeros(300, 400, dtype=plait.float64, requires_grad=True)
    y = x.index_put((tensor(index[:, 0]),), values) if by_rows else x.scatter(0, tensor(index), values)
    y.backward(tensor(g))
    same(values.grad, for_values)
    if wants_table:
        same(x.grad, for_table)


def test_lookups_add_to_a_dense_gradient_of_the_same_table(rng):
    table, index = plait.ones(6, 3, requires_grad=True), rng.integers(0, 6, (4, 9))
    uses = [F.embedding(tensor(i), table, padding_idx=2).sum() + table[tensor(i)].sum() for i in index]
    (sum(uses) + (table * 5).sum()).backward()
    counts = np.bincount(index.ravel(), minlength=6) * [2, 2, 1, 2, 2, 2]
    same(table.grad, np.tile(counts[:, None] + 5, 3))


@pytest.mark.parametrize("by_inputs", [False, True])
def test_a_gradient_to_start_from_may_be_one_that_is_added_to(by_inputs):
    leaves = [plait.zeros(3, requires_grad=True) for _ in range(3)]
    for given in leaves:
        for leaf in leaves:
            leaf.grad = plait.ones(3)
        plait.autograd.backward([sum(leaves)], [given.grad], inputs=leaves if by_inputs else None)
        same(plait.stack([leaf.grad for leaf in leaves]), np.full((3, 3), 2))


def test_the_gradient_of_overlapping_windows(rng):
    x = plait.zeros(ROWS, COLUMNS, requires_grad=True)
    g = rng.integers(0, 9, (ROWS, 305, 5)).astype(np.float32)
    x.unfold(1, 5, 2).backward(tensor(g))
    expected = np.zeros((ROWS, COLUMNS))
    for j in range(5):
        expected[:, j : j + 610 : 2] += g[:, :, j]
    same(x.grad, expected)


@pytest.mark.parametrize("shape", [(COUNT,), (ROWS, COLUMNS), (2, 3, COUNT)])
def test_nonzero(rng, shape):
    values = (rng.random(shape) < 0.1).astype(np.float16)
    same(tensor(values).nonzero(), np.argwhere(values))
    same(plait.stack(plait.where(tensor(values > 0))), np.nonzero(values))


def test_counting_and_searching(rng):
    values = rng.integers(0, 1000, (ROWS, COLUMNS)).astype(np.float32)
    x = tensor(values)
    same(x.t().histc(10, 0, 1000), np.bincount(np.int64(values.ravel() // 100)))
    places = plait.searchsorted(plait.arange(0.0, 1000, 10), x, right=True, out_int32=True)
    same(places, values // 10 + 1)
    assert places.dtype == plait.int32
    same(plait.searchsorted(plait.arange(0.0, 1000, 10).expand(ROWS, 100), x, right=True, out_int32=True), read(places))
    found = x.unique(return_inverse=True, return_counts=True)
    for part, expected in zip(found, np.unique(values, return_inverse=True, return_counts=True), strict=True):
        same(part.flatten(), expected.ravel())


def test_unique_rows_that_differ_only_late(rng):
    values = rng.integers(0, 3, (40, COLUMNS))[rng.integers(0, 40, ROWS)]
    values[:, -1] = rng.integers(0, 3, ROWS)
    same(tensor(values).unique(dim=0), np.unique(values, axis=0))


def test_a_long_permutation_orders_its_places_by_their_random_bits():
    def permutation(count, **options):
        return read(plait.randperm(count, generator=plait.Generator().manual_seed(5), **options))

    long, short = permutation(COUNT, dtype=plait.int32), permutation(100_000)
    np.testing.assert_array_equal(np.sort(long), np.arange(COUNT))
    np.testing.assert_array_equal(long[long < len(short)], short)


@pytest.mark.parametrize("shape, samples", [((ROWS, COLUMNS), 3), ((2 * COUNT,), 50), ((5,), COUNT)])
def test_draws_with_replacement_invert_the_running_totals(rng, shape, samples):
    weights = rng.integers(0, 5, shape) * 0.25
    uniform = plait.rand(*shape[:-1], samples, dtype=plait.float64, generator=plait.Generator().manual_seed(3))
    rows = zip(np.atleast_2d(weights).cumsum(1), np.atleast_2d(read(uniform)), strict=True)
    expected = [np.searchsorted(totals, draws * totals[-1], "right") for totals, draws in rows]
    found = tensor(weights).float().multinomial(samples, True, generator=plait.Generator().manual_seed(3))
    same(found, np.reshape(expected, uniform.shape))


@pytest.mark.parametrize("shape", [(ROWS, COLUMNS), (2 * COUNT,)])
def test_draws_without_replacement_are_the_winners_of_a_race(rng, shape):
    weights = rng.uniform(0.1, 1, shape)
    uniform = plait.rand(*shape, dtype=plait.float64, generator=plait.Generator().manual_seed(3))
    expected = np.argsort(-np.log1p(-read(uniform)) / weights)[..., :20]
    same(tensor(weights).multinomial(20, generator=plait.Generator().manual_seed(3)), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("m, k, n", [(ROWS, 3, COLUMNS), (ROWS, COLUMNS, 1), (1, COLUMNS, ROWS), (3, COUNT // 4, 2)])
def test_addmm(rng, dtype, m, k, n):
    x, a, b = (rng.integers(-1, 2, shape).astype(np.float64) for shape in [(m, n), (m, k), (k, n)])
    given = [tensor(values.astype(dtype), requires_grad=True) for values in (x[:, :1], a, b)]
    y = plait.addmm(*given, beta=3, alpha=0.5)
    same(y, 3 * x[:, :1] + 0.5 * a @ b)
    g = rng.integers(-1, 2, (m, n)).astype(np.float64)
    gradients = plait.autograd.grad(y, given, tensor(g.astype(dtype)))
    for gradient, expected in zip(gradients, [3 * g.sum(1, keepdims=True), g @ b.T / 2, a.T @ g / 2], strict=True):
        same(gradient, expected)
    target = tensor(x.astype(dtype))
    before = target + 1
    with plait.no_grad():
        same(target.addmm_(*given[1:]), x + a @ b)
        same(target.fill_(math.nan).addmm_(*given[1:], beta=0), a @ b)
    same(before, x + 1)


def test_products_of_batches_that_are_not_one_matrix(rng):
    values, w, bias = (rng.integers(-2, 3, shape).astype(np.float32) for shape in [(3, ROWS, 200), (200, 5), (5,)])
    x = tensor(values, requires_grad=True)
    y = x.transpose(0, 1) @ tensor(w)
    same(y, values.swapaxes(0, 1) @ w)
    y.sum().backward()
    same(x.grad, np.broadcast_to(w.sum(1), values.shape))
    same(F.linear(x.transpose(0, 1), tensor(w.T), tensor(bias)), values.swapaxes(0, 1) @ w + bias)
    tiny = values.reshape(3, -1, 4, 2)
    same(tensor(tiny).half() @ tensor(tiny[0]).half().mT, tiny @ tiny[0].swapaxes(1, 2))


def test_cross_products(rng):
    a, b, g = (rng.integers(-5, 6, shape).astype(np.float32) for shape in [(200_000, 3), (1, 3), (200_000, 3)])
    given = [tensor(values, requires_grad=True) for values in (a, b)]
    y = plait.cross(*given, 1)
    same(y, np.cross(a, b))
    y.backward(tensor(g))
    same(given[0].grad, np.cross(b, g))
    same(given[1].grad, np.cross(g, a).sum(0, keepdims=True))


@pytest.mark.parametrize("p, dtype, tolerance", [(2, "float16", 2e-3), (2, "float64", 1e-9), (3, "float64", 1e-9)])
def test_distances(rng, p, dtype, tolerance):
    a, b = (rng.standard_normal((2, count, 2)).astype(dtype) for count in (ROWS, 500))
    gaps = np.float64(a[:, :, None]) - b[:, None]
    distances = (np.abs(gaps) ** p).sum(-1) ** (1 / p)
    slopes = np.sign(gaps) * (np.abs(gaps) / np.maximum(distances, 1e-30)[..., None]) ** (p - 1)
    given = [tensor(values, requires_grad=True) for values in (a, b)]
    y = plait.cdist(*given, p)
    close(y, distances, tolerance)
    y.sum().backward()
    close(given[0].grad, slopes.sum(2), tolerance)
    close(given[1].grad, -slopes.sum(1), tolerance)


def test_long_chains_give_the_bits_of_short_calls(rng):
    x = tensor(rng.uniform(0.01, 0.99, COUNT), requires_grad=True)
    assert plait.equal(x.erfinv()[-99:], x[-99:].erfinv())
    whole, part = (plait.autograd.grad(y.lgamma().sum(), x)[0] for y in (x, x[-99:]))
    assert plait.equal(whole[-99:], part[-99:])
