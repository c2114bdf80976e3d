"""The CPU's kernels for masks, order, counts and distances, against NumPy, at sizes that reach each of their paths."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait

DTYPES = ["uint8", "int16", "float16", "int32", "float32", "int64", "uint64", "float64"]


@pytest.fixture(params=[1, 3])
def threads(request):
    before = plait.get_num_threads()
    plait.set_num_threads(request.param)
    yield
    plait.set_num_threads(before)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def same(got, want):
    assert_array_equal(got.detach().numpy(), want, strict=True)


def awkward(rng, dtype, shape):
    if "int" in dtype:
        limits = np.iinfo(dtype)
        x = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        special = np.array([0, 1, limits.min, limits.max], dtype)
    else:
        x = rng.normal(size=shape).astype(dtype)
        special = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf], dtype)
    return np.where(rng.random(shape) < 0.02, rng.choice(special, shape), x)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99, 1])
def test_masks(rng, threads, share):
    for size in [0, 1, 7, 8, 65, 241, 1000, 70001]:
        mask = rng.random(size) < share
        chosen = plait.tensor(mask)
        same(plait.nonzero(chosen), np.argwhere(mask))
        for dtype in ["uint8", "int16", "float32", "float64"]:
            x = awkward(rng, dtype, size)
            same(plait.masked_select(plait.tensor(x), chosen), x[mask])
            same(plait.tensor(x)[::-1][chosen[::-1]], x[mask][::-1])


def test_any_byte_but_zero_chooses(rng):
    raw = rng.choice(np.array([0, 0, 1, 2, 128, 255], np.uint8), 1000)
    same(plait.nonzero(plait.as_tensor(raw.view(bool))), np.argwhere(raw))


def test_strided_and_broadcast_masks(rng, threads):
    x, mask = rng.random((301, 203)), rng.random((301, 203)) < 0.3
    same(plait.masked_select(plait.tensor(x).T, plait.tensor(mask).T), x.T[mask.T])
    same(plait.masked_select(plait.tensor(x), plait.tensor(mask[0])), x[:, mask[0]].ravel())
    same(plait.nonzero(plait.tensor(x * mask).T), np.argwhere(mask.T))


def test_indexing_by_a_mask_of_the_same_rank(rng):
    x, mask = rng.random((5, 3)), rng.random((3, 5)) < 0.5
    leaf = plait.tensor(x, requires_grad=True)
    same(leaf.detach().T[plait.tensor(mask)], x.T[mask])
    leaf.T[plait.tensor(mask)].square().sum().backward()
    same(leaf.grad, 2 * x * mask.T)
    with pytest.raises(IndexError, match="does not match"):
        leaf.T[plait.tensor(mask[:1])]


@pytest.mark.parametrize("dtype", DTYPES)
def test_sort_and_topk(rng, threads, dtype):
    for shape in [(3, 65), (40, 700), (1, 100003)]:
        x = awkward(rng, dtype, shape)
        order = np.argsort(x, kind="stable")
        for rows in [x, np.take_along_axis(x, order, 1)]:
            up = np.argsort(rows, kind="stable")
            down = shape[1] - 1 - np.argsort(rows[:, ::-1], kind="stable")[:, ::-1]
            for k in [1, 4, 16, 17, 43, shape[1]]:
                for largest, want in [(False, up[:, :k]), (True, down[:, :k])]:
                    values, indices = plait.tensor(rows).topk(k, largest=largest)
                    same(indices, want)
                    assert values.numpy().tobytes() == np.take_along_axis(rows, want, 1).tobytes()


@pytest.mark.parametrize("size", [100, 5000, 100003])
def test_sort_of_keys_that_tie_in_their_leading_bits(rng, threads, size):
    clusters = (rng.integers(-2, 2, size) << 61) + (rng.integers(0, 2, size) << 33) + rng.integers(0, 50, size)
    sorted_thirds = np.roll(np.arange(size), size // 3)
    for x in [clusters, rng.integers(-3, 3, size) << 20, sorted_thirds, np.append(1 + rng.random(size) * 1e-9, -1e300)]:
        same(plait.tensor(x).argsort(), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("dtype", DTYPES)
def test_searchsorted(rng, threads, dtype):
    for rows, length, count in [(1, 1, 33), (1, 1000, 9001), (131, 17, 70)]:
        sequence, values = np.sort(awkward(rng, dtype, (rows, length))), awkward(rng, dtype, (rows, count))
        values[:, 0] = sequence[:, length // 2]
        for side in ["left", "right"]:
            want = np.array([np.searchsorted(s, v, side) for s, v in zip(sequence, values, strict=True)])
            same(plait.searchsorted(plait.tensor(sequence), plait.tensor(values), side=side), want)


def test_searchsorted_in_a_long_strided_sequence(rng):
    sequence, values = np.sort(rng.random(300000)), rng.random(5)
    same(plait.searchsorted(plait.tensor(sequence)[::2], plait.tensor(values)), np.searchsorted(sequence[::2], values))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint32", "int64", "uint64"])
def test_bincount_and_unique(rng, threads, dtype):
    limits = np.iinfo(dtype)
    for size, span in [(1, 1), (9, 100), (1001, 100), (70001, 3), (70001, 2000), (70001, 30000)]:
        x = rng.integers(0, min(span, limits.max), size).astype(dtype)
        same(plait.bincount(plait.tensor(x), minlength=5), np.bincount(x.astype(int), minlength=5))
        for shifted in [x + np.array(limits.min, dtype), np.array(limits.max, dtype) - x]:
            want = np.unique(shifted, return_inverse=True, return_counts=True)
            same(plait.unique(plait.tensor(shifted)), want[0])
            got = plait.unique(plait.tensor(shifted), return_inverse=True, return_counts=True)
            for part, wanted in zip(got, want, strict=True):
                same(part, wanted)


def test_repeats(rng):
    x = rng.random((700, 3))
    for most in [1, 2, 6, 40]:
        counts = rng.integers(0, most, 700)
        same(plait.tensor(x).repeat_interleave(plait.tensor(counts), 0), x.repeat(counts, 0))
    for counts in [(2, 3), (2, 1, 2), (0, 2)]:
        same(plait.tile(plait.tensor(x), counts), np.tile(x, counts))


@pytest.mark.parametrize("width", [1, 3, 5, 7, 9, 17, 33, 64, 65, 300])
def test_picks_of_short_rows(rng, threads, width):
    x = awkward(rng, "uint8", (3, 500, width))
    rows, columns = rng.integers(-500, 500, (500, width)), rng.integers(0, width, (500, width))
    table = plait.tensor(x)
    same(table[:, plait.tensor(rows[:, 0])], x[:, rows[:, 0]])
    same(table[0].gather(1, plait.tensor(columns)), np.take_along_axis(x[0], columns, 1))
    same(table[:, plait.tensor(rows).T, plait.tensor(columns).T], x[:, rows.T, columns.T])
    table[0].index_put_((plait.tensor(rows), plait.tensor(columns)), table[1], accumulate=True)
    np.add.at(x[0], (rows, columns), x[1])
    same(table, x)


def test_a_few_half_precision_sums_are_rounded_once(rng):
    x = np.full((9000, 4), 2048, np.float16)
    table = plait.tensor(x).T
    table.index_add_(1, plait.tensor([5, 8999] * 50), plait.ones(4, 100, dtype=plait.float16))
    x[[5, 8999]] += 50
    same(table, x.T)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 1e-14)])
def test_cdist_and_its_gradient(rng, threads, dtype, tolerance):
    for n, m, width in [(1, 1, 1), (5, 4, 2), (530, 19, 3), (7, 1400, 3), (33, 131, 17), (9, 70, 261)]:
        a, b, g = (rng.normal(size=(2, *shape)).astype(dtype) for shape in [(n, width), (m, width), (n, m)])
        gaps = a.astype(float)[:, :, None] - b[:, None]
        x, y = plait.tensor(a, requires_grad=True), plait.tensor(b, requires_grad=True)
        assert_allclose(plait.cdist(x, y, 1).detach().numpy(), np.abs(gaps).sum(-1), tolerance)
        want = np.sqrt((gaps**2).sum(-1))
        got = plait.cdist(x, y)
        assert_allclose(got.detach().numpy(), want, tolerance)
        got.backward(plait.tensor(g))
        terms = (g / want)[..., None] * gaps
        assert_allclose(x.grad.numpy(), terms.sum(2), 0, tolerance * np.abs(terms).sum(2).max())
        assert_allclose(y.grad.numpy(), -terms.sum(1), 0, tolerance * np.abs(terms).sum(1).max())
