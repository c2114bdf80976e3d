"""Hypothesis strategies for a NumPy array and a tensor that have the same values and strides, and ways to compare them.

Hypothesis chooses the dtype, the shape and the layout. The elements come from a seed, so that large arrays are cheap.
"""

import math
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

import plait

FLOATS = ["float32", "float64", "float16"]
INTEGERS = ["int64", "int32", "int16", "int8", "uint8", "uint16", "uint32", "uint64"]
# The floating dtypes are listed twice, since they have more ways to go wrong.
DTYPES = [*FLOATS, *INTEGERS, *FLOATS, "bool"]

# Each has more than 8192 elements, so that work on it is deferred, fused and shared among threads.
LARGE_SHAPES = [(8209,), (67, 131), (4099, 3), (2, 4101), (1, 8200), (5, 41, 43), (3, 1, 7, 401)]


def small(rng, size, dtype):
    """Few distinct values, zero among them, that every floating dtype holds and adds exactly."""
    low = 0 if dtype.kind in "ub" else -6
    numbers = rng.integers(low, 2 if dtype.kind == "b" else 7, size)
    return (numbers / 2 if dtype.kind == "f" else numbers).astype(dtype)


def nonzero(rng, size, dtype):
    numbers = wide(rng, size, dtype) if rng.random() < 0.3 else small(rng, size, dtype)
    return np.where(numbers == 0, dtype.type(1), numbers)


def special(rng, size, dtype):
    """Small values, and a few from the edges of the dtype."""
    numbers = small(rng, size, dtype)
    if dtype.kind != "b" and size > 0:
        edges = [np.nan, np.inf, -np.inf, -0.0] if dtype.kind == "f" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
        count = rng.integers(1, 6)
        numbers[rng.integers(size, size=count)] = rng.choice(np.array(edges, dtype), count)
    return numbers


def wide(rng, size, dtype):
    """Every bit of an integer, and every digit of a floating number, is in use."""
    if dtype.kind == "f":
        return (rng.standard_normal(size) * 10 ** rng.uniform(-2, 2, size)).astype(dtype)
    if dtype.kind == "b":
        return rng.random(size) < 0.97
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, size, dtype, endpoint=True)


ANY_VALUES = [small, wide, special, nonzero]


@dataclass(frozen=True)
class Twins:
    """Views of one layout, each over a base of its own library."""

    array: np.ndarray
    tensor: plait.Tensor
    base_array: np.ndarray
    base_tensor: plait.Tensor


@dataclass(frozen=True)
class Recipe:
    """How to make Twins, which tests that write need afresh."""

    dtype: str
    shape: tuple
    # For each dimension: 1 is dense, a negative step reverses and 0 broadcasts.
    steps: tuple
    # The dimensions, from the outermost in memory to the innermost.
    order: tuple
    # Unused elements before the first.
    offset: int
    values: object
    seed: int
    # Whether a large base is left as work to be done.
    is_pending: bool

    @property
    def stored_shape(self):
        return tuple(self.shape[d] * abs(self.steps[d]) if self.steps[d] else 1 for d in self.order)

    def view(self, base):
        """Takes a flat array or tensor."""
        is_array = isinstance(base, np.ndarray)
        stored = base[self.offset :].reshape(self.stored_shape)
        back = tuple(map(self.order.index, range(len(self.order))))
        x = stored.transpose(back) if is_array else stored.permute(back)
        x = x[(*(slice(None, None, step or 1) for step in self.steps), ...)]
        if 0 not in self.steps:
            return x
        return np.broadcast_to(x, self.shape) if is_array else x.expand(self.shape)

    def make(self):
        size = self.offset + math.prod(self.stored_shape)
        array = self.values(np.random.default_rng(self.seed), size, np.dtype(self.dtype))
        tensor = plait.tensor(array).clone() if self.is_pending else plait.tensor(array)
        return Twins(self.view(array), self.view(tensor), array, tensor)


def shapes(min_dims=0, max_dims=4, min_size=0):
    sizes = st.sampled_from([size for size in (3, 2, 1, 4, 5, 2, 3, 1, 9, 0) if size >= min_size])
    usual = st.integers(min_dims, max_dims).flatmap(lambda rank: st.tuples(*[sizes] * rank))
    large = st.sampled_from([shape for shape in LARGE_SHAPES if min_dims <= len(shape) <= max_dims])
    return st.integers(0, 4).flatmap(lambda choice: large if choice == 4 else usual)


@st.composite
def shapes_that_broadcast_to(draw, shape):
    if draw(st.booleans()):
        return shape
    return tuple(draw(st.sampled_from([size, 1, size])) for size in shape[draw(st.integers(0, len(shape))) :])


@st.composite
def recipes(draw, dtypes=DTYPES, shape=None, values=ANY_VALUES, writable=False):
    """`shape` is a shape or a strategy. No two elements of a writable layout share memory."""
    dtype = draw(st.sampled_from(dtypes))
    shape = shape if isinstance(shape, tuple) else draw(shapes() if shape is None else shape)
    steps, order, offset = (1,) * len(shape), tuple(range(len(shape))), 0
    if draw(st.integers(0, 3)):
        step = st.sampled_from([1, -1, 2, 1, -3] if writable else [1, -1, 2, 1, -3, 0])
        steps, order = tuple(draw(step) for _ in shape), tuple(draw(st.permutations(order)))
        offset = draw(st.sampled_from([0, 3]))
    filling = draw(st.sampled_from(values)), draw(st.integers(0, 255)), draw(st.booleans())
    return Recipe(dtype, shape, steps, order, offset, *filling)


def dims_of(shape):
    """One dimension, counted from either end."""
    return st.integers(-len(shape), len(shape) - 1)


@st.composite
def several_dims_of(draw, shape):
    dims = draw(st.permutations(range(len(shape))))[: draw(st.integers(1, len(shape)))]
    return tuple(dim - len(shape) * draw(st.booleans()) for dim in dims)


@contextmanager
def case(name):
    """Names a failure. One example serves a whole table of operations, as drawing it costs more than checking it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except BaseException as error:
        error.add_note(f"in the case of {name}")
        raise


def values_of(tensor):
    """A copy, since memory that NumPy shares would no longer be the input of deferred work."""
    assert isinstance(tensor, plait.Tensor)
    return tensor.detach().clone().numpy()


def assert_same(tensor, expected):
    got, expected = values_of(tensor), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if not np.array_equal(got, expected, equal_nan=True):
        np.testing.assert_array_equal(got, expected)


def assert_close(tensor, exact, dtype, ulps, scale=None):
    """`exact` is in a wider dtype. An error is measured against `scale`, which by default is the result itself."""
    got, expected, limits = values_of(tensor), np.asarray(exact).astype(dtype), np.finfo(dtype)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    allowed = ulps * (float(limits.eps) * np.abs(exact if scale is None else scale) + float(limits.smallest_subnormal))
    is_near = np.isfinite(exact) & (np.abs(got.astype(np.float64) - exact) <= allowed)
    is_right = is_near | (got == expected) | (np.isnan(got) & np.isnan(expected))
    assert is_right.all(), f"got {got[~is_right]} for {expected[~is_right]}"
