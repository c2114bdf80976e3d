"""plait's memory statistics for a CUDA device, which may be given by its number. With no such device, all are 0."""

from typing import TypeAlias

from .. import _core

__all__ = [
    "max_memory_allocated",
    "max_memory_reserved",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_accumulated_memory_stats",
    "reset_peak_memory_stats",
]

_Device: TypeAlias = _core.device | str | int | None


def _chosen(device: _Device) -> _core.device:
    if not _core._has_cuda():
        return _core.device("meta")  # which holds no memory
    chosen = _core.device("cuda", device) if device is None or isinstance(device, int) else _core.device(device)
    if chosen.type != "cuda":
        raise _core.ValueError(f"cuda: {chosen} is not a CUDA device; the functions of plait itself take any device")
    return chosen


def memory_allocated(device: _Device = None) -> int:
    """The bytes that tensors and running kernels use."""
    return _core.memory_allocated(_chosen(device))


def max_memory_allocated(device: _Device = None) -> int:
    """The most of `memory_allocated` since the peaks were reset."""
    return _core.max_memory_allocated(_chosen(device))


def memory_reserved(device: _Device = None) -> int:
    """`memory_allocated`, and what is kept for reuse until `empty_cache`."""
    return _core.memory_reserved(_chosen(device))


def max_memory_reserved(device: _Device = None) -> int:
    """The most of `memory_reserved` since the peaks were reset."""
    return _core.max_memory_reserved(_chosen(device))


def memory_stats(device: _Device = None) -> dict[str, int]:
    """All the figures, under keys such as `allocated_bytes.all.peak`."""
    return _core.memory_stats(_chosen(device))


def memory_summary(device: _Device = None, abbreviated: bool = False) -> str:
    """`memory_stats` as a table, which is short either way."""
    return _core.memory_summary(_chosen(device)) if _core._has_cuda() else "There is no CUDA device.\n"


def reset_peak_memory_stats(device: _Device = None) -> None:
    """Lowers the peaks to what is held now."""
    _core.reset_peak_memory_stats(_chosen(device))


def reset_accumulated_memory_stats(device: _Device = None) -> None:
    """Sets the sums of what has been allocated and freed to 0."""
    _core.reset_accumulated_memory_stats(_chosen(device))
