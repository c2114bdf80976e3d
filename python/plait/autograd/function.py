"""Operations with a gradient of their own."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _pairs
from .._core import AutogradError, Tensor
from .._core.autograd import _call_function
from . import _saved
from ._saved import Tensors


class FunctionCtx:
    """What `forward` leaves for `backward`. Anything that is not a tensor can be kept as an attribute."""

    needs_input_grad: tuple[bool, ...]
    """For each argument, whether its gradient is wanted."""

    def __init__(self) -> None:
        self._saved: Tensors | None = ()
        self._dirty: Tensors = ()
        self._constants: Tensors = ()
        self._materializes = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Tensors are saved here, so that overwriting one is noticed and it is freed after the backward pass."""
        self._saved = [_pairs.as_argument(x) for x in tensors]

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What `save_for_backward` was given, in that order."""
        if self._saved is None:
            raise AutogradError("saved_tensors can be read only inside forward and backward")
        return tuple(self._saved)

    def mark_dirty(self, *args: Tensor) -> None:
        """Names the arguments that `forward` has written to. It must return each, and they take it as their history."""
        self._dirty = args

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Says that no gradient flows through these outputs."""
        self._constants = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """With False, `backward` is given None instead of zeros for an output that received no gradient."""
        self._materializes = bool(value)

    def _hand_over(self, outputs: Tensors) -> tuple[Tensors, Tensors, Tensors, bool]:
        """What `forward` has said. The graph keeps this object, which therefore lets go of the tensors."""
        said = _saved.pack(self._saved or (), outputs), self._dirty, self._constants, self._materializes
        self._saved, self._dirty, self._constants = None, (), ()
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
    """

    forward: Callable[..., Any]
    backward: Callable[..., Any]

    @classmethod
    def apply(cls, *arguments: object) -> Any:
        """Calls `forward`, and records `backward` as its gradient."""
        ctx = FunctionCtx()
        returned: list[Any] = []

        def forward(needed: Sequence[bool]) -> tuple[object, ...]:
            ctx.needs_input_grad = tuple(needed)
            if hasattr(cls, "setup_context"):
                returned.append(cls.forward(*arguments))
                cls.setup_context(ctx, arguments, returned[0])
            else:
                returned.append(cls.forward(ctx, *arguments))
            outputs = _outputs_in(returned[0])
            tensors = _tensors_among(outputs)
            return tensors, cls._rule(ctx, [isinstance(y, Tensor) for y in outputs]), *ctx._hand_over(tensors)

        given = [x if isinstance(x, Tensor) else None for x in map(_pairs.as_argument, arguments)]
        results = _call_function(cls.__name__, given, forward)
        for result, y in zip(results, _tensors_among(_outputs_in(returned[0])), strict=True):
            if not y.requires_grad and not any(y is x for x in given):
                _saved.dress_like(result, type(y), y.__dict__)
        recorded = iter(results)
        outputs = [_with_history(y, recorded) for y in _as_tuple(returned[0])]
        if isinstance(returned[0], _pairs.Extremes):
            return _pairs.Extremes(*outputs)
        return tuple(outputs) if isinstance(returned[0], tuple) else outputs[0]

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
