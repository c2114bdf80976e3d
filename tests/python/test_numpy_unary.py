"""Functions of one tensor against NumPy's, which is made to work in the dtype that PyTorch's rules give."""

import math
import operator

import numpy as np
from hypothesis import given

import plait
from promotion import real_dtype
from strategies import (
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_close,
    assert_same,
    case,
    recipes,
)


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
