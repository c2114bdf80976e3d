"""Whole derivatives of a function."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from .._core import differentiation as native
from .._pairs import as_argument

Tensors = Tensor | Sequence[Tensor]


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


class _Call:
    """`func` as a function to a list of tensors. It notes what `func` returned: one tensor, if `is_scalar`."""

    def __init__(self, operation: str, func: Callable[..., Any], inputs: Tensors, is_scalar: bool = False) -> None:
        self._operation, self._func, self._is_scalar = operation, func, is_scalar
        self.inputs = as_argument(inputs)
        self.tensors = _tensors(operation, "inputs", self.inputs)
        self.outputs: object = None

    def __call__(self, *arguments: Tensor) -> list[Tensor]:
        result = self._func(*arguments)
        if self._is_scalar and not isinstance(result := as_argument(result), Tensor):
            raise _core.TypeError(
                f"{self._operation}: the function must return one tensor, not {type(result).__name__}"
            )
        self.outputs = result
        return _tensors(self._operation, "the function's result", result)

    def product(
        self, compute: Callable[..., Any], v: Tensors | None, create_graph: bool, strict: bool
    ) -> tuple[Any, Any]:
        vector = [] if v is None else _tensors(self._operation, "v", as_argument(v))
        outputs, products = compute(self, self.tensors, vector, create_graph, strict)
        like = self.outputs if self._operation == "jvp" else self.inputs
        return _shaped_like(self.outputs, outputs), _shaped_like(like, products)


def jacobian(
    func: Callable[..., Any],
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivative of each output of `func` by each input, with the output's dimensions and then the input's.

    The result is indexed by output if `func` returns a tuple, and then by input if `inputs` is one. `create_graph`
    makes it differentiable. `strict` raises, instead of giving zeros, where an output does not depend on an input.
    It takes a backward pass for each row or, in "forward-mode", a call for each column; with `vectorize`, one for all.
    """
    call = _Call("jacobian", func, inputs)
    blocks = native._jacobian(call, call.tensors, create_graph, strict, vectorize, strategy)
    return _shaped_like(call.outputs, [_shaped_like(call.inputs, row) for row in blocks])


def hessian(
    func: Callable[..., Tensor],
    inputs: Tensors,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of `func`, which returns a single element. The options are those of `jacobian`.

    If `inputs` is a tuple, `[i][j]` of the result is the derivative by inputs `i` and `j`.
    """
    call = _Call("hessian", func, inputs, is_scalar=True)
    blocks = native._hessian(call, call.tensors, create_graph, strict, vectorize, outer_jacobian_strategy)
    return _shaped_like(call.inputs, [_shaped_like(call.inputs, row) for row in blocks])


def vjp(
    func: Callable[..., Any],
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """`func(*inputs)`, and `v` times its Jacobian. `v` is like the outputs, and is optional for a single element."""
    return _Call("vjp", func, inputs).product(native._vector_jacobian, v, create_graph, strict)


def jvp(
    func: Callable[..., Any],
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """`func(*inputs)`, and its Jacobian times `v`, by two backward passes. `plait.func.jvp` is quicker."""
    return _Call("jvp", func, inputs).product(native._jacobian_vector, v, create_graph, strict)


def vhp(
    func: Callable[..., Any],
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """`func(*inputs)`, which is a single element, and `v` times its Hessian."""
    return _Call("vhp", func, inputs, is_scalar=True).product(native._vector_hessian, v, create_graph, strict)


def hvp(
    func: Callable[..., Any],
    inputs: Tensors,
    v: Tensors | None = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """`func(*inputs)`, and its Hessian times `v`. Where that is symmetric, `vhp` gives the same with a pass less."""
    return _Call("hvp", func, inputs, is_scalar=True).product(native._hessian_vector, v, create_graph, strict)
