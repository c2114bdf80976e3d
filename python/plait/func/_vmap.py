import functools
from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.differentiation import _vmap
from ._trees import leaves_of, matched, shaped_like


def _tensor_dims(option: str, dims: Any, tree: Any) -> tuple[list[Any], list[Tensor], list[int | None]]:
    """The leaves of `tree`, those of them that are tensors, and the dimension of each tensor."""
    leaves, tensors, tensor_dims = leaves_of(tree), [], []
    for leaf, dim in zip(leaves, matched("vmap", option, dims, tree, spreads=True), strict=True):
        if dim is not None and not isinstance(dim, int):
            raise _core.ValueError(f"vmap: {option} must hold integers or None, not {type(dim).__name__}")
        if isinstance(leaf, Tensor):
            tensors.append(leaf)
            tensor_dims.append(dim)
        elif dim is not None:
            raise _core.ValueError(
                f"vmap: {option} has {dim} for a {type(leaf).__name__}; only a tensor has dimensions"
            )
    return leaves, tensors, tensor_dims


def _with_tensors(model: Any, leaves: list[Any], tensors: Any) -> Any:
    remaining = iter(tensors)
    return shaped_like(model, (next(remaining) if isinstance(leaf, Tensor) else leaf for leaf in leaves))


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Turns a function of one example into a function of a batch, which calls it once.

    `in_dims` and `out_dims` say where the examples lie in the positional arguments and in the results: one dimension
    for all, or a tree like theirs, with None for what all examples share. A random operation is an error unless
    `randomness` is "different" or "same". With `chunk_size`, at most that many examples are taken at a time.
    """

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        leaves, tensors, dims = _tensor_dims("in_dims", in_dims, args)
        returned: list[Any] = []

        def call(*examples: Tensor) -> tuple[list[Tensor], list[int | None]]:
            result = func(*_with_tensors(args, leaves, examples), **kwargs)
            is_wrapped = isinstance(result, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1
            outputs, found, places = _tensor_dims("out_dims", out_dims[0] if is_wrapped else out_dims, result)
            returned[:] = result, outputs
            return found, places

        results = _vmap(call, tensors, dims, randomness, chunk_size)
        return _with_tensors(returned[0], returned[1], results)

    return mapped
