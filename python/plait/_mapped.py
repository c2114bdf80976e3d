"""Tensors on the raw bytes of a file."""

import mmap
import os
from pathlib import Path

from . import _core
from ._core import Tensor


def from_file(
    filename: str | os.PathLike[str],
    shared: bool | None = None,
    size: int | None = 0,
    *,
    dtype: _core.dtype | None = None,
    layout: _core.layout | None = None,
    device: _core.device | str | None = None,
    requires_grad: bool = False,
    pin_memory: bool | None = False,
) -> Tensor:
    """A vector of `size` elements on the start of a file, which is mapped into memory.

    With `shared`, writes reach the file, which is made or lengthened as needed. Otherwise they are private.
    """
    nothing = _core.empty(0, dtype=dtype, layout=layout, device=device or "cpu", pin_memory=pin_memory)
    if not nothing.is_cpu:
        raise _core.DeviceError(f"from_file: a file can be mapped on the CPU only, not on {nothing.device}")
    if not size:
        return nothing.requires_grad_(requires_grad)
    if size < 0:
        raise _core.ValueError(f"from_file: the size must not be negative, but is {size}")
    length = size * nothing.itemsize
    try:
        with Path(filename).open("a+b" if shared else "rb") as file:
            found = os.fstat(file.fileno()).st_size
            if found < length:
                if not shared:
                    raise OSError(f"it has {found} bytes, and {size} elements of {nothing.dtype} need {length}")
                file.truncate(length)
            memory = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY)
    except (OSError, OverflowError) as error:
        kind = _core.MissingFileError if isinstance(error, FileNotFoundError) else _core.FileError
        raise kind(f"from_file: cannot map {os.fspath(filename)!r}: {error}") from error
    return _core.frombuffer(memory, dtype=nothing.dtype, requires_grad=requires_grad)
