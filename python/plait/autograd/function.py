"""Operations with a gradient of their own."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from .. import _pairs, _trees
from .._core import AutogradError, Tensor
from .._core.autograd import _call_function
from .._core.differentiation import _call_vmap_rule
from . import _saved
from ._saved import Tensors


class VmapInfo(NamedTuple):
    """The call of `vmap` that a Function's rule is to handle: its number of examples, and its `randomness`."""

    batch_size: int
    randomness: str


class FunctionCtx:
    """What `forward` leaves for `backward` and `jvp`. Anything that is not a tensor can be kept as an attribute."""

    needs_input_grad: tuple[bool, ...]
    """For each argument, whether its gradient is wanted."""
    _for_jvp: Tensors = ()

    def __init__(self) -> None:
        self._saved: Tensors | None = ()
        self._dirty: Tensors = ()
        self._constants: Tensors = ()
        self._materializes = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Tensors are saved here, so that overwriting one is noticed and it is freed after the backward pass."""
        self._saved = [_pairs.as_argument(x) for x in tensors]

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """What `saved_tensors` gives in `jvp`, if that is to differ."""
        self._for_jvp = [_pairs.as_argument(x) for x in tensors]

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given, in that order."""
        if self._saved is None:
            raise AutogradError("saved_tensors can be read only inside forward, backward and jvp")
        return tuple(self._saved)

    def mark_dirty(self, *args: Tensor) -> None:
        """Names the arguments that `forward` has written to. It must return each, and they take it as their history."""
        self._dirty = args

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Says that no gradient flows through these outputs."""
        self._constants = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """With False, `backward` is given None instead of zeros for an output that received no gradient.

        So is `jvp`, for an argument that has no tangent.
        """
        self._materializes = bool(value)

    def _hand_over(self, outputs: Tensors) -> tuple[Tensors, Tensors, Tensors, bool, Tensors]:
        """What `forward` has said. The graph keeps this object, which therefore lets go of the tensors."""
        saved = self._saved or ()
        said = _saved.pack(saved, outputs), self._dirty, self._constants, self._materializes, self._for_jvp or saved
        self._saved, self._dirty, self._constants, self._for_jvp = None, (), (), ()
        return said


def _as_tuple(results: object) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def _outputs_in(results: object) -> list[Any]:
    return [_pairs.as_argument(y) for y in _as_tuple(results)]


def _tensors_among(values: Sequence[object]) -> list[Tensor]:
    return [value for value in values if isinstance(value, Tensor)]


def _with_history(output: object, recorded: Iterator[Tensor]) -> object:
    if isinstance(output, _pairs.Extremes):
        return _pairs.Extremes(next(recorded), output.indices)
    return next(recorded) if isinstance(output, Tensor) else output


class Function:
    """The base of an operation with a gradient of its own, which is called with `apply`.

    A subclass has two static methods. `forward(ctx, *arguments)` is not recorded. `backward(ctx, *gradients)` is given
    a gradient for each output and returns one, or None, for each argument. With a third,
    `setup_context(ctx, inputs, output)`, `forward` takes no `ctx`.

    For forward mode, `jvp(ctx, *tangents)` is given a tangent for each argument and returns one for each output.

    Under `func.vmap` these methods see one example, so `generate_vmap_rule` changes nothing. A `forward` that reads
    elements, as through NumPy, needs `setup_context` and `vmap(info, in_dims, *arguments)`. That is given whole
    batches, with their dimensions or None in `in_dims`, and returns `(outputs, out_dims)`.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]
    jvp: Any = None
    vmap: Any = None
    generate_vmap_rule = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "vjp" in vars(cls) and "backward" not in vars(cls):
            cls.backward = vars(cls)["vjp"]

    @classmethod
    def apply(cls, *arguments: object) -> Any:
        """Calls `forward`, and records `backward` as its gradient."""
        ctx = FunctionCtx()
        returned: list[Any] = []

        def forward(needed: Sequence[bool]) -> tuple[object, ...]:
            ctx.needs_input_grad = tuple(needed)
            if hasattr(cls, "setup_context"):
                returned.append(cls.forward(*arguments) if cls.vmap is None else cls._values(arguments))
                cls.setup_context(ctx, arguments, returned[0])
            else:
                returned.append(cls.forward(ctx, *arguments))
            outputs = _outputs_in(returned[0])
            tensors = _tensors_among(outputs)
            return tensors, cls._rule(ctx, [isinstance(y, Tensor) for y in outputs]), *ctx._hand_over(tensors)

        given = [x if isinstance(x, Tensor) else None for x in map(_pairs.as_argument, arguments)]
        results = _call_function(cls.__name__, given, forward, cls.jvp and partial(cls._tangents, ctx, returned))
        for result, y in zip(results, _tensors_among(_outputs_in(returned[0])), strict=True):
            if not y.requires_grad and not any(y is x for x in given):
                _saved.dress_like(result, type(y), y.__dict__)
        recorded = iter(results)
        outputs = [_with_history(y, recorded) for y in _as_tuple(returned[0])]
        if isinstance(returned[0], _pairs.Extremes):
            return _pairs.Extremes(*outputs)
        return tuple(outputs) if isinstance(returned[0], tuple) else outputs[0]

    @classmethod
    def _values(cls, arguments: tuple[object, ...]) -> Any:
        """What `forward` gives. If an argument is a batch, `vmap` computes that instead."""
        inputs = _trees.Tree(tuple(map(_pairs.as_argument, arguments)))
        outputs = inputs

        def rule(size: int, randomness: str, dims: list[int | None], batches: Tensors) -> tuple[Any, Any]:
            nonlocal outputs
            rest = iter(dims)
            in_dims = inputs.with_leaves([next(rest) if isinstance(x, Tensor) else None for x in inputs.leaves])
            result = cls.vmap(VmapInfo(size, randomness), in_dims, *inputs.with_tensors(batches))
            if not isinstance(result, tuple) or len(result) != 2:
                raise AutogradError(f"{cls.__name__}: vmap must return the pair (outputs, out_dims)")
            outputs = _trees.Tree(result[0])
            return outputs.tensors(), outputs.tensor_dims("the rule's out_dims", result[1])

        examples = _call_vmap_rule(cls.__name__, inputs.tensors(), rule)
        return cls.forward(*arguments) if examples is None else outputs.with_tensors(examples)

    @classmethod
    def _tangents(cls, ctx: FunctionCtx, returned: list[Any], tangents: Tensors, saved: Tensors) -> Tensors:
        ctx._saved = saved
        try:
            found = _outputs_in(cls.jvp(ctx, *tangents))
        finally:
            ctx._saved = None
        outputs = _outputs_in(returned[0])
        if len(found) != len(outputs):
            raise AutogradError(f"jvp: {cls.__name__} returned {len(found)} tangents for {len(outputs)} outputs")
        return [tangent for tangent, y in zip(found, outputs, strict=True) if isinstance(y, Tensor)]

    @classmethod
    def _rule(cls, ctx: FunctionCtx, is_tensor: Sequence[bool]) -> Callable[..., Tensors]:
        """Made apart from `apply`, so that the graph does not keep its arguments and outputs alive."""

        def backward(gradients: Tensors, saved: Tensors, needed: Sequence[bool]) -> Tensors:
            ctx._saved, ctx.needs_input_grad = _saved.unpack(saved), tuple(needed)
            remaining = iter(gradients)
            try:
                found = cls.backward(ctx, *(next(remaining) if flag else None for flag in is_tensor))
            finally:
                ctx._saved = None
            results = _as_tuple(_pairs.as_argument(found))
            # Nones may trail for arguments that `forward` has defaults for.
            return results[: len(needed)] if all(extra is None for extra in results[len(needed) :]) else results

        return backward
