"""PyTorch's switches between strictness and speed.

plait always gives the same bits on every run, and multiplies float32 in float32. It so meets whatever these ask for,
and they only remember it.
"""

from types import SimpleNamespace

from . import _core

__all__ = [
    "are_deterministic_algorithms_enabled",
    "get_deterministic_debug_mode",
    "get_float32_matmul_precision",
    "is_deterministic_algorithms_warn_only_enabled",
    "set_deterministic_debug_mode",
    "set_float32_matmul_precision",
    "use_deterministic_algorithms",
]

_DEBUG_MODES: dict[int | str, int] = {0: 0, 1: 1, 2: 2, "default": 0, "warn": 1, "error": 2}
_asked = SimpleNamespace(is_deterministic=False, only_warns=False, precision="highest")


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Asks for the same bits on every run, which plait gives in any case."""
    _asked.is_deterministic, _asked.only_warns = bool(mode), bool(warn_only)


def are_deterministic_algorithms_enabled() -> bool:
    """The `mode` that `use_deterministic_algorithms` was last given."""
    return bool(_asked.is_deterministic)


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` that `use_deterministic_algorithms` was last given."""
    return bool(_asked.only_warns)


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms`, as 0 or `"default"`, 1 or `"warn"`, and 2 or `"error"`."""
    if debug_mode not in _DEBUG_MODES:
        raise _core.ValueError(f"set_deterministic_debug_mode: {debug_mode!r} is not one of {list(_DEBUG_MODES)}")
    use_deterministic_algorithms(_DEBUG_MODES[debug_mode] > 0, warn_only=_DEBUG_MODES[debug_mode] == 1)


def get_deterministic_debug_mode() -> int:
    """The number for what `use_deterministic_algorithms` was last given."""
    return (1 if _asked.only_warns else 2) if _asked.is_deterministic else 0


def set_float32_matmul_precision(precision: str) -> None:
    """With `"high"` or `"medium"`, allows products less precision than `"highest"`. plait makes no use of that."""
    if precision not in ("highest", "high", "medium"):
        raise _core.ValueError(f'set_float32_matmul_precision: {precision!r} is not "highest", "high" or "medium"')
    _asked.precision = precision


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision` was last given."""
    return str(_asked.precision)
