"""Small helpers that layers written for PyTorch use."""

from collections.abc import Iterable
from functools import partial
from typing import Any


def _spread(count: int, x: Any) -> tuple[Any, ...]:
    return tuple(x) if isinstance(x, Iterable) else (x,) * count


_ntuple = partial(partial, _spread)
_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))


def consume_prefix_in_state_dict_if_present(state_dict: dict[str, Any], prefix: str) -> None:
    """Takes `prefix`, such as the `module.` of a wrapper, off each name that has it."""
    for name in [name for name in state_dict if name.startswith(prefix)]:
        state_dict[name.removeprefix(prefix)] = state_dict.pop(name)
    versions = getattr(state_dict, "_metadata", {})
    for path in [path for path in versions if path and f"{path}.".startswith(prefix)]:
        versions[path[len(prefix) :]] = versions.pop(path)
