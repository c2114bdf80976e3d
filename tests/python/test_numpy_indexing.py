"""Indexing against NumPy's: reading, writing, augmented assignment, gradients and errors."""

import math
import operator
import re
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import plait
from strategies import INTEGERS, assert_same, case, recipes, shapes, shapes_that_broadcast_to, small, wide


@dataclass(frozen=True)
class Entry:
    """One part of a key, as NumPy is to take it and as plait is."""

    for_numpy: object
    for_plait: object

    def _repr_pretty_(self, printer, _cycle):
        printer.text(repr(self.for_plait))


def plain(value):
    return Entry(value, value)


@dataclass(frozen=True)
class Key:
    entries: tuple
    # Whether a single entry stands alone, outside a tuple.
    is_bare: bool

    def spelled(self, parts):
        return parts[0] if self.is_bare and len(parts) == 1 and not isinstance(parts[0], tuple) else tuple(parts)

    @property
    def for_numpy(self):
        return self.spelled([entry.for_numpy for entry in self.entries])

    @property
    def for_plait(self):
        return self.spelled([entry.for_plait for entry in self.entries])


def as_tuples(items):
    return tuple(map(as_tuples, items)) if isinstance(items, list) else items


@st.composite
def spellings(draw, array):
    """The ways to give an array of indices or a mask."""
    form = draw(st.sampled_from(["tensor", "list", "array", "reversed tensor", "tuple", "list of parts"]))
    # Lists cannot show the sizes that follow a 0.
    if form == "tensor" or 0 in array.shape[:-1]:
        return Entry(array, plait.tensor(array))
    if form == "reversed tensor" and array.ndim:
        return Entry(array, plait.tensor(array[::-1].copy())[::-1])
    if form == "list":
        return plain(array.tolist())
    if form == "tuple":
        return plain(as_tuples(array.tolist()))
    if form == "list of parts" and array.ndim and len(array) < 10:
        # A tensor in a list stands for one number.
        return Entry(list(array), list(plait.tensor(array) if array.ndim == 1 and draw(st.booleans()) else array))
    return plain(array)


def slices(size):
    bound = st.none() | st.integers(-size - 2, size + 2) | st.sampled_from([2**70, -(2**70), np.int16(1)])
    return st.builds(slice, bound, bound, st.sampled_from([None, -1, 2, -2, 1, 3, -size - 1, 2**70, -(2**70)]))


@st.composite
def index_arrays(draw, size, block, slack):
    """Places below `size`, or `slack` beyond it, in a shape that broadcasts to `block`."""
    shape, dtype = (
        draw(shapes_that_broadcast_to(block)),
        draw(st.sampled_from(["int64", *sorted({*INTEGERS} - {"uint8"})])),
    )
    limits = np.iinfo(dtype)
    low, high = max(-size - slack, limits.min), min(size + slack, limits.max)
    rng = np.random.default_rng(draw(st.integers(0, 255)))
    return rng.integers(low, max(high, low + 1), shape).astype(dtype)


KINDS = ["array", "slice", "integer", "whole", "mask", "array", "none", "ellipsis", "range", "bool"]
BLOCKS = [(3,), (2,), (1,), (2, 3), (), (3, 1, 2), (0,), (2, 0), (6,)]


