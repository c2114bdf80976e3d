"""Functions that fill a tensor in place, record nothing, and return it."""

import math as _math

from .. import _core
from .._core.init import *


def _calculate_fan_in_and_fan_out(tensor: _core.Tensor) -> tuple[int, int]:
    """Private in PyTorch too, where many layers' `reset_parameters` call it."""
    if tensor.ndim < 2:
        raise _core.ValueError(f"a weight needs at least 2 dimensions, not shape {list(tensor.shape)}")
    kernel = _math.prod(tensor.shape[2:])
    return tensor.shape[1] * kernel, tensor.shape[0] * kernel


def _calculate_correct_fan(tensor: _core.Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise _core.ValueError(f'mode must be "fan_in" or "fan_out", not {mode!r}')
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]
