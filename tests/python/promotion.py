"""PyTorch's rules for the dtype of a result, in NumPy's terms."""

import math
from functools import reduce

import numpy as np
from hypothesis import assume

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
