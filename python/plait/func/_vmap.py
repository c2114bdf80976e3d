import functools
from collections.abc import Callable
from typing import Any

from .._core import Tensor
from .._core.differentiation import _vmap
from .._trees import Tree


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
        inputs = Tree(args)
        outputs = inputs

        def call(*examples: Tensor) -> tuple[list[Tensor], list[int | None]]:
            nonlocal outputs
            outputs = Tree(func(*inputs.with_tensors(examples), **kwargs))
            return outputs.tensors(), outputs.tensor_dims("out_dims", out_dims)

        results = _vmap(call, inputs.tensors(), inputs.tensor_dims("in_dims", in_dims), randomness, chunk_size)
        return outputs.with_tensors(results)

    return mapped
