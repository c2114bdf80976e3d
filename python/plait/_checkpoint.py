"""Checkpoints. The format is the library's; this gives the types that it lacks as built-in values, and back."""

import re
import sys
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import Any

from . import _core
from ._core import Tensor
from ._core.checkpoint import load, save
from ._files import File
from ._nesting import check_nesting
from .nn import Parameter

# NumPy's numbers that a Python number holds exactly, and tensors too.
_NUMBERS = {"bool", "float16", "float32", "float64"} | {f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}
# NumPy's other dtypes that are plain bytes: text, times, complex numbers and long floats.
_RAW_DTYPE = r"[<>|][SUMmcf]\d+(\[\w+])?"


def _simplified_numpy(numpy: Any, value: Any) -> tuple[Any, Any] | None:
    is_array = type(value) in (numpy.ndarray, numpy.memmap)
    if not is_array and not isinstance(value, numpy.generic):
        return None
    if value.dtype.name in _NUMBERS:
        if is_array:
            return "numpy.ndarray", _core.as_tensor(value, device="cpu")
        return f"numpy.{value.dtype.name}", value.item()
    if not re.fullmatch(_RAW_DTYPE, value.dtype.str):
        return None
    array = numpy.asarray(value)
    raw = _core.from_numpy(numpy.frombuffer(array.tobytes(), numpy.uint8))
    return ["numpy.raw", array.dtype.str, array.shape if is_array else None], raw


def _simplified(value: Any, keys: list[object]) -> tuple[Any, Any]:
    """What `_restored` needs to know, or None if the value is to come back as a built-in one, and that value."""
    if (numpy := sys.modules.get("numpy")) and (simple := _simplified_numpy(numpy, value)):
        return simple
    if isinstance(value, OrderedDict):
        # A module's state has the versions of its layers in an attribute.
        versions = getattr(value, "_metadata", None)
        return "OrderedDict" if versions is None else ["OrderedDict", dict(versions)], dict(value)
    if isinstance(value, Mapping):
        return "Counter" if isinstance(value, Counter) else None, dict(value)
    if isinstance(value, _core.Size):
        return "Size", tuple(value)
    if isinstance(value, _core.Extremes | _core.ValuesAndIndices):
        return type(value).__name__, tuple(value)
    if isinstance(value, bytes):
        return "bytes", _core.tensor(list(value), dtype=_core.uint8, device="cpu")
    if isinstance(value, str):
        return None, str.__str__(value)
    built_in: Any
    for built_in in (int, float, list, tuple):
        if isinstance(value, built_in):
            return None, built_in(value)
    of_dtype = f" of dtype {value.dtype}" if hasattr(value, "dtype") else ""
    raise _core.TypeError(
        f"save_checkpoint: '{'/'.join(map(str, keys))}' is of type {type(value).__name__}{of_dtype}; nothing is "
        "pickled, so give a dict, list, tuple, number, string, None, tensor or NumPy array, such as a state_dict()"
    )


def _restored(kind: Any, value: Any) -> Any:
    match kind, value:
        case "int", str():
            return int(value)
        case "OrderedDict", dict():
            return OrderedDict(value)
        case ["OrderedDict", dict(versions)], dict():
            state = OrderedDict(value)
            vars(state)["_metadata"] = OrderedDict(versions)
            return state
        case "Counter", dict():
            return Counter(value)
        case "Size", tuple():
            return _core.Size(value)
        case "Extremes" | "ValuesAndIndices", (Tensor(), Tensor()):
            return getattr(_core, kind)(*value)
        case "bytes", Tensor(dtype=_core.uint8):
            return bytes(value.tolist())
        case "bytearray", Tensor(dtype=_core.uint8):
            return bytearray(value.tolist())
        case "set", list():
            return set(value)
        case "dtype", str() if isinstance(getattr(_core, value, None), _core.dtype):
            return getattr(_core, value)
        case "device", str():
            return _core.device(value)
        case "Storage", Tensor():
            return value.storage()
        case "Parameter", Tensor():
            return Parameter(value, value.requires_grad)
        case ["Tensor" | "Parameter" as name, dict(attributes)], Tensor():
            tensor = value if name == "Tensor" else _restored(name, value)
            vars(tensor).update(attributes)
            return tensor
        case "numpy.ndarray", Tensor():
            return value.cpu().numpy()
        case ["numpy.raw", str(dtype), shape], Tensor(dtype=_core.uint8) if re.fullmatch(_RAW_DTYPE, dtype):
            array = value.cpu().numpy().view(dtype)
            return array.reshape(())[()] if shape is None else array.reshape(shape)
        case str(), int() | float() if kind.startswith("numpy.") and kind.removeprefix("numpy.") in _NUMBERS:
            import numpy

            return numpy.dtype(kind.removeprefix("numpy.")).type(value)
    raise ValueError(f"a {type(value).__name__} cannot be of the type {kind!r}")


def save_checkpoint(state: object, path: File) -> None:
    """Writes nested dicts, lists and tuples of tensors, numbers, strings, bytes, None and NumPy's arrays and numbers to
    a .safetensors or .npz file, exactly. C++ reads it too. A .pt file takes all but NumPy's values."""
    check_nesting("save_checkpoint", state)
    save(state, path, _simplified)


def load_checkpoint(path: File, *, device: _core.device | str | None = None) -> Any:
    """What `save_checkpoint` wrote in either language, with its tensors on the default device unless told. It runs no
    code."""
    return load(path, device, _restored)
