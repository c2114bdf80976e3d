"""The state of the default generator, which serves every device."""

import contextlib
from collections.abc import Iterable, Iterator

from . import _core
from ._core import get_rng_state as get_rng_state
from ._core import initial_seed as initial_seed
from ._core import manual_seed as manual_seed
from ._core import seed as seed
from ._core import set_rng_state as set_rng_state


@contextlib.contextmanager
def fork_rng(
    devices: Iterable[_core.device | str | int] | None = None, enabled: bool = True, *, device_type: str | None = None
) -> Iterator[None]:
    """If `enabled`, puts the default generator back as it was when the block ends, whichever devices are named."""
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
