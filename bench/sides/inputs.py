"""The inputs of each kind of work, which are the same on every side."""

import json
import math

import numpy as np

from noise import Noise, Shape
from transforms import PREFIX as TRANSFORMS


def clusters(offsets: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, ...]:
    """Tight ones, so that rounding does not move a point from one to another."""
    return np.resize(centres, offsets.shape) + 0.1 * offsets, centres


def lstm_inputs(sequence: np.ndarray, *weights: np.ndarray) -> tuple[np.ndarray, ...]:
    """The last two dimensions of each weight are the gate and the unit."""
    return sequence, *(each.reshape(*each.shape[:-2], -1) / math.sqrt(each.shape[-1]) for each in weights)


def scaled_by_fan_in(weight: np.ndarray) -> np.ndarray:
    return weight / math.sqrt(weight[0].size if weight.ndim == 4 else weight.shape[-1])


def scatter_inputs(x: np.ndarray, places: np.ndarray, source: np.ndarray) -> tuple[np.ndarray, ...]:
    return x, (abs(places) * (len(x) - 1)).astype(np.int64), source


# From noise in [-1, 1), for the work that needs something else.
INPUTS = {
    "div": lambda x, y: (x, y + 2),
    "log": lambda x: (50 * x + 50.5,),
    "sin": lambda x: (10 * x,),
    "to_int32": lambda x: (1000 * x,),
    "from_uint8": lambda x: ((128 * x + 127.5).astype(np.uint8),),
    "where": lambda condition, x, y: (condition > 0, x, y),
    "mask": lambda x, mask: (x, mask > 0),
    "rows": lambda table, places: (table, (abs(places) * (len(table) - 1)).astype(np.int64)),
    "scatter_amax": scatter_inputs,
    "scatter_mean": scatter_inputs,
    "k_means_broadcast": clusters,
    "k_means_product": clusters,
    "lstm": lstm_inputs,
    "lstm_backward": lstm_inputs,
    "second_derivatives": lambda x, *weights: (x, *(each / math.sqrt(len(each)) for each in weights)),
}

# Begins work that table_rows.py prepares.
OPERATION = "operation "

# The inputs that require a gradient.
DIFFERENTIATED = {"backward": slice(1), "lstm_backward": slice(1, None), "second_derivatives": slice(None)}

# A longer input of an expression repeats, since drawing it would take longer than timing it.
MOST_DRAWN = 2_100_001


def goes_backward(work: str) -> bool:
    return work.startswith(OPERATION) and json.loads(work.removeprefix(OPERATION))[-1]


def draw_inputs(work: str, dtype: str, shapes: list[Shape]) -> tuple[np.ndarray, ...]:
    noise = Noise()
    inputs = tuple(noise.uniform(shape).astype(dtype) for shape in shapes)
    if work.startswith(TRANSFORMS):
        return inputs[0], *map(scaled_by_fan_in, inputs[1:])
    return INPUTS[work](*inputs) if work in INPUTS else inputs


def draw_named_inputs(names: list[str], dtype: str, shapes: list[Shape]) -> list[np.ndarray]:
    """As `row` in sweeps.py describes. NumPy has no bfloat16, so that is drawn as float32."""
    noise = Noise()

    def draw(name: str, count: int) -> np.ndarray:
        if name in ("index", "keys"):
            return noise.integers((count,), shapes[0][0] if name == "index" else 1000)
        if name == "mask" or dtype == "bool":
            return noise.uniform((count,)) > 0
        if "int" in dtype:
            return (noise.integers((count,), 100) + 1).astype(dtype)
        return noise.uniform((count,)).astype(dtype.replace("bfloat16", "float32"))

    return [
        np.resize(draw(name, min(math.prod(shape), MOST_DRAWN)), shape)
        for name, shape in zip(names, shapes, strict=True)
    ]
