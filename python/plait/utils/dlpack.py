"""Tensors as DLPack capsules, for libraries that do not call `__dlpack__` themselves."""

from typing import Any

from .._core import Tensor
from .._core import from_dlpack as from_dlpack


def to_dlpack(tensor: Tensor) -> Any:
    """A capsule on the tensor's memory, which one consumer may take."""
    return tensor.detach().__dlpack__()
