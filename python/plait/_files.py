"""Saving and loading, with PyTorch's arguments. The formats are the library's."""

import io
import os
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any, Literal, TypeAlias

from . import _core
from ._core import Storage, files

File: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes] | IO[bytes]
_Device: TypeAlias = _core.device | str
_Placer: TypeAlias = Callable[[Storage, str], Storage | None]


def _given_file(operation: str, f: File | None, path: File | None) -> File | None:
    if f is not None and path is not None:
        raise _core.TypeError(f"{operation}: `f` and `path` are the same argument; give one")
    return path if f is None else f


def _placer_by(devices: Mapping[str, _Device]) -> _Placer:
    return lambda storage, location: storage.to(device=devices[location]) if location in devices else None


def save(
    obj: object,
    f: File | None = None,
    pickle_module: object = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
    *,
    path: File | None = None,
    metadata: Mapping[str, Any] | None = None,
    compress: bool = False,
    format: Literal["pt", "safetensors", "gguf", "npz", "npy"] | None = None,
) -> None:
    """Writes `obj` to a path or a file object, `f`: a tensor to .npy, a dictionary of them to .npz, .safetensors or
    .gguf, and under any other suffix nested tensors and plain containers in PyTorch's format, unless `format` says
    otherwise.

    `metadata` is text for .safetensors, and for .gguf also numbers and lists. `compress` is for .npz. A save that fails
    leaves the old file as it was. The three arguments after `f` change nothing: a .pt file is always a zip archive with
    a pickle of protocol 2.
    """
    file = _given_file("save", f, path)
    if not _use_new_zipfile_serialization and isinstance(file, io.IOBase) and file.seekable() and file.tell() > 0:
        raise _core.ValueError("save: objects cannot follow each other in a file, as in the old format; save one list")
    files.save(obj, file, metadata, compress, format)


def load(
    f: File | None = None,
    map_location: _Device | Mapping[str, _Device] | _Placer | None = None,
    pickle_module: object = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    names: Iterable[str] | None = None,
    device: _Device | None = None,
    encoding: str = "utf-8",
    path: File | None = None,
) -> Any:
    """What a .pt, .safetensors, .gguf, .npz or .npy file holds, from a path or a file object; or the tensors of the
    shards that an index or a folder holds. It runs no code, whatever `weights_only` and `pickle_module` are.

    `map_location` is a device, a dictionary from saved devices to others, or a function of a storage and its saved
    device. `names` chooses entries of the outermost dictionary. With `mmap`, elements stay in the file until they are
    used, and writes to them are private. A .gguf file is always mapped. `encoding` is that of strings from Python 2.
    """
    if isinstance(names, str):
        raise _core.TypeError("load: `names` is a list of names, not one")
    placer: _Placer | None = None
    if isinstance(map_location, Mapping):
        placer = _placer_by(map_location)
    elif callable(map_location):
        placer = map_location
    elif map_location is not None:
        if device is not None:
            raise _core.TypeError("load: give the device once, as `device` or as `map_location`")
        device = map_location
    chosen = None if names is None else list(names)
    return files.load(_given_file("load", f, path), device, chosen, bool(mmap), placer, encoding)


def load_metadata(path: File) -> dict[str, Any]:
    """The metadata of a .safetensors file, which is text, or of a .gguf file, with its types. It reads no tensor."""
    return files.load_metadata(path)
