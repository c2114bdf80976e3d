"""The part of `torch.cuda` that device-agnostic programs call."""

from .. import _core
from .._core import empty_cache as empty_cache
from . import amp as amp


def is_available() -> bool:
    """Whether there is a CUDA device."""
    return _core._has_cuda()


def device_count() -> int:
    """How many CUDA devices there are."""
    return sum(device.type == "cuda" for device in _core.devices())


def manual_seed_all(seed: int) -> None:
    """`plait.manual_seed`, since one generator serves every device."""
    _core.manual_seed(seed)


manual_seed = manual_seed_all


def synchronize(device: _core.device | str = "cuda") -> None:
    """Waits for the device's work, and raises `IndexError` for an unreported bad index of this thread's."""
    _core.synchronize(device)