@st.composite
def keys(draw, shape, kinds=KINDS, faulty=False):
    """A key that usually fits `shape`. A faulty one usually does not."""
    # Many indices into a short vector make a large result with many repeats.
    block = draw(st.sampled_from([*BLOCKS, (8300,)] if math.prod(shape) <= 9 else BLOCKS))
    rest, entries, has_ellipsis = list(shape) + [2] * (faulty and draw(st.booleans())), [], False
    # After an ellipsis, the key must run to the last dimension.
    while (has_ellipsis and rest) or (len(entries) < 6 and draw(st.integers(0, 5 if rest else 1))):
        kind, slack = draw(st.sampled_from(kinds)), int(faulty and draw(st.booleans()))
        if kind == "none" or (not rest and kind not in ("bool", "ellipsis")):
            entries.append(plain(None))
        elif kind == "bool":
            truth = np.array(draw(st.sampled_from([True, True, False])))
            entries.append(draw(spellings(truth) | st.just(plain(truth[()]))))
        elif kind == "ellipsis":
            if slack or not has_ellipsis:
                rest, has_ellipsis = rest[draw(st.integers(0, len(rest))) :], True
                entries.append(plain(...))
        elif kind == "mask":
            rank = draw(st.integers(1, len(rest)))
            sizes, rest = [rest[0] + slack, *rest[1:rank]], rest[rank:]
            # As many as the other indices have, so that they broadcast, or else about half.
            count = block[-1] if block and draw(st.integers(0, 2)) else math.prod(sizes) // 2
            mask = np.random.default_rng(draw(st.integers(0, 255))).permutation(math.prod(sizes)) < count
            entries.append(draw(spellings(mask.reshape(sizes))))
        else:
            size = rest.pop(0)
            if kind == "whole" or (size == 0 and not faulty):
                entries.append(plain(slice(None)))
            elif kind == "slice":
                entries.append(plain(draw(slices(size))))
            elif kind == "integer":
                place = draw(st.integers(-size - slack, max(size - 1 + slack, -size - slack)))
                entries.append(plain(draw(st.sampled_from([int, np.int64, np.int32]))(place)))
            elif kind == "range":
                count = min(block[-1] if block else 1, size) + slack
                entries.append(plain(draw(st.sampled_from([range(count), range(-1, -count - 1, -1)]))))
            else:
                own_block = draw(st.sampled_from(BLOCKS)) if slack else block
                entries.append(draw(spellings(draw(index_arrays(size, own_block, slack)))))
    return Key(tuple(entries), draw(st.booleans()))


def is_place(part):
    return np.ndim(part) == 0 and np.asarray(part).dtype.kind in "iu"


def pytorch_reads_otherwise(shape, key):
    """For a key that NumPy takes."""
    if isinstance(bare := key.for_plait, list) and 0 < len(bare) <= len(shape) and not isinstance(bare[0], int):
        return True
    parts = [entry.for_numpy for entry in key.entries]
    # An integer, an array, a dimension that is kept, or an ellipsis.
    text = "".join(
        "." if part is ... else ":" if part is None or isinstance(part, slice) else "i" if is_place(part) else "a"
        for part in parts
    )
    used = sum(np.ndim(p) if np.asarray(p).dtype == bool else 1 for p in parts if p is not None and p is not ...)
    spelt_out = text.replace(".", ":" * (len(shape) - used)).replace("i", "")
    in_place_in_pytorch = re.fullmatch(":+a+:*", spelt_out)
    return bool(in_place_in_pytorch) and not re.fullmatch("[:.]*[ia]+[:.]*", text)


def selected_shape(shape, key):
    """Discards an example whose key NumPy refuses, or is ambiguous."""
    try:
        selected = np.empty(shape, bool)[key.for_numpy].shape
    except IndexError:
        assume(False)
    assume(not pytorch_reads_otherwise(shape, key))
    return selected


def places_in_base(recipe, x):
    """The layout of `x`, holding each element's place in its base."""
    return recipe.view(np.arange(x.base_array.size))


@settings(max_examples=400)
@given(recipes(values=[wide]), st.data())
def test_reading(recipe, data):
    x, key = recipe.make(), data.draw(keys(recipe.shape))
    selected_shape(recipe.shape, key)
    assert_same(x.tensor[key.for_plait], x.array[key.for_numpy])


@settings(max_examples=150)
@given(recipes(values=[small], writable=True), st.booleans(), st.data())
def test_a_basic_key_gives_a_view_and_any_other_a_copy(recipe, is_basic, data):
    kinds = ["slice", "integer", "whole", "none", "ellipsis"] if is_basic else KINDS
    x, key = recipe.make(), data.draw(keys(recipe.shape, kinds))
    selected_shape(recipe.shape, key)
    # For one element NumPy gives a scalar, and with an ellipsis the view that plait gives.
    parts = tuple(int(entry.for_numpy) if is_place(entry.for_numpy) else entry.for_numpy for entry in key.entries)
    x.array[parts if any(part is ... for part in parts) else (*parts, ...)].fill(9)
    x.tensor[key.for_plait].fill_(9)
    assert_same(x.base_tensor, x.base_array)


