"""Functions of two operands against NumPy's, which is made to work in the dtype that PyTorch's rules give."""

import math
import operator
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import plait
from promotion import assume_no_scalar_is_clipped, category, real_dtype
from strategies import (
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_close,
    assert_same,
    case,
    recipes,
    shapes,
    shapes_that_broadcast_to,
    small,
)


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
