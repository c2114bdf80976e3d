"""Nested states in one .safetensors file: the tensors under their paths, and the rest as JSON in its metadata."""

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _core
from ._core import Tensor
from ._nesting import check_nesting

_KEY = "plait.checkpoint"


def _encoded(value: object, path: str, tensors: dict[str, Tensor]) -> Any:
    def inner(key: object, item: object) -> Any:
        return _encoded(item, f"{path}/{key}" if path else str(key), tensors)

    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, Tensor):
        # Two paths can read alike, as with the keys 0 and "0", and the format keeps one name for itself.
        while path in tensors or path == "__metadata__":
            path += "'"
        tensors[path] = value
        return {"tensor": path}
    if isinstance(value, Mapping):
        return {"dict": [[inner(key, key), inner(key, item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [inner(place, item) for place, item in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    raise _core.TypeError(
        f"save_checkpoint: '{path}' is of type {type(value).__name__}; nothing is pickled, so give a dict, list, "
        "tuple, number, string, None or tensor, such as a state_dict()"
    )


def _decoded(value: Any, tensors: dict[str, Tensor]) -> Any:
    match value:
        case {"tensor": name}:
            return tensors[name]
        case {"dict": items}:
            return {_decoded(key, tensors): _decoded(item, tensors) for key, item in items}
        case {"tuple": items}:
            return tuple(_decoded(item, tensors) for item in items)
        case dict():
            raise KeyError(*value)
        case list():
            return [_decoded(item, tensors) for item in value]
    return value


def save_checkpoint(state: object, path: str | os.PathLike[str]) -> None:
    """Writes nested dicts, lists and tuples of tensors, numbers, strings and None to a .safetensors file, exactly."""
    check_nesting("save_checkpoint", state)
    tensors: dict[str, Tensor] = {}
    outline = json.dumps(_encoded(state, "", tensors))
    _core.save(tensors, path, metadata={_KEY: outline})


def load_checkpoint(path: str | os.PathLike[str], *, device: _core.device | str | None = None) -> Any:
    """What `save_checkpoint` wrote, with its tensors on the default device unless told. Nothing is unpickled."""
    outline = _core.load_metadata(path).get(_KEY)
    if outline is None:
        raise _core.FileError(f"load_checkpoint: Python's save_checkpoint did not write {path}; use load()")
    tensors = _core.load(path, device=device)
    try:
        return _decoded(json.loads(outline), tensors)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise _core.FileError(f"load_checkpoint: the metadata of {path} is damaged ({error!r})") from error
