import numpy as np

import plait


def exactly(value):
    """A form that is equal only for the same types and bits."""
    if isinstance(value, plait.Tensor | np.ndarray):
        return type(value), value.dtype, tuple(value.shape), repr(value.tolist())
    if isinstance(value, dict):
        return type(value), [(exactly(key), exactly(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [exactly(item) for item in value]
    return type(value), repr(value)
