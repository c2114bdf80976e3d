"""scatter_reduce, masked_scatter and their kin, against NumPy."""

import itertools

import numpy as np
import pytest

import plait
from plait.autograd import gradcheck

UFUNCS = {"sum": np.add, "mean": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


def reduced(table, dim, index, source, reduce, include_self):
    places = list(np.indices(index.shape))
    places[dim], values = index, source[tuple(places)]
    places, result, counts = tuple(places), table.copy(), np.full(table.shape, int(include_self))
    np.add.at(counts, places, 1)
    if not include_self:
        result[places] = {"amax": values, "amin": values, "prod": 1}.get(reduce, 0)
    with np.errstate(invalid="ignore"):
        UFUNCS[reduce].at(result, places, values)
    if reduce != "mean":
        return result
    return result / np.maximum(counts, 1) if table.dtype.kind == "f" else result // np.maximum(counts, 1)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int16", "int32", "int64"])
@pytest.mark.parametrize("reduce", UFUNCS)
def test_scatter_reduce(reduce, dtype):
    rng = np.random.default_rng(0)
    sizes = [((5, 4), (7, 3)), ((400, 70), (600, 70))]
    for (shape, picked), dim, include_self, is_shared in itertools.product(sizes, (0, 1), (True, False), (True, False)):
        table, source = (rng.integers(-2, 3, size).astype(dtype) for size in (shape, picked))
        if table.dtype.kind == "f":
            source[0, 0] = np.nan
        drawn = rng.integers(0, shape[0], (picked[0], 1) if is_shared else picked)
        index, places = np.broadcast_to(drawn, picked), plait.tensor(drawn).expand(picked)
        if dim == 1:
            table, source, index, places = table.T, source.T, index.T, places.T
        expected = reduced(table, dim, index, source, reduce, include_self)
        for call in (plait.scatter_reduce, plait.Tensor.scatter_reduce_):
            y = call(plait.tensor(table), dim, places, plait.tensor(source), reduce, include_self=include_self)
            assert y.numpy().dtype == dtype
            np.testing.assert_allclose(y.numpy(), expected, rtol=np.finfo(dtype).eps if "f" in dtype else 0)


def test_only_values_that_take_part_share_the_gradient_of_an_extreme():
    table, source = plait.ones(2, requires_grad=True), plait.tensor([1.0, 1.0, 0.0], requires_grad=True)
    for include_self, own, share in [(True, 1 / 3, 1 / 3), (False, 0, 1 / 2)]:
        y = table.scatter_reduce(0, plait.tensor([0, 0, 0]), source, "amax", include_self=include_self)
        gradients = plait.autograd.grad(y.sum(), [table, source])
        assert plait.cat(gradients).tolist() == pytest.approx([own, 1, share, share, 0])


@pytest.mark.parametrize("factors", [[2, 3, 4, 5], [0, 3, 4, 5], [0, 0, 4, 5], [0, 0, 0, 5]])
def test_a_scattered_product_has_second_derivatives_beside_zeros(factors):
    def gradient(table, source):
        y = table.scatter_reduce(0, plait.tensor([0, 0, 0, 1]), source, "prod")
        return y, *plait.autograd.grad(y.sum(), [table, source], create_graph=True)

    inputs = [plait.tensor(values, dtype=plait.float64, requires_grad=True) for values in ([2, 0, 3], factors)]
    assert gradcheck(gradient, inputs)


def test_a_reduction_in_place_reads_its_source_as_it_was_and_writes_nothing_if_it_fails():
    x = plait.tensor([1.0, 2.0, 3.0])
    assert x.scatter_reduce_(0, plait.tensor([1, 1, 0]), x, "sum", include_self=False).tolist() == [3, 3, 3]
    for reduce in UFUNCS:
        with pytest.raises(IndexError):
            x.scatter_reduce_(0, plait.tensor([0, 3]), plait.ones(2), reduce, include_self=False)
        assert x.tolist() == [3, 3, 3]


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("share", [0, 0.02, 0.5, 1])
def test_masked_scatter(dtype, share):
    rng = np.random.default_rng(1)
    for shape, chosen in [((3, 5), (3, 5)), ((301, 257), (301, 257)), ((6, 9, 16), (6, 9, 1)), ((40, 3), (3,))]:
        x, mask = rng.integers(0, 99, shape).astype(dtype), rng.random(chosen) < share
        expected, whole = x.copy(), np.broadcast_to(mask, shape)
        expected[whole] = source = rng.integers(100, 200, whole.sum()).astype(dtype)
        table, mask, source = map(plait.tensor, (x, mask, source))
        np.testing.assert_array_equal(table.masked_scatter(mask, source).numpy(), expected)
        np.testing.assert_array_equal(table.masked_scatter_(mask, plait.cat([source, source])).numpy(), expected)
        if len(source):
            with pytest.raises(plait.ShapeError, match="masked_scatter: the mask chooses more"):
                table.masked_scatter(mask, source[1:])


@pytest.mark.parametrize("layout", [lambda x: x, lambda x: x.T, lambda x: x[::-1, ::2]])
def test_take_and_put_count_places_in_row_major_order(layout):
    expected, x = layout(np.arange(120).reshape(10, 12)), layout(plait.arange(120).reshape(10, 12))
    places = [7, -1, 31]
    assert x.take(plait.tensor(places)).tolist() == expected.take(places).tolist()
    expected.put(places, [1, 2, 3])
    assert x.put_(plait.tensor(places), plait.tensor([1, 2, 3])).tolist() == expected.tolist()
    for place in (x.numel(), -x.numel() - 1):
        with pytest.raises(IndexError):
            x.take(plait.tensor([place]))


def test_patterns():
    for rows, columns, offset in itertools.product(range(5), range(5), range(-6, 7)):
        for name in ("tril_indices", "triu_indices"):
            expected = np.stack(getattr(np, name)(rows, offset, columns))
            assert getattr(plait, name)(rows, columns, offset).tolist() == expected.tolist()
    for n, r in itertools.product(range(5), range(1, 6)):
        for replaces, ways in enumerate([itertools.combinations, itertools.combinations_with_replacement]):
            assert plait.combinations(plait.arange(n), r, bool(replaces)).tolist() == list(map(list, ways(range(n), r)))
    for shape, wrap in itertools.product([(3, 5), (8, 3), (9, 2), (0, 2)], (False, True)):
        np.fill_diagonal(expected := np.zeros(shape), 1, wrap)
        assert plait.zeros(shape[::-1]).T.fill_diagonal_(1, wrap).tolist() == expected.tolist()
    with pytest.raises(plait.ShapeError, match="too many"):
        plait.combinations(plait.arange(200), 100)
    with pytest.raises(plait.ShapeError, match="too many"):
        plait.tril_indices(2**40, 2**40)