@st.composite
def sources(draw, dtype, shape):
    """What can be written to `shape`: a tensor, an array, a list, a NumPy scalar or a number."""
    form = draw(st.sampled_from(["tensor", "number", "array", "list", "other dtype", "scalar", "extra ones"]))
    if form in ("number", "scalar"):
        return plain(draw(st.sampled_from([9, 2.5, True] if form == "number" else [np.int8(9), np.float64(2.5)])))
    shape = draw(shapes_that_broadcast_to(shape))
    if form == "extra ones":
        shape = (1, 1, *shape)
    x = draw(recipes(["uint8", "bool"] if form == "other dtype" else [dtype], shape, [small])).make()
    if form == "list" and x.array.size:
        return plain(x.array.tolist())
    # Among repeated indices NumPy lets the last win only if it walks the source in order.
    return Entry(x.array.copy(), x.array if form == "array" else x.tensor)


@settings(max_examples=400)
@given(recipes(values=[wide], writable=True), st.data())
def test_writing(recipe, data):
    x, key = recipe.make(), data.draw(keys(recipe.shape))
    shape = selected_shape(recipe.shape, key)
    source = data.draw(sources(recipe.dtype, shape))
    try:
        x.array[key.for_numpy] = source.for_numpy
    except (TypeError, ValueError):
        # NumPy drops leading ones from a source for every key but a lone mask and a single element.
        assume(np.ndim(source.for_numpy) > len(shape))
        x.array[key.for_numpy] = source.for_numpy.reshape(source.for_numpy.shape[2:])
    x.tensor[key.for_plait] = source.for_plait
    assert_same(x.base_tensor, x.base_array)


@settings(max_examples=100)
@given(recipes(["float32", "int16"], shapes(min_dims=1), [wide], writable=True), st.data())
def test_a_source_that_overlaps_the_target_is_read_as_it_was(recipe, data):
    x, key = recipe.make(), data.draw(keys(recipe.shape))
    shape = selected_shape(recipe.shape, key)
    assume(math.prod(shape) <= x.base_array.size)

    def end_of(base):
        return base[::-1][: math.prod(shape)].reshape(shape)

    x.array[key.for_numpy] = end_of(x.base_array).copy()
    x.tensor[key.for_plait] = end_of(x.base_tensor)
    assert_same(x.base_tensor, x.base_array)


@given(st.sampled_from([5, 8300]), st.integers(0, 255))
def test_a_key_that_overlaps_the_target_is_read_as_it_was(size, seed):
    array = np.random.default_rng(seed).permutation(size)
    tensor = plait.tensor(array)
    tensor[tensor] = plait.arange(size)
    assert_same(tensor, np.argsort(array))
    mask = plait.tensor(array % 2 == 0)
    mask[mask[::-1]] = False
    assert_same(mask, (array % 2 == 0) & (array[::-1] % 2 != 0))


@settings(max_examples=200)
@given(recipes(["float32", "float16", "int64", "uint8"], values=[small], writable=True), st.data())
def test_augmented_assignment_applies_once_to_a_repeated_index(recipe, data):
    key = data.draw(keys(recipe.shape))
    shape = selected_shape(recipe.shape, key)
    y = data.draw(recipes([recipe.dtype], shapes_that_broadcast_to(shape), [small])).make()
    operand = data.draw(st.sampled_from([Entry(y.array, y.tensor), plain(y.array), plain(3)]))
    for function in [operator.iadd, operator.isub, operator.imul]:
        with case(function):
            x = recipe.make()
            x.array[key.for_numpy] = function(x.array[key.for_numpy], operand.for_numpy).copy()
            x.tensor[key.for_plait] = function(x.tensor[key.for_plait], operand.for_plait)
            assert_same(x.base_tensor, x.base_array)


