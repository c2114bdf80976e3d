import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.differentiation import _grad_and_value, _jacfwd, _jacrev, _jvp, _vjp
from .._pairs import as_argument
from .._trees import Tree, only_tensors

Argnums = int | tuple[int, ...]


def _places(operation: str, argnums: Argnums, count: int) -> list[int]:
    places = []
    for number in argnums if isinstance(argnums, tuple) else (argnums,):
        if not isinstance(number, int):
            raise _core.TypeError(f"{operation}: argnums must be an integer or a tuple of them, not {argnums!r}")
        if not -count <= number < count:
            raise _core.ValueError(f"{operation}: argnums has {number}, and there are {count} positional arguments")
        places.append(number % count)
    if not places or len(set(places)) != len(places):
        raise _core.ValueError(f"{operation}: argnums must name at least one argument, and each once, not {argnums}")
    return places


class _Call:
    """`func`, from the tensors of the arguments `argnums`, or of all, to those of its output and its `aux`."""

    __slots__ = ("_args", "_aux", "_func", "_has_aux", "_is_single", "_operation", "_places", "inputs", "outputs")
    outputs: Tree
    _aux: Tree

    def __init__(
        self, operation: str, func: Callable[..., Any], args: tuple[Any, ...], argnums: Argnums | None, has_aux: bool
    ) -> None:
        self._operation, self._func, self._args, self._has_aux = operation, func, args, has_aux
        self._places = range(len(args)) if argnums is None else _places(operation, argnums, len(args))
        self._is_single = isinstance(argnums, int)
        self.inputs = Tree(args[self._places[0]] if self._is_single else tuple([args[i] for i in self._places]))
        if not only_tensors(operation, "what is differentiated by", self.inputs.leaves):
            raise _core.ValueError(f"{operation}: there is no tensor to differentiate by")

    def __call__(self, *tensors: Tensor) -> tuple[list[Tensor], Sequence[Tensor]]:
        args, chosen = list(self._args), self.inputs.with_leaves(tensors)
        for place, value in zip(self._places, (chosen,) if self._is_single else chosen, strict=True):
            args[place] = value
        result = self._func(*args)
        if self._has_aux:
            if not isinstance(result, tuple) or len(result) != 2:
                raise _core.TypeError(f"{self._operation}: with has_aux, the function must return (output, aux)")
            result, self._aux = result[0], Tree(result[1])
        if self._operation == "grad" and not isinstance(result := as_argument(result), Tensor):
            raise _core.TypeError(f"grad: the function must return a tensor, not {type(result).__name__}; see has_aux")
        self.outputs = Tree(result)
        if not only_tensors(self._operation, "the function's result", self.outputs.leaves):
            raise _core.ValueError(f"{self._operation}: the function returned no tensor")
        return self.outputs.leaves, self._aux.tensors() if self._has_aux else ()

    def aux(self, tensors: Sequence[Tensor]) -> Any:
        return self._aux.with_tensors(tensors)


def grad_and_value(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives the pair of the gradient, as `grad` does, and what `func` returns."""

    @functools.wraps(func, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        return _both(func, argnums, has_aux, args, kwargs)

    return both


def grad(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives the gradient of `func`, which returns a tensor of no dimensions, by argument `argnums`.

    A tuple of `argnums` gives a tuple of gradients. With `has_aux` the result is `(gradient, aux)`.
    """

    @functools.wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, value = _both(func, argnums, has_aux, args, kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


def _both(
    func: Callable[..., Any], argnums: Argnums, has_aux: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any]:
    call = _Call("grad", functools.partial(func, **kwargs) if kwargs else func, args, argnums, has_aux)
    (gradients, value), aux = _grad_and_value(call, call.inputs.leaves)
    return call.inputs.with_leaves(gradients), (value, call.aux(aux)) if has_aux else value


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, a function from a gradient of that to the tuple of those of `primals`, and any `aux`.

    That function also takes `retain_graph`, which is true, and `create_graph`, which follows the grad mode.
    """
    call = _Call("vjp", func, primals, None, has_aux)
    pullback, aux = _vjp(call, call.inputs.leaves)
    inputs, outputs = call.inputs, call.outputs

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        given = only_tensors("vjp", "cotangents", outputs.matched("vjp", "cotangents", cotangents))
        return inputs.with_leaves(pullback(given, retain_graph, create_graph))

    results = outputs.with_leaves(pullback.outputs), pull
    return (*results, call.aux(aux)) if has_aux else results


def jvp(
    func: Callable[..., Any], primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, its derivative along `tangents` by forward mode, and any `aux`.

    `strict` raises, instead of giving zeros, where an output does not depend on the primals.
    """
    if not isinstance(primals, tuple):
        raise _core.TypeError(f"jvp: primals must be a tuple of the arguments, not {type(primals).__name__}")
    call = _Call("jvp", func, primals, None, has_aux)
    given = only_tensors("jvp", "tangents", call.inputs.matched("jvp", "tangents", tangents))
    (outputs, found), aux = _jvp(call, call.inputs.leaves, given, strict)
    results = call.outputs.with_leaves(outputs), call.outputs.with_leaves(found)
    return (*results, call.aux(aux)) if has_aux else results


def _jacobian(
    operation: str,
    func: Callable[..., Any],
    argnums: Argnums,
    has_aux: bool,
    blocks_of: Callable[..., Any],
    option: Any,
) -> Callable[..., Any]:
    @functools.wraps(func, updated=())
    def jacobian(*args: Any) -> Any:
        call = _Call(operation, func, args, argnums, has_aux)
        blocks, aux = blocks_of(call, call.inputs.leaves, option)
        found = call.outputs.with_leaves([call.inputs.with_leaves(row) for row in blocks])
        return (found, call.aux(aux)) if has_aux else found

    return jacobian


def jacrev(
    func: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Callable[..., Any]:
    """A function that gives the Jacobian of `func` by reverse mode, which suits few outputs.

    Each tensor of the result of `func` is replaced by what `grad` would give, with that tensor's dimensions in front.
    With `chunk_size`, at most that many rows are computed at a time; with 1, `vmap` is not used.
    """
    if chunk_size is not None and chunk_size < 1:
        raise _core.ValueError(f"jacrev: chunk_size must be positive, not {chunk_size}")
    return _jacobian("jacrev", func, argnums, has_aux, _jacrev, chunk_size)


def jacfwd(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Callable[..., Any]:
    """As `jacrev`, by forward mode, which suits few inputs. `randomness` is that of a `vmap` over the columns."""
    return _jacobian("jacfwd", func, argnums, has_aux, _jacfwd, randomness)


def hessian(func: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """`jacfwd` of `jacrev`."""
    return jacfwd(jacrev(func, argnums), argnums)
