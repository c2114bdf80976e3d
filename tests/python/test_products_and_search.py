"""Products, searches and counts, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import plait

SIZES = st.integers(0, 3)
SMALL = st.integers(-3, 3)
SPECIAL = st.sampled_from([-np.inf, -1.5, -0.0, 0.0, 1.0, 2.0, np.inf, np.nan])
DTYPES = st.sampled_from([np.int32, np.int64, np.float32, np.float64])


def shapes(min_dims=0):
    return hnp.array_shapes(min_dims=min_dims, max_dims=3, min_side=0, max_side=4)


def whole(data, shape, dtype=np.float64, elements=SMALL):
    """Small whole numbers, so that every order of summing is exact."""
    return data.draw(hnp.arrays(dtype, shape, elements=elements, fill=st.nothing()))


def assert_same(got, want):
    np.testing.assert_array_equal(got.numpy(), want, strict=True)


@given(st.data(), st.lists(st.text("abcA", max_size=3), min_size=1, max_size=4), st.booleans())
def test_einsum(data, words, is_explicit):
    sizes = {letter: data.draw(SIZES) for letter in "abcA"}
    batch = data.draw(st.lists(SIZES, max_size=2))
    terms, arrays = [], []
    for word in words:
        own = {letter: data.draw(st.sampled_from([size, 1])) for letter, size in sizes.items()}
        shape = [own[letter] for letter in word]
        if (place := data.draw(st.none() | st.integers(0, len(word)))) is not None:
            word = f"{word[:place]}...{word[place:]}"
            shape[place:place] = batch[data.draw(st.integers(0, 2)) :]
        terms.append(word)
        arrays.append(whole(data, tuple(shape)))
    equation = ", ".join(terms)
    if is_explicit:
        letters = data.draw(st.permutations(sorted(set("".join(words)))))
        equation += "->..." + "".join(letters[: data.draw(st.integers(0, 4))])
    assert_same(plait.einsum(equation, *map(plait.tensor, arrays)), np.einsum(equation, *arrays))


def test_einsum_takes_a_list_or_sublists():
    a, b = np.arange(6).reshape(2, 3), np.arange(12).reshape(3, 4)
    x, y = plait.tensor(a), plait.tensor(b)
    assert_same(plait.einsum("ij,jk", [x, y]), a @ b)
    assert_same(plait.einsum(x, [..., 1], y, [1, 51], [51, ...]), (a @ b).T)
    assert_same(plait.einsum(x, [26, 25]), a.T)
    for arguments in [(), ("i",), (x, [0, 52]), (x, [0, "j"])]:
        with pytest.raises(ValueError, match="einsum"):
            plait.einsum(*arguments)
    for arguments in [("ij", "x"), (x, y)]:
        with pytest.raises(TypeError, match="einsum"):
            plait.einsum(*arguments)


@given(st.data(), shapes(), DTYPES)
def test_tensordot(data, shape, dtype):
    a = whole(data, shape, dtype)
    summed = data.draw(st.permutations(range(a.ndim)))[: data.draw(SIZES)]
    b = whole(data, (2, *(shape[d] for d in summed)), dtype)
    dims = (summed, list(range(1, b.ndim)))
    assert_same(plait.tensordot(plait.tensor(a), plait.tensor(b), dims), np.tensordot(a, b, dims))


def test_tensordot_takes_a_count_or_a_tensor():
    a = np.arange(8).reshape(2, 2, 2)
    x = plait.tensor(a)
    assert_same(plait.tensordot(x, x), np.tensordot(a, a))
    assert_same(plait.tensordot(x, x, dims=plait.tensor([1])), np.tensordot(a, a, 1))
    assert_same(plait.tensordot(x, x, plait.tensor([[0], [1]])), np.tensordot(a, a, (0, 1)))
    for dims in [1.5, [[0]], ([0], "a")]:
        with pytest.raises(TypeError, match="tensordot"):
            plait.tensordot(x, x, dims)


@given(st.data(), SIZES, SMALL, SMALL, DTYPES)
def test_outer_addmm_and_cross(data, n, beta, alpha, dtype):
    a, b, c = (whole(data, shape, dtype) for shape in [(n, 3), (3, 3), (n, 3)])
    x, y, z = map(plait.tensor, (a, b, c))
    assert_same(plait.outer(x[:, 0], vec2=y[1]), np.outer(a[:, 0], b[1]))
    assert_same(plait.cross(x, other=z, dim=1), np.cross(a, c))
    assert_same(y.cross(y.T), np.cross(b, b.T, axis=0))
    assert_same(plait.addmm(y[0], mat1=x, mat2=y, beta=beta), beta * b[0] + a @ b)
    assert z.addmm_(x, y, alpha=alpha) is z
    assert_same(z, c + alpha * (a @ b))


@given(st.data(), SIZES, st.sampled_from([0, 0.5, 1, 2, 3, np.inf]), st.sampled_from(["use", "donot_use"]))
def test_cdist(data, n, p, mode):
    a, b = whole(data, (2, n, 3)), whole(data, (4, 3))
    got = plait.cdist(x1=plait.tensor(a), x2=plait.tensor(b), p=p, compute_mode=f"{mode}_mm_for_euclid_dist")
    np.testing.assert_allclose(got.numpy(), np.linalg.norm(a[:, :, None] - b, p, axis=-1), rtol=1e-13, strict=True)


@given(st.data(), shapes(1), SIZES, DTYPES | st.just(np.bool_))
def test_diff(data, shape, n, dtype):
    a = whole(data, shape, dtype, st.booleans() if dtype is np.bool_ else SMALL)
    dim = data.draw(st.integers(-a.ndim, a.ndim - 1))
    ends = data.draw(st.sets(st.sampled_from(["prepend", "append"])))
    x = plait.tensor(a)
    assert_same(
        x.diff(n, dim, **dict.fromkeys(ends, x.flip(dim))), np.diff(a, n, dim, **dict.fromkeys(ends, np.flip(a, dim)))
    )


@given(st.data(), shapes())
def test_unique(data, shape):
    dim = data.draw(st.none() | st.integers(0, len(shape) - 1)) if shape and all(shape) else None
    a = whole(data, shape, elements=SPECIAL if dim is None else st.integers(0, 1))
    values, _, inverse, counts = np.unique(a, True, True, True, dim, equal_nan=False)
    x = plait.tensor(a)
    got = plait.unique(x, return_inverse=True, return_counts=True, dim=dim)
    for part, want in zip(got, (values, inverse, counts), strict=True):
        assert_same(part, want)
    assert_same(x.unique(sorted=False, dim=dim), values)
    assert_same(x.unique(return_counts=True, dim=dim)[1], counts)


@given(st.data(), st.integers(1, 9), st.integers(0, 9))
def test_bincount(data, n, minlength):
    a, weights = whole(data, n, np.int32, st.integers(0, 6)), whole(data, n)
    assert_same(plait.bincount(plait.tensor(a), minlength=minlength), np.bincount(a, minlength=minlength))
    assert_same(plait.tensor(a).bincount(weights=plait.tensor(weights)), np.bincount(a, weights))


@given(st.data(), shapes(), st.sampled_from([1, 2, 4, 8]), st.sampled_from([None, (-2, 1)]))
def test_histc(data, shape, bins, limits):
    a = whole(data, shape)
    low, high = limits or (0, 0)
    assert_same(plait.histc(plait.tensor(a), bins=bins, min=low, max=high), np.histogram(a, bins, limits)[0] * 1.0)


@given(st.data(), st.integers(0, 9), shapes(), st.sampled_from(["left", "right"]))
def test_searchsorted_and_bucketize(data, n, shape, side):
    a, values = whole(data, n, elements=SPECIAL), whole(data, shape, elements=SPECIAL)
    want = np.searchsorted(np.sort(a), values, side)
    x, ascending, y = plait.tensor(a), plait.tensor(np.sort(a)), plait.tensor(values)
    assert_same(plait.searchsorted(x, y, side=side, sorter=x.argsort()), want)
    assert_same(plait.bucketize(y, boundaries=ascending, right=side == "right", out_int32=True), want.astype(np.int32))
    assert_same(plait.searchsorted(ascending, 1, right=side == "right"), np.searchsorted(np.sort(a), 1, side))


@given(st.data(), st.integers(0, 9), st.sampled_from([np.add, np.multiply]), DTYPES)
def test_scatter_reduces(data, n, ufunc, dtype):
    a, source, index = whole(data, 3, dtype), whole(data, n, dtype), whole(data, n, np.int64, st.integers(0, 2))
    x = plait.tensor(a).scatter(0, plait.tensor(index), plait.tensor(source), reduce=ufunc.__name__)
    x.scatter_(0, plait.tensor(index), value=-1, reduce=ufunc.__name__)
    ufunc.at(a, index, source)
    ufunc.at(a, index, -1)
    assert_same(x, a)