def weights_for(shape, dtype):
    """Whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(0).integers(-9, 10, shape).astype(dtype)


@settings(max_examples=200)
@given(recipes(["float32", "float64"], values=[small]), st.data())
def test_the_gradient_of_a_read_adds_up_at_each_place(recipe, data):
    x, key = recipe.make(), data.draw(keys(recipe.shape))
    weights = weights_for(selected_shape(recipe.shape, key), recipe.dtype)
    base = x.base_tensor.requires_grad_()
    recipe.view(base)[key.for_plait].backward(plait.tensor(weights))
    expected = np.zeros_like(x.base_array)
    np.add.at(expected, places_in_base(recipe, x)[key.for_numpy], weights)
    assert_same(base.grad, expected)


@settings(max_examples=200)
@given(recipes(["float32", "float64"], values=[small], writable=True), st.booleans(), st.data())
def test_the_gradient_of_a_write_goes_to_what_was_written_last(recipe, multiplies, data):
    x, key = recipe.make(), data.draw(keys(recipe.shape))
    shape = data.draw(shapes_that_broadcast_to(selected_shape(recipe.shape, key)))
    values, weights = weights_for(shape, recipe.dtype) + 1, weights_for(x.base_array.shape, recipe.dtype)
    base, source = x.base_tensor.requires_grad_(), plait.tensor(values, requires_grad=True)
    result = base.clone()
    if multiplies:
        recipe.view(result)[key.for_plait] *= source
    else:
        recipe.view(result)[key.for_plait] = source
    result.backward(plait.tensor(weights))

    # Which element of the source ends at each place of the base.
    origins = np.full(x.base_array.shape, -1)
    recipe.view(origins)[key.for_numpy] = np.arange(math.prod(shape)).reshape(shape)
    written = origins >= 0
    to_base, to_source = weights.copy(), np.zeros(math.prod(shape), recipe.dtype)
    to_base[written] *= np.ravel(values)[origins[written]] if multiplies else 0
    np.add.at(to_source, origins[written], (weights * x.base_array if multiplies else weights)[written])
    assert_same(base.grad, to_base)
    assert_same(source.grad, to_source.reshape(shape))


@settings(max_examples=400)
@given(recipes(["float32"], values=[small], writable=True), st.data())
def test_a_key_that_numpy_refuses_is_an_index_error_and_writes_nothing(recipe, data):
    x, key = recipe.make(), data.draw(keys(recipe.shape, faulty=True))
    try:
        expected = x.array[key.for_numpy]
    except IndexError:
        with pytest.raises(IndexError):
            x.tensor[key.for_plait]
        with pytest.raises(IndexError):
            x.tensor[key.for_plait] = 9
        assert_same(x.base_tensor, x.base_array)
    else:
        if pytorch_reads_otherwise(recipe.shape, key):
            with pytest.raises(IndexError, match="ambiguous"):
                x.tensor[key.for_plait]
        else:
            assert_same(x.tensor[key.for_plait], expected)


@pytest.mark.parametrize(
    "key",
    [
        1.0,
        np.float32(1),
        "a",
        b"a",
        {0},
        {0: 1},
        1j,
        2**63,
        -(2**70),
        [1.0],
        [0, None],
        [0, ...],
        [slice(None)],
        ["a"],
        [2**63],
        [2**70],
        [[0, 1], [0], [1]],
        np.array([1.0]),
        np.array([], float),
        np.array(["a"]),
        np.array(1.0),
        (..., ...),
        (0, 0, 0),
        ([0, 1], [0, 1, 2]),
        [True, False],
        np.ones((3, 4, 1), bool),
        slice(1.5),
        slice("a", None),
        slice([1], None),
        slice(None, None, 0),
    ],
    ids=repr,
)
def test_a_malformed_key_raises_what_numpy_does(key):
    array = np.zeros((3, 4))
    with pytest.raises((IndexError, TypeError, ValueError, OverflowError)) as refusal:
        array[key]
    # An integer too large for an index is only one more that is out of range.
    error = IndexError if refusal.type is OverflowError else refusal.type
    tensor = plait.tensor(array)
    with pytest.raises(error):
        tensor[key]
    with pytest.raises(error):
        tensor[key] = 1


@pytest.mark.parametrize(
    "key", [([], [5]), (False, [5]), ([np.array([], bool)],), ([np.array([], float)], [0]), ([[]], slice(1))], ids=repr
)
def test_a_key_that_picks_nothing_is_taken_as_numpy_takes_it(key):
    array, tensor = np.zeros((3, 4), np.float32), plait.zeros(3, 4)
    assert_same(tensor[key], array[key])
    tensor[key] = 1
    assert_same(tensor, array)


def test_a_floating_tensor_is_refused_as_a_floating_array_is():
    with pytest.raises(IndexError, match="float32"):
        plait.zeros(3)[plait.zeros(1)]


@pytest.mark.parametrize("key", [np.s_[:], np.s_[0], np.s_[[0, 1]], np.s_[:, [0, 1]], np.ones((3, 4), bool)], ids=repr)
def test_a_source_that_does_not_fit_is_a_value_error(key):
    array, tensor = np.zeros((3, 4)), plait.zeros(3, 4, dtype=plait.float64)
    for target in array, tensor:
        with pytest.raises(ValueError):
            target[key] = np.ones(5)
    assert_same(tensor, array)


@pytest.mark.parametrize("dtype", sorted({*INTEGERS} - {"uint8"}))
def test_an_integer_tensor_of_no_dimensions_is_an_integer(dtype):
    x, one = plait.zeros(2, 3, 2), plait.tensor(np.array(1, dtype))
    x[one][2][one] += 1
    x[0, one].fill_(2)
    x[..., one, 0][one].add_(4)
    x[np.array(0, dtype)][0][0] = 8
    assert x.tolist() == [[[8, 0], [2, 2], [0, 0]], [[0, 0], [4, 0], [0, 1]]]
    with pytest.raises(IndexError, match="out of range"):
        x[one + 1]


def test_the_spellings_that_a_refusal_names_give_each_meaning():
    array = np.arange(24).reshape(2, 3, 4)
    x, places = plait.tensor(array), [0, 3]
    for key in np.s_[0, :, places], (plait.tensor(0), slice(None), places):
        with pytest.raises(IndexError, match=r"x\[0\]\[:, i\].*movedim\(1, 0\)"):
            x[key]
        with pytest.raises(IndexError, match="ambiguous"):
            x[key] = plait.zeros(3, 2)
    assert_same(x[0][:, places].movedim(1, 0), array[0, :, places])

    for key in [[0, 1], [1, 0]], list(plait.tensor([1, 0])):
        with pytest.raises(IndexError, match=r"x\[tuple\(key\)\].*x\[key, \.\.\.\]"):
            x[key]
        assert_same(x[key, ...], array[np.array(key)])
        assert_same(x[tuple(key)], array[tuple(np.array(key))])


def test_one_value_may_be_written_through_a_key_whose_order_is_ambiguous():
    array, x = np.zeros((2, 3, 4), np.float32), plait.zeros(2, 3, 4)
    for target in array, x:
        target[0, :, [0, 3]] = 1
        target[1, :, [1]] = target[0, 0, 0]
    assert_same(x, array)


@pytest.mark.parametrize("key", [np.uint8([1, 0, 1]), np.array(1, np.uint8), [np.uint8(1)] * 3], ids=repr)
def test_a_uint8_index_is_refused(key):
    x, tensor = plait.zeros(3), plait.tensor(key)
    for use in lambda: x[key], lambda: x[tensor], lambda: x.__setitem__(tensor, 1), lambda: x.index_put([tensor], 1):
        with pytest.raises(IndexError, match=r"bool for a mask.*int64 for places"):
            use()
