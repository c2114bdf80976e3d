"""Views, joins and selections against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plait
from promotion import promote
from strategies import (
    assert_same,
    case,
    dims_of,
    recipes,
    several_dims_of,
    shapes,
    shapes_that_broadcast_to,
    small,
)


def check_each(x, table):
    """`table` has a method's name, its arguments and the expected result in each row."""
    for name, arguments, expected in table:
        with case(f"{name}{arguments}"):
            result = getattr(x, name)(*arguments)
            if isinstance(expected, list):
                for part, expected_part in zip(result, expected, strict=True):
                    assert_same(part, expected_part)
            else:
                assert_same(result, expected)


@given(recipes(), st.data())
def test_operations_on_a_whole_shape(recipe, data):
    x, shape = recipe.make(), recipe.shape
    a, order = x.array, tuple(data.draw(st.permutations(range(len(shape)))))
    place = data.draw(st.integers(-len(shape) - 1, len(shape)))
    counts = tuple(data.draw(st.lists(st.integers(0, 2), min_size=1, max_size=3)))
    padded_counts = (1,) * (len(shape) - len(counts)) + counts
    table = [
        ("clone", (), a),
        ("contiguous", (), a),
        ("flatten", (), a.ravel()),
        ("reshape", (shape[::-1],), a.reshape(shape[::-1])),
        ("reshape", (1, -1, 1) if a.size else (1, 0, 1), a.reshape(1, a.size, 1)),
        ("permute", (order,), a.transpose(order)),
        ("squeeze", (), a.squeeze()),
        ("unsqueeze", (place,), np.expand_dims(a, place)),
        ("broadcast_to", ((2, *shape),), np.broadcast_to(a, (2, *shape))),
        ("tile", (counts,), np.tile(a, counts)),
        ("repeat", padded_counts, np.tile(a, counts)),
        ("repeat_interleave", (counts[0],), a.repeat(counts[0])),
        ("roll", (place,), np.roll(a, place)),
        ("nonzero", (), np.argwhere(a)),
    ]
    check_each(x.tensor, table)
    assert x.tensor.shape == shape
    if a.size < 100:
        np.testing.assert_equal(x.tensor.tolist(), a.tolist())


@given(recipes(shape=shapes(min_dims=1)), st.data())
def test_operations_along_a_dimension(recipe, data):
    x, shape = recipe.make(), recipe.shape
    a, dim, other, dims = x.array, *data.draw(st.tuples(dims_of(shape), dims_of(shape), several_dims_of(shape)))
    length, shift = shape[dim], data.draw(st.integers(-11, 11))
    start = data.draw(st.integers(0, length))
    count = data.draw(st.integers(0, length - start))
    repeats = np.arange(length) % 3
    table = [
        ("transpose", (dim, other), a.swapaxes(dim, other)),
        ("movedim", (dim, other), np.moveaxis(a, dim, other)),
        ("flip", (dims,), np.flip(a, dims)),
        ("roll", (shift, dim), np.roll(a, shift, dim)),
        ("narrow", (dim, start, count), a.take(range(start, start + count), dim)),
        ("split", ([start, count, length - start - count], dim), np.split(a, [start, start + count], dim)),
        ("repeat_interleave", (plait.tensor(repeats), dim), a.repeat(repeats, dim)),
    ]
    if start < length:
        windows = np.lib.stride_tricks.sliding_window_view(a, min(start + 1, 3), dim)
        size = max(count, length // 4, 1)
        table += [
            ("select", (dim, start), a.take(start, dim)),
            ("unfold", (dim, min(start + 1, 3), 2), windows.take(range(0, length - min(start, 2), 2), dim % a.ndim)),
            ("split", (size, dim), np.split(a, range(size, length, size), dim)),
        ]
    if length < 10:
        table.append(("unbind", (dim,), list(np.moveaxis(a, dim, 0))))
    if a.ndim > 1:
        table += [("triu", (shift // 3,), np.triu(a, shift // 3)), ("tril", (shift // 3,), np.tril(a, shift // 3))]
    if (dim - other) % a.ndim:
        table.append(("diagonal", (shift // 3, dim, other), a.diagonal(shift // 3, dim, other)))
    check_each(x.tensor, table)


@given(recipes(shape=shapes(min_dims=1)), st.data())
def test_joins(recipe, data):
    shape, dim = recipe.shape, data.draw(dims_of(recipe.shape))
    longer = list(shape)
    longer[dim] = data.draw(st.integers(0, 3))
    x, y, z = recipe.make(), data.draw(recipes(shape=shape)).make(), data.draw(recipes(shape=tuple(longer))).make()
    for name, reference, parts, arguments in [
        ("cat", np.concatenate, [x, z, x], (dim,)),
        ("stack", np.stack, [x, y], (dim,)),
        ("hstack", np.hstack, [x, y], ()),
        ("vstack", np.vstack, [y, x], ()),
    ]:
        with case(name):
            tensors, dtype = [part.tensor for part in parts], promote(parts[0].array.dtype, parts[1].array.dtype)
            if dtype is None:
                with pytest.raises(TypeError):
                    getattr(plait, name)(tensors, *arguments)
            else:
                expected = reference([part.array.astype(dtype) for part in parts], *arguments)
                assert_same(getattr(plait, name)(tensors, *arguments), expected)


@given(recipes(shape=shapes(min_dims=1, min_size=1), values=[small]), st.data())
def test_selection_by_indices_and_masks(recipe, data):
    x, shape = recipe.make(), recipe.shape
    a, dim = x.array, data.draw(dims_of(shape)) % len(shape)
    count = data.draw(st.sampled_from([2, 0, 1, min(shape[dim] + 2, 7)]))
    picked = (*shape[:dim], count, *shape[dim + 1 :])
    rng = np.random.default_rng(recipe.seed)
    line, index = rng.integers(shape[dim], size=count), rng.integers(shape[dim], size=picked)
    source = data.draw(recipes([recipe.dtype], picked, [small])).make()
    mask = data.draw(recipes(["bool"], shapes_that_broadcast_to(shape))).make()
    places = list(np.indices(picked))
    places[dim] = index

    written, added, added_rows = a.copy(), a.copy(), a.copy()
    written[tuple(places)] = source.array.copy()
    np.add.at(added, tuple(places), source.array)
    np.add.at(added_rows, (slice(None),) * dim + (line,), source.array)
    line_tensor, index_tensor = plait.tensor(line), plait.tensor(index)
    table = [
        ("index_select", (dim, line_tensor), a.take(line, dim)),
        ("gather", (dim, index_tensor), np.take_along_axis(a, index, dim)),
        ("take_along_dim", (index_tensor, dim), np.take_along_axis(a, index, dim)),
        ("scatter", (dim, index_tensor, source.tensor), written),
        ("scatter_add", (dim, index_tensor, source.tensor), added),
        ("index_add", (dim, line_tensor, source.tensor), added_rows),
        ("masked_select", (mask.tensor,), a[np.broadcast_to(mask.array, shape)]),
    ]
    check_each(x.tensor, table)
    assert_same(x.base_tensor, x.base_array)
