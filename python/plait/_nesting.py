"""Refuses nested states that a walk could not finish."""

from collections.abc import Mapping

from . import _core

_DEEPEST = 64
_MOST_ENTRIES = 2**24


def check_nesting(operation: str, state: object) -> None:
    """Takes time for each distinct container only, however often the same ones appear."""
    # The containers are held, so that no `id` is used again.
    known: dict[int, tuple[object, int, int]] = {}

    def entries_and_height(value: object, depth: int) -> tuple[int, int]:
        if not isinstance(value, Mapping | list | tuple):
            return 1, 0
        if id(value) not in known and depth < _DEEPEST:
            items = [*value.keys(), *value.values()] if isinstance(value, Mapping) else value
            below = [entries_and_height(item, depth + 1) for item in items]
            known[id(value)] = value, 1 + sum(n for n, _ in below), 1 + max((h for _, h in below), default=0)
        _, entries, height = known.get(id(value), (value, 1, 1))
        if depth + height > _DEEPEST:
            raise _core.ValueError(f"{operation}: the state is nested more than {_DEEPEST} deep, or contains itself")
        if entries > _MOST_ENTRIES:
            raise _core.ValueError(f"{operation}: the state has more than {_MOST_ENTRIES} entries; use tensors")
        return entries, height

    entries_and_height(state, 0)
