"""Reductions, sorts, scans and matrix products against NumPy's."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plait
from promotion import total_dtype
from strategies import (
    FLOATS,
    INTEGERS,
    assert_close,
    assert_same,
    case,
    dims_of,
    recipes,
    several_dims_of,
    shapes,
    shapes_that_broadcast_to,
    small,
    special,
    wide,
)


def folded_dims(shape):
    return st.none() | dims_of(shape) | several_dims_of(shape) if shape else st.none()


def reduction(x, name, dim, keepdim, **options):
    """Uses NumPy's keywords, or PyTorch's order of arguments."""
    if dim is None:
        return getattr(x, name)(**options, **({"keepdims": True} if keepdim else {}))
    return getattr(x, name)(axis=dim, keepdims=True, **options) if keepdim else getattr(x, name)(dim, **options)


@settings(max_examples=200)
@given(recipes(), st.booleans(), st.data())
def test_exact_reductions(recipe, keepdim, data):
    x, dim = recipe.make(), data.draw(folded_dims(recipe.shape))
    references = {"amax": np.max, "amin": np.min, "max": np.max, "min": np.min, "all": np.all, "any": np.any}
    if not isinstance(dim, tuple):
        references |= {"argmax": np.argmax, "argmin": np.argmin}
    if x.array.dtype.kind != "f":
        references["sum"] = lambda x, **options: x.astype(np.int64).sum(**options)
        references["prod"] = lambda x, **options: x.astype(np.int64).prod(**options)
    for name, reference in references.items():
        with case(name):
            try:
                expected = reference(x.array, axis=dim, keepdims=keepdim)
            except ValueError:  # the largest of nothing
                with pytest.raises(ValueError, match=name):
                    reduction(x.tensor, name, dim, keepdim)
            else:
                if name in ("all", "any") and x.array.dtype == np.uint8:
                    expected = expected.astype(np.uint8)  # as in PyTorch
                result = reduction(x.tensor, name, dim, keepdim)
                assert_same(result.values if name in ("max", "min") and isinstance(dim, int) else result, expected)
    assert_same(reduction(x.tensor, "count_nonzero", dim, False), np.int64(np.count_nonzero(x.array, dim)))


@settings(max_examples=150)
@given(recipes(FLOATS), st.booleans(), st.data())
def test_floating_reductions(recipe, keepdim, data):
    x, dim = recipe.make(), data.draw(folded_dims(recipe.shape))
    exact, along = x.array.astype(np.longdouble), {"axis": dim, "keepdims": keepdim}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):  # the mean of nothing
        size = np.abs(exact).sum(**along)
        variance = exact.var(**along)
        # Each is the result, and what its rounding errors are in proportion to.
        references = {
            "sum": ({}, exact.sum(**along), size),
            "mean": ({}, exact.mean(**along), np.abs(exact).mean(**along)),
            "var": ({}, exact.var(**along, ddof=1), np.square(exact).mean(**along)),
            "std": ({"correction": 0}, np.sqrt(variance), np.sqrt(np.square(exact).mean(**along))),
            "logsumexp": ({}, np.log(np.exp(exact).sum(**along)), np.abs(exact).max(**along, initial=1)),
        }
        length = np.sqrt(np.square(exact).sum(**along))
    for name, (options, expected, scale) in references.items():
        with case(name):
            scale = np.nan_to_num(scale, posinf=1e3)
            assert_close(reduction(x.tensor, name, dim, keepdim, **options), expected, recipe.dtype, 8, scale)
    with case("norm"):
        assert_close(x.tensor.norm(2, dim, keepdim), length, recipe.dtype, 8)


@given(recipes(FLOATS, shapes(min_dims=1, min_size=1), [small, special]), st.data())
def test_softmax(recipe, data):
    x, dim = recipe.make(), data.draw(dims_of(recipe.shape))
    with case("softmax"):
        shifted = x.array.astype(np.longdouble) - x.array.max(dim, keepdims=True)
        logarithm = shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))
        assert_close(x.tensor.softmax(dim), np.exp(logarithm), recipe.dtype, 16)
        assert_close(x.tensor.log_softmax(dim), logarithm, recipe.dtype, 16, 1 + np.abs(logarithm))


@given(recipes(shape=shapes(min_dims=1)), st.data())
def test_sorts(recipe, data):
    x, dim = recipe.make(), data.draw(dims_of(recipe.shape))
    length = recipe.shape[dim]
    rising = np.argsort(x.array, dim, kind="stable")
    # Ties keep their order in a falling sort too.
    falling = length - 1 - np.flip(np.argsort(np.flip(x.array, dim), dim, kind="stable"), dim)
    count = data.draw(st.integers(0, length))
    for descending, order in [(False, rising), (True, falling)]:
        with case(f"{descending=}"):
            values, indices = x.tensor.sort(dim, descending)
            assert_same(indices, order)
            assert_same(values, np.take_along_axis(x.array, order, dim))
            assert_same(x.tensor.argsort(dim, descending), order)
            first = order.take(range(count), dim)
            values, indices = x.tensor.topk(count, dim, descending)
            assert_same(indices, first)
            assert_same(values, np.take_along_axis(x.array, first, dim))


@given(recipes(FLOATS + INTEGERS, shapes(min_dims=1, min_size=1)), st.data())
def test_extremes_and_medians_with_their_places(recipe, data):
    x, dim = recipe.make(), data.draw(dims_of(recipe.shape))
    for name in ["max", "min"]:
        values, indices = getattr(x.tensor, name)(dim, return_indices=True)
        assert_same(values, getattr(x.array, name)(dim))
        assert_same(indices, getattr(x.array, "arg" + name)(dim))
    middle = np.sort(x.array, dim).take([(recipe.shape[dim] - 1) // 2], dim)
    middle = np.where(np.isnan(x.array).any(dim, keepdims=True), x.array.max(dim, keepdims=True), middle)
    values, indices = x.tensor.median(dim, keepdim=True)
    assert_same(values, middle)
    assert_same(x.tensor.gather(dim, indices), middle)


@given(recipes(shape=shapes(min_dims=1)), st.data())
def test_scans(recipe, data):
    x, dim = recipe.make(), data.draw(dims_of(recipe.shape))
    dtype = total_dtype(x.array.dtype)
    with case("scans"):
        if dtype.kind == "f":
            exact = x.array.astype(np.longdouble)
            # The error of a running total may grow with the root of its length.
            ulps = 2 + math.isqrt(recipe.shape[dim])
            assert_close(x.tensor.cumsum(dim), exact.cumsum(dim), dtype, ulps, np.abs(exact).cumsum(dim))
            signs = plait.where(x.tensor > 0, 1, -1).to(x.tensor.dtype)
            assert_same(signs.cumprod(dim), np.where(x.array > 0, 1, -1).cumprod(dim).astype(dtype))
        else:
            assert_same(x.tensor.cumsum(dim), x.array.astype(dtype).cumsum(dim))
            assert_same(x.tensor.cumprod(dim), x.array.astype(dtype).cumprod(dim))


@settings(max_examples=200)
@given(st.sampled_from([*FLOATS, *INTEGERS, *FLOATS]), st.data())
def test_matmul(dtype, data):
    sizes = st.sampled_from([3, 1, 2, 8, 17, 0, 33, 97])
    rows, inner, columns = data.draw(st.tuples(sizes, sizes, sizes))
    batch = tuple(data.draw(st.lists(st.sampled_from([2, 1, 3, 2, 0]), max_size=2)))

    def operand(matrix):
        shape = (inner,) if data.draw(st.integers(0, 4)) == 4 else data.draw(shapes_that_broadcast_to(batch)) + matrix
        return data.draw(recipes([dtype], shape, [wide, small, special])).make()

    a, b = operand((rows, inner)), operand((inner, columns))
    for name, left, right in [
        ("tensors", a.tensor, b.tensor),
        ("right", a.tensor, b.array),
        ("left", a.array, b.tensor),
    ]:
        with case(name):
            if dtype in FLOATS:
                # No BLAS takes long doubles, so none can skip a zero and lose a NaN.
                p, q = a.array.astype(np.longdouble), b.array.astype(np.longdouble)
                assert_close(left @ right, p @ q, dtype, 2 + math.isqrt(inner), np.abs(p) @ np.abs(q))
            else:
                assert_same(left @ right, a.array @ b.array)
