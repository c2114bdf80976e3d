"""Operations against NumPy's. Where the dtypes differ, NumPy is made to work in the one that PyTorch's rules give."""

import math
import operator
import warnings
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import plait
from strategies import (
    DTYPES,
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

# Dtypes

CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2}
NUMBER_DTYPES = {"b": "bool", "u": "int64", "i": "int64", "f": "float32"}


def category(dtype):
    return CATEGORY[np.dtype(dtype).kind]


def promote(a, b):
    """None for uint64 with a signed integer."""
    if category(a) != category(b):
        return max(a, b, key=category)
    both = np.promote_types(a, b)
    return both if category(both) == category(a) else None


def result_dtype(*operands):
    """Arrays decide, then 0-d arrays, then numbers, each only by being of a higher category."""
    arrays = [x for x in operands if isinstance(x, np.ndarray)]
    numbers = [np.dtype(NUMBER_DTYPES[np.asarray(x).dtype.kind]) for x in operands if not isinstance(x, np.ndarray)]
    tiers = [x.dtype for x in arrays if x.ndim], [x.dtype for x in arrays if not x.ndim], numbers
    dtypes = [reduce(promote, tier) for tier in tiers if tier]
    return None if any(dtype is None for dtype in dtypes) else max(dtypes, key=category)


def real_dtype(dtype):
    return dtype if dtype.kind == "f" else np.dtype("float32")


def total_dtype(dtype):
    return dtype if dtype.kind == "f" else np.dtype("int64")


def holds(dtype, x):
    with np.errstate(all="ignore"):
        rounded = np.asarray(x).astype(dtype).item()
    return rounded == np.asarray(x).item() or math.isnan(rounded)


def assume_no_scalar_is_clipped(*operands):
    """plait does not narrow a number to a dtype that cannot hold it, as NumPy would. That has a test of its own."""
    dtype = result_dtype(*operands)
    assume(dtype is not None)
    if dtype not in (np.float32, np.float64):
        scalars = [np.asarray(x) for x in operands if np.ndim(x) == 0]
        assume(all(holds(dtype, x) for x in scalars))
        assume(all(promote(dtype, x.dtype) is not None for x in operands if isinstance(x, np.ndarray)))
    return dtype


# Functions of one tensor


def elementwise(function):
    return np.vectorize(function, otypes=[np.float64])


REAL_FUNCTIONS = {
    **{name: getattr(np, name) for name in ["sqrt", "exp", "expm1", "log", "log2", "log10", "log1p", "reciprocal"]},
    **{name: getattr(np, name) for name in ["sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"]},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x.astype(np.longdouble))),
    "erf": elementwise(math.erf),
    "erfc": elementwise(math.erfc),
}

# Each with the kinds of dtype that it takes.
EXACT_FUNCTIONS = {
    "abs": (np.abs, "buif"),
    "neg": (np.negative, "uif"),
    "square": (np.square, "uif"),
    "sign": (lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype), "uif"),
    "relu": (lambda x: np.maximum(x, 0), "uif"),
    "bitwise_not": (np.invert, "bui"),
    **{name: (getattr(np, name), "uif") for name in ["floor", "ceil", "trunc", "round"]},
    **{name: (getattr(np, name), "buif") for name in ["isnan", "isinf", "isfinite", "logical_not", "nan_to_num"]},
}


@given(recipes())
def test_real_functions(recipe):
    x = recipe.make()
    dtype = real_dtype(x.array.dtype)
    for name, function in REAL_FUNCTIONS.items():
        with case(name):
            assert_close(getattr(plait, name)(x.tensor), function(x.array.astype(dtype).astype(float)), dtype, ulps=4)


@given(recipes())
def test_exact_functions(recipe):
    x = recipe.make()
    for name, (function, kinds) in EXACT_FUNCTIONS.items():
        if x.array.dtype.kind in kinds:
            with case(name):
                assert_same(getattr(x.tensor, name)(), function(x.array))
    for function, kinds in [(abs, "buif"), (operator.neg, "uif"), (operator.pos, "uif"), (operator.invert, "bui")]:
        if x.array.dtype.kind in kinds:
            with case(function):
                assert_same(function(x.tensor), function(x.array))


@given(recipes(FLOATS, writable=True))
def test_functions_in_place_write_what_they_would_return_and_nothing_else(recipe):
    for name in ["exp", "sqrt", "tanh", "sigmoid", "reciprocal", "abs", "neg", "floor", "round", "relu", "nan_to_num"]:
        with case(name):
            x = recipe.make()
            x.array[...] = getattr(x.tensor, name)().numpy()
            assert getattr(x.tensor, name + "_")() is x.tensor
            assert_same(x.base_tensor, x.base_array)


