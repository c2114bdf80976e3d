"""Arguments and results are trees: tuples, lists and dicts, nested in any way, whose leaves are anything else."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from .. import _core
from .._core import Tensor

_BRANCHES = (tuple, list, dict)


def leaves_of(tree: Any) -> list[Any]:
    if not isinstance(tree, _BRANCHES):
        return [tree]
    return [leaf for child in (tree.values() if isinstance(tree, dict) else tree) for leaf in leaves_of(child)]


def _rebuilt(model: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(model, _BRANCHES):
        return next(leaves)
    if isinstance(model, dict):
        items = {key: _rebuilt(child, leaves) for key, child in model.items()}
        return defaultdict(model.default_factory, items) if isinstance(model, defaultdict) else type(model)(items)
    children = [_rebuilt(child, leaves) for child in model]
    return model._make(children) if hasattr(model, "_make") else type(model)(children)


def shaped_like(model: Any, leaves: Iterable[Any]) -> Any:
    return _rebuilt(model, iter(leaves))


def tensors_of(operation: str, what: str, tree: Any) -> list[Tensor]:
    leaves = leaves_of(tree)
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise _core.TypeError(f"{operation}: {what} must hold only tensors, not {type(leaf).__name__}")
    return leaves


def matched(operation: str, what: str, tree: Any, model: Any, *, spreads: bool = False) -> list[Any]:
    """The entry of `tree` for each leaf of `model`. If it `spreads`, a leaf of `tree` may stand for a whole branch."""
    if not isinstance(tree, _BRANCHES) and (spreads or not isinstance(model, _BRANCHES)):
        return [tree] * len(leaves_of(model))
    if isinstance(tree, dict) and isinstance(model, dict) and tree.keys() == model.keys():
        pairs: Iterable[tuple[Any, Any]] = ((tree[key], child) for key, child in model.items())
    elif isinstance(tree, tuple | list) and isinstance(model, tuple | list) and len(tree) == len(model):
        pairs = zip(tree, model, strict=True)
    else:
        raise _core.ValueError(f"{operation}: {what} has {_outline(tree)} where {_outline(model)} is needed")
    return [leaf for own, child in pairs for leaf in matched(operation, what, own, child, spreads=spreads)]


def _outline(tree: Any) -> str:
    if isinstance(tree, dict):
        return f"a dict with the keys {list(tree)}"
    return f"a {type(tree).__name__} of {len(tree)}" if isinstance(tree, _BRANCHES) else f"one {type(tree).__name__}"
