"""Whole derivatives of a function."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.differentiation import _hessian, _jacobian
from .._pairs import as_argument


def _tensors(operation: str, what: str, values: object) -> list[Tensor]:
    listed: list[Any] = list(map(as_argument, values)) if isinstance(values, tuple | list) else [values]
    for value in listed:
        if not isinstance(value, Tensor):
            raise _core.TypeError(
                f"{operation}: {what} must be a tensor or a tuple of them, not {type(value).__name__}"
            )
    return listed


def _shaped_like(model: object, values: Sequence[Any]) -> Any:
    return values[0] if isinstance(model, Tensor) else tuple(values)


def jacobian(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Tensor],
    create_graph: bool = False,
    strict: bool = False,
) -> Any:
    """The derivative of each output of `func` by each input, with the output's dimensions and then the input's.

    The result is indexed by output if `func` returns a tuple, and then by input if `inputs` is one. `create_graph`
    makes it differentiable. `strict` raises, instead of giving zeros, where an output does not depend on an input.
    """
    inputs = as_argument(inputs)
    outputs: object = None

    def call(*arguments: Tensor) -> list[Tensor]:
        nonlocal outputs
        outputs = func(*arguments)
        return _tensors("jacobian", "the function's result", outputs)

    blocks = _jacobian(call, _tensors("jacobian", "inputs", inputs), create_graph, strict)
    return _shaped_like(outputs, [_shaped_like(inputs, row) for row in blocks])


def hessian(
    func: Callable[..., Tensor],
    inputs: Tensor | Sequence[Tensor],
    create_graph: bool = False,
    strict: bool = False,
) -> Any:
    """The second derivatives of `func`, which returns a single element. The options are those of `jacobian`.

    If `inputs` is a tuple, `[i][j]` of the result is the derivative by inputs `i` and `j`.
    """
    inputs = as_argument(inputs)

    def call(*arguments: Tensor) -> list[Tensor]:
        output = as_argument(func(*arguments))
        if not isinstance(output, Tensor):
            raise _core.TypeError(f"hessian: the function must return one tensor, not {type(output).__name__}")
        return [output]

    blocks = _hessian(call, _tensors("hessian", "inputs", inputs), create_graph, strict)
    return _shaped_like(inputs, [_shaped_like(inputs, row) for row in blocks])