@given(recipes())
def test_casts(recipe):
    x = recipe.make()
    for dtype in dict.fromkeys(DTYPES):
        with case(dtype):
            array, tensor = x.array, x.tensor
            if array.dtype.kind == "f" and dtype in INTEGERS:
                # Outside the integer's range, neither library defines the result.
                fits = (array > np.iinfo(dtype).min - 1.0) & (array.astype(float) < np.iinfo(dtype).max)
                array, tensor = array[fits], tensor[plait.tensor(fits)]
            if dtype == "float16":
                # As in PyTorch, half precision is reached through float32.
                array = array.astype(np.float32)
            assert_same(tensor.to(getattr(plait, dtype)), array.astype(dtype))


# Functions of two operands


@dataclass(frozen=True)
class Binary:
    name: str
    reference: object
    # The name in the `operator` module, if it has an operator.
    symbol: str = ""
    kinds: str = "buif"
    is_real: bool = False
    ulps: int = 0


def power(a, b):
    # As in PyTorch, an integer's negative powers round towards zero.
    if a.dtype.kind == "i":
        return np.where(b >= 0, a ** np.maximum(b, 0), np.where(abs(a) == 1, a ** (b & 1), 0))
    return np.power(*map(np.copy, np.broadcast_arrays(a, b)))


BINARY = [
    Binary("add", np.add, "add"),
    Binary("sub", np.subtract, "sub", "uif"),
    Binary("mul", np.multiply, "mul"),
    Binary("div", np.divide, "truediv", is_real=True),
    Binary("floor_divide", np.floor_divide, "floordiv", "uif"),
    Binary("remainder", np.remainder, "mod", "uif"),
    Binary("fmod", np.fmod, kinds="uif"),
    Binary("pow", power, "pow", "uif", ulps=4),
    Binary("atan2", np.atan2, is_real=True, ulps=4),
    Binary("minimum", np.minimum),
    Binary("maximum", np.maximum),
    *(Binary(name, getattr(operator, name), name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]),
    *(Binary(name, getattr(np, name)) for name in ["logical_and", "logical_or", "logical_xor"]),
    *(Binary(f"bitwise_{name}", getattr(np, f"bitwise_{name}"), name, "bui") for name in ["and", "or", "xor"]),
    Binary("bitwise_left_shift", np.left_shift, "lshift", "ui"),
    Binary("bitwise_right_shift", np.right_shift, "rshift", "ui"),
]
DIVISIONS = {"floor_divide", "remainder", "fmod"}

NUMBERS = st.sampled_from([2, 3, 1, 0, 7, 100, -1, -3, 0.5, 2.0, -2.5, 0.0, 0.1, math.inf, math.nan, True, False])
NUMPY_SCALARS = st.sampled_from(
    [np.int64(3), np.int8(-2), np.uint8(5), np.uint32(2), np.float16(1.5), np.float32(-2), np.float64(0.25), np.True_]
)


@st.composite
def operands_beside(draw, recipe, shape):
    """A tensor, an array, a number or a NumPy scalar, first as NumPy is to take it and then as plait is."""
    form = draw(st.sampled_from(["tensor", "number", "array", "tensor", "scalar"]))
    if form in ("number", "scalar"):
        return (draw(NUMBERS if form == "number" else NUMPY_SCALARS),) * 2
    dtypes = [recipe.dtype] if draw(st.booleans()) else DTYPES
    x = draw(recipes(dtypes, shapes_that_broadcast_to(shape))).make()
    return x.array, x.tensor if form == "tensor" else x.array


def expected_error(op, dtype, a, b):
    if dtype.kind not in op.kinds:
        return TypeError
    if op.name in DIVISIONS and dtype.kind != "f" and (np.broadcast_arrays(a, b)[1] == 0).any():
        return ValueError
    if op.name == "pow" and dtype.kind != "f" and not isinstance(b, np.ndarray) and b < 0:
        return ValueError
    return None


def expected_result(op, dtype, a, b):
    """The result, wider than its dtype if it is not to be matched exactly, and that dtype."""
    if op.name in DIVISIONS and dtype == np.float16:
        # Integer tensors are converted first. These then take several steps, and round only after the last.
        a, b = (x.astype(dtype) if np.ndim(x) else x for x in (a, b))
        return op.reference(np.float32(a), np.float32(b)).astype(dtype), dtype
    if not op.name.startswith("logical"):
        dtype = real_dtype(dtype) if op.is_real else dtype
        a, b = np.asarray(a).astype(dtype), np.asarray(b).astype(dtype)
    if op.name == "pow" and dtype.kind == "f" and b.ndim == 0 and abs(b) == 0.5:
        # NumPy and PyTorch both take a square root for a constant exponent, which differs at minus infinity.
        assume(not np.isneginf(a).any())
    if op.ulps and dtype.kind == "f":
        return op.reference(a.astype(float), b.astype(float)), dtype
    result = np.asarray(op.reference(a, b))
    return result, result.dtype


def check_binary(op, dtype, a, b, function, *operands):
    if error := expected_error(op, dtype, a, b):
        with pytest.raises(error):
            function(*operands)
        return
    expected, dtype = expected_result(op, dtype, a, b)
    if op.ulps and dtype.kind == "f":
        assert_close(function(*operands), expected, dtype, op.ulps)
    else:
        assert_same(function(*operands), expected)


