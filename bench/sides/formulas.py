"""Each kind of work, by the name that groups.py gives it."""

from collections.abc import Callable
from operator import methodcaller
from types import ModuleType
from typing import Any

import numpy as np

from layers import layer_operations
from programs import Array, numpy_programs, tensor_programs
from transforms import transforms

Formulas = dict[str, Callable[..., Any]]

# The end of a reduction's name, and the arguments that it stands for.
AXES = {"": (), "_0": (0,), "_1": (1,)}
NORM_EPSILON = 1e-5


def shared_formulas(xp: ModuleType) -> Formulas:
    """Those that every library spells alike."""

    def chain_sum(x: Array, y: Array) -> Array:
        d = x - y
        return xp.exp(-0.5 * d * d).sum()

    return {
        "gelu": lambda x: 0.5 * x * (1 + xp.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
        "polynomial": lambda x: (((0.5 * x - 1.25) * x + 2) * x - 0.75) * x + 3,
        "broadcast": lambda x, mean, gain, bias: (x - mean) * gain + bias,
        "chain_sum": chain_sum,
        "add": lambda x, y: x + y,
        "mul": lambda x, y: x * y,
        "div": lambda x, y: x / y,
        "scale": lambda x: x * 2.5,
        "matmul": lambda a, b: a @ b,
        "matmul_tn": lambda a, b: a.T @ b,
        "matmul_nt": lambda a, b: a @ b.T,
        "mask": lambda x, mask: x[mask],
        "argsort": lambda x: xp.argsort(x, stable=True),
        **{name: getattr(xp, name) for name in ("exp", "log", "tanh", "sin", "where")},
        **{
            name + end: methodcaller(name, *axis)
            for name in ("sum", "mean", "argmax", "cumsum")
            for end, axis in AXES.items()
        },
    }


def tensor_formulas(xp: ModuleType) -> Formulas:
    """For plait and PyTorch."""

    def backward(x: Array, y: Array) -> Array:
        (x * y + x).sum().backward()
        gradient, x.grad = x.grad, None
        return gradient

    return {
        **shared_formulas(xp),
        **tensor_programs(xp),
        **transforms(xp),
        **layer_operations(xp),
        "view": lambda x: x.view(4, 4),
        "backward": backward,
        "transposed_copy": lambda x: x.T.contiguous(),
        "from_uint8": methodcaller("to", xp.float32),
        "rows": lambda table, places: table.index_select(0, places),
        "sort": xp.sort,
        "softmax": lambda x: x.softmax(-1),
        "layer_norm": lambda x, gain, bias: xp.nn.functional.layer_norm(x, gain.shape, gain, bias, NORM_EPSILON),
        **{f"to_{name}": methodcaller("to", getattr(xp, name)) for name in ("float16", "float64", "int32")},
        **{"max" + end: methodcaller("amax" if axis else "max", *axis) for end, axis in AXES.items()},
        **{"var" + end: methodcaller("var", *axis) for end, axis in AXES.items()},
    }


def numpy_formulas() -> Formulas:
    """NumPy has no kernel for softmax or layer norm, so they are written out, in place where they can be."""

    def softmax(x: np.ndarray) -> np.ndarray:
        y = x - x.max(-1, keepdims=True)
        np.exp(y, out=y)
        y *= 1 / y.sum(-1, keepdims=True)
        return y

    def layer_norm(x: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
        y = x - x.mean(-1, keepdims=True)
        y *= 1 / np.sqrt(np.vecdot(y, y, keepdims=True) / y.shape[-1] + NORM_EPSILON)
        y *= gain
        y += bias
        return y

    return {
        **shared_formulas(np),
        **numpy_programs(),
        "transposed_copy": lambda x: x.T.copy(),
        "from_uint8": methodcaller("astype", np.float32),
        # These two are quicker than indexing.
        "mask": lambda x, mask: x.compress(mask),
        "rows": lambda table, places: table.take(places, 0),
        "softmax": softmax,
        "layer_norm": layer_norm,
        **{f"to_{name}": methodcaller("astype", name) for name in ("float16", "float64", "int32")},
        **{"max" + end: methodcaller("max", *axis) for end, axis in AXES.items()},
        **{"var" + end: methodcaller("var", *axis, ddof=1) for end, axis in AXES.items()},
    }
