"""The part of `torch.cuda` that device-agnostic programs call."""

from collections.abc import Iterable

from .. import _core
from .._core import empty_cache as empty_cache
from .._core import initial_seed as initial_seed
from . import amp as amp
from . import memory as memory
from .memory import *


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


def get_rng_state(device: _core.device | str | int = "cuda") -> _core.Tensor:
    """`plait.get_rng_state`, whatever the device."""
    return _core.get_rng_state()


def set_rng_state(new_state: _core.Tensor, device: _core.device | str | int = "cuda") -> None:
    """`plait.set_rng_state`, whatever the device."""
    _core.set_rng_state(new_state)


def get_rng_state_all() -> list[_core.Tensor]:
    """`get_rng_state`, once for each CUDA device."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[_core.Tensor]) -> None:
    """Goes back to what `get_rng_state_all` returned."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)


def synchronize(device: _core.device | str = "cuda") -> None:
    """Waits for the device's work, and raises `IndexError` for an unreported bad index of this thread's."""
    _core.synchronize(device)