@settings(max_examples=300)
@given(st.data())
def test_operators_take_any_operand_on_either_side(data):
    shape = data.draw(shapes())
    recipe = data.draw(recipes(shape=shapes_that_broadcast_to(shape)))
    x, (array, operand) = recipe.make(), data.draw(operands_beside(recipe, shape))
    dtype = assume_no_scalar_is_clipped(x.array, array)
    for op in BINARY:
        with case(op.name):
            check_binary(op, dtype, x.array, array, getattr(plait, op.name), x.tensor, operand)
        if op.symbol:
            function = getattr(operator, f"__{op.symbol}__")
            with case(f"{op.symbol}, with the tensor on the left"):
                check_binary(op, dtype, x.array, array, function, x.tensor, operand)
            with case(f"{op.symbol}, with the tensor on the right"):
                check_binary(op, dtype, array, x.array, function, operand, x.tensor)


@settings(max_examples=150)
@given(st.data())
def test_operators_in_place_write_only_their_target(data):
    recipe = data.draw(recipes(writable=True))
    array, operand = data.draw(operands_beside(recipe, recipe.shape))
    dtype = assume_no_scalar_is_clipped(recipe.make().array, array)
    use_operator = data.draw(st.booleans())
    for op in BINARY:
        function = (
            getattr(operator, f"i{op.symbol}", None) if use_operator else getattr(plait.Tensor, op.name + "_", None)
        )
        if function is None or op.ulps:
            continue
        with case(op.name):
            x = recipe.make()
            if not (error := expected_error(op, dtype, x.array, array)):
                result, _ = expected_result(op, dtype, x.array, array)
                error = TypeError if category(result.dtype) > category(recipe.dtype) else None
            if error:
                with pytest.raises(error):
                    function(x.tensor, operand)
            else:
                x.array[...] = result
                assert function(x.tensor, operand) is x.tensor
            assert_same(x.base_tensor, x.base_array)


@given(recipes(["float32", "float16", "int64", "uint8"], values=[small], writable=True), st.data())
def test_an_operand_that_overlaps_the_target_is_read_as_it_was(recipe, data):
    steps = tuple(step * data.draw(st.sampled_from([1, -1])) for step in recipe.steps)
    source = replace(recipe, steps=steps)
    for function in [operator.iadd, operator.isub, operator.imul, operator.ipow][: 3 + (recipe.dtype == "uint8")]:
        with case(function):
            x = recipe.make()
            function(x.array, source.view(x.base_array))
            function(x.tensor, source.view(x.base_tensor))
            assert_same(x.base_tensor, x.base_array)


@given(recipes(INTEGERS), st.sampled_from([-1, 128, 256, -129, 2**16, 2**31, -(2**31) - 1, 2**32, 2**63, 2**64 - 1]))
def test_a_comparison_with_a_number_outside_the_dtype_is_exact(recipe, number):
    x = recipe.make()
    for function in [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]:
        with case(function):
            expected = np.vectorize(function, otypes=[bool])(x.array.astype(object), np.array(number, object))
            assert_same(function(x.tensor, number), expected)


@given(st.data())
def test_where_and_clamp(data):
    recipe = data.draw(recipes())
    x, (array, operand) = recipe.make(), data.draw(operands_beside(recipe, recipe.shape))
    mask = data.draw(recipes(["bool"], shapes_that_broadcast_to(recipe.shape))).make()
    dtype = assume_no_scalar_is_clipped(x.array, array)
    with case("where"):
        a, b = x.array.astype(dtype), np.asarray(array).astype(dtype)
        assert_same(plait.where(mask.tensor, x.tensor, operand), np.where(mask.array, a, b))
        assert_same(plait.where(mask.tensor, operand, x.tensor), np.where(mask.array, b, a))
        assert_same(x.tensor.masked_fill(mask.tensor, 1), np.where(mask.array, x.array.dtype.type(1), x.array))
    if recipe.dtype != "bool":
        with case("clamp"):
            assert_same(x.tensor.clamp(min=operand), np.maximum(a, b))
            assert_same(x.tensor.clamp(max=operand), np.minimum(a, b))
            assert_same(x.tensor.clip(1, 2), x.array.clip(1, 2))


@given(st.data())
def test_a_chain_rounds_at_every_step(data):
    first = data.draw(recipes(FLOATS))
    others = [data.draw(recipes([first.dtype], shapes_that_broadcast_to(first.shape))) for _ in range(2)]
    twins = [recipe.make() for recipe in [first, *others]]

    def chain(x, y, z):
        shared = x * y - z
        return (shared * shared + 0.5) / (abs(x) + 2) - shared * (y > z)

    with case("a chain"):
        assert_same(chain(*(x.tensor for x in twins)), chain(*(x.array for x in twins)))


# Reductions, sorts and scans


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
                assert_same(reduction(x.tensor, name, dim, keepdim), expected)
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


# Shapes and selection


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


# Products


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
