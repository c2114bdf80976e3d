"""The arguments and results of a transformed function are trees.

Their branches are tuples, named tuples, lists, deques, dicts, OrderedDicts and defaultdicts. As in PyTorch, anything
else is a leaf: None, a Size, and other subclasses of those too.
"""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from . import _core
from ._core import Tensor

# None for a leaf. For a branch: what makes one from its items, its keys if it has any, and its children's outlines.
Outline = tuple[Callable[[Any], Any], list[Any] | None, list[Any]] | None


def _outline(tree: Any, leaves: list[Any]) -> Outline:
    kind: Any = type(tree)
    make: Callable[[Any], Any]
    if kind is not Tensor:
        if kind is tuple or kind is list:
            return kind, None, [_outline(child, leaves) for child in tree]
        if kind is dict or kind is OrderedDict or kind is defaultdict:
            make = partial(defaultdict, tree.default_factory) if kind is defaultdict else kind
            return make, list(tree), [_outline(child, leaves) for child in tree.values()]
        if kind is deque or (issubclass(kind, tuple) and hasattr(kind, "_make")):
            make = partial(deque, maxlen=tree.maxlen) if kind is deque else kind._make
            return make, None, [_outline(child, leaves) for child in tree]
    leaves.append(tree)
    return None


def _built(outline: Outline, leaves: Iterator[Any]) -> Any:
    if outline is None:
        return next(leaves)
    make, keys, children = outline
    items = [next(leaves) if child is None else _built(child, leaves) for child in children]
    return make(items if keys is None else zip(keys, items, strict=True))


def _leaf_count(outline: Outline) -> int:
    return 1 if outline is None else sum([1 if child is None else _leaf_count(child) for child in outline[2]])


def _described(outline: Outline) -> str:
    if outline is None:
        return "a single value"
    return f"a sequence of {len(outline[2])}" if outline[1] is None else f"a dict with the keys {outline[1]}"


def _match(given: Any, model: Outline, spreads: bool, found: list[Any]) -> None:
    if isinstance(given, dict):
        fits = model is not None and model[1] is not None and given.keys() == set(model[1])
    elif isinstance(given, tuple | list | deque):
        fits = model is not None and model[1] is None and len(given) == len(model[2])
    elif model is None or spreads:
        found += [given] * _leaf_count(model)
        return
    else:
        fits = False
    if model is None or not fits:
        raise _Mismatch(f"has {_described(_outline(given, []))} where {_described(model)} is needed")
    for own, child in zip(given if model[1] is None else map(given.get, model[1]), model[2], strict=True):
        _match(own, child, spreads, found)


class _Mismatch(Exception):
    pass


def only_tensors(operation: str, what: str, leaves: list[Any]) -> list[Tensor]:
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise _core.TypeError(f"{operation}: {what} must hold only tensors, not {type(leaf).__name__}")
    return leaves


class Tree:
    """A tree, taken apart."""

    __slots__ = ("_outline", "leaves")

    def __init__(self, tree: Any) -> None:
        self.leaves: list[Any] = []
        self._outline = _outline(tree, self.leaves)

    def tensors(self) -> list[Tensor]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Tensor)]

    def with_leaves(self, leaves: Iterable[Any]) -> Any:
        return _built(self._outline, iter(leaves))

    def with_tensors(self, tensors: Iterable[Any]) -> Any:
        """Its other leaves stay."""
        rest = iter(tensors)
        return _built(self._outline, iter([next(rest) if isinstance(x, Tensor) else x for x in self.leaves]))

    def matched(self, operation: str, what: str, given: Any, *, spreads: bool = False) -> list[Any]:
        """The entry of `given` for each leaf. If it `spreads`, a leaf of `given` may stand for a whole branch."""
        found: list[Any] = []
        try:
            _match(given, self._outline, spreads, found)
        except _Mismatch as mismatch:
            raise _core.ValueError(f"{operation}: {what} {mismatch}") from None
        return found

    def tensor_dims(self, what: str, dims: Any) -> list[int | None]:
        """The entry for each tensor of `dims`, which are the `in_dims` or the `out_dims` of a `vmap`."""
        if self._outline is None and type(dims) is tuple and len(dims) == 1:
            dims = dims[0]
        found = []
        each = [dims] * len(self.leaves) if type(dims) is int else self.matched("vmap", what, dims, spreads=True)
        for leaf, dim in zip(self.leaves, each, strict=True):
            if dim is not None and not isinstance(dim, int):
                raise _core.ValueError(f"vmap: {what} must hold integers or None, not {type(dim).__name__}")
            if isinstance(leaf, Tensor):
                found.append(dim)
            elif dim is not None:
                raise _core.ValueError(
                    f"vmap: {what} has {dim} for a {type(leaf).__name__}; only a tensor has dimensions, so give None"
                )
        return found
