"""Turning samples into tensors."""

import contextlib
import copy
import sys
from collections.abc import Mapping, MutableMapping, MutableSequence, Sequence
from typing import Any

from ... import _core
from ..._core import Tensor


def _numpy_kind(value: object) -> str | None:
    """The letter for the dtype of a NumPy array or number."""
    numpy = sys.modules.get("numpy")
    return str(value.dtype.kind) if numpy and isinstance(value, numpy.ndarray | numpy.generic) else None


def _mapping_like(model: Any, items: dict[Any, Any]) -> Any:
    with contextlib.suppress(TypeError):
        if not isinstance(model, MutableMapping):
            return type(model)(items)
        # A copy keeps whatever else the object holds.
        made = copy.copy(model)
        made.update(items)
        return made
    return items


def _sequence_like(model: Any, items: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    with contextlib.suppress(TypeError):
        if not isinstance(model, MutableSequence):
            return type(model)(items)
        made = copy.copy(model)
        for place, item in enumerate(items):
            made[place] = item
        return made
    return items


def default_convert(data: Any) -> Any:
    """`data`, with a tensor for each of NumPy's arrays and numbers in it, and a list for each plain tuple."""
    if kind := _numpy_kind(data):
        return data if kind in "SUO" else _core.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def default_collate(batch: Any) -> Any:
    """Makes one batch of several samples, in the form of one of them.

    Tensors, arrays and numbers are stacked along a new first dimension, Python's floats as float64. Strings stay as
    they are. Dicts, named tuples and other sequences are collated field by field, and a plain tuple gives a list.
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return _core.stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if kind := _numpy_kind(first):
        if kind in "SUO":
            raise _core.TypeError(f"default_collate: a tensor cannot hold NumPy's {first.dtype}; give a collate_fn")
        if isinstance(first, sys.modules["numpy"].ndarray):
            return _core.stack([_core.as_tensor(array) for array in batch])
        return _core.as_tensor(batch)
    if isinstance(first, float):
        return _core.tensor(batch, dtype=_core.float64)
    if isinstance(first, int):
        return _core.tensor(batch)
    if isinstance(first, Mapping):
        return _mapping_like(first, {key: default_collate([sample[key] for sample in batch]) for key in first})
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise _core.ShapeError(f"default_collate: samples have the lengths {sorted(lengths)}; give a collate_fn")
        return _sequence_like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    raise _core.TypeError(
        f"default_collate: a batch is made of tensors, arrays, numbers, strings, dicts and lists, not of "
        f"{type(first).__name__}; give a collate_fn"
    )
