"""Trading time for memory: computing saved values again in the backward pass, instead of keeping them."""

import contextlib
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import plait._core.module_tools as native

from .. import _core
from .._core import Tensor
from .._pairs import Extremes
from ..nn.containers import Sequential

__all__ = ["CheckpointError", "checkpoint", "checkpoint_sequential", "noop_context_fn", "set_checkpoint_early_stop"]

CheckpointError = _core.AutogradError

_Contexts = tuple[AbstractContextManager[Any], AbstractContextManager[Any]]


def noop_context_fn() -> _Contexts:
    """The default `context_fn`, whose two contexts do nothing."""
    return contextlib.nullcontext(), contextlib.nullcontext()


def set_checkpoint_early_stop(enable: bool) -> AbstractContextManager[None]:
    """Changes nothing: the function always runs to its end."""
    return contextlib.nullcontext()


class _Mixed:
    """Values of which some are tensors, without those."""

    def __init__(self, values: Sequence[Any]) -> None:
        self._is_tensor = [isinstance(x, Tensor) for x in values]
        self._others = [None if isinstance(x, Tensor) else x for x in values]

    def with_tensors(self, tensors: Iterable[Tensor]) -> tuple[Any, ...]:
        rest = iter(tensors)
        return tuple(next(rest) if flag else x for flag, x in zip(self._is_tensor, self._others, strict=True))


def _tensors_in(values: Any) -> list[Tensor]:
    return [x for x in (values if isinstance(values, tuple) else (values,)) if isinstance(x, Tensor)]


def _reentrant(function: Callable[..., Any], args: tuple[Any, ...], preserve_rng_state: bool) -> Any:
    inputs, arguments = _tensors_in(args), _Mixed(args)
    if _core.is_grad_enabled() and not any(x.requires_grad for x in inputs):
        warnings.warn(
            "checkpoint: no argument requires a gradient, so the function's parameters will get none; "
            "pass use_reentrant=False",
            stacklevel=3,
        )
    result = None

    def first(tensors: Sequence[Tensor]) -> list[Tensor]:
        nonlocal result
        result = function(*args)
        return _tensors_in(result)

    def again(tensors: Sequence[Tensor]) -> list[Tensor]:
        return _tensors_in(function(*arguments.with_tensors(tensors)))

    recorded = native.reentrant_checkpoint(inputs, first, again, preserve_rng_state)
    if not isinstance(result, tuple):
        return recorded[0] if recorded else result
    outputs = _Mixed(result).with_tensors(recorded)
    return Extremes(*outputs) if isinstance(result, Extremes) else outputs


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], _Contexts] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, keeping none of the values that its operations save.

    The backward pass calls it again, under the autocast of this call and with the same random numbers. `context_fn`
    gives a context for each of the two calls. Inside a function transform this is a plain call.

    Pass `use_reentrant=False`. Without that, as in PyTorch, the first call is not recorded: the result has a history
    only if a tensor among `args` has, and `autograd.grad` cannot go through it. `determinism_check`, `debug` and
    `early_stop` change nothing.
    """
    if use_reentrant or use_reentrant is None:
        if kwargs or context_fn is not noop_context_fn:
            raise _core.ValueError("checkpoint: context_fn and the function's keywords need use_reentrant=False")
        return _reentrant(function, args, bool(preserve_rng_state))
    arguments, (first_context, second_context) = _Mixed(args), context_fn()

    def again(tensors: Sequence[Tensor]) -> tuple[()]:
        with second_context:
            function(*arguments.with_tensors(tensors), **kwargs)
        return ()

    with first_context:
        return native.checkpoint(_tensors_in(args), partial(function, *args, **kwargs), again, bool(preserve_rng_state))


def _in_turn(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Applies `functions` in turn, in `segments` runs, with each but the last in a `checkpoint`."""
    steps = list(functions)
    if isinstance(functions, Sequential) and len(set(map(id, steps))) < len(steps):
        raise _core.ValueError(
            "checkpoint_sequential: PyTorch would skip a module that this Sequential has twice; pass list(functions)"
        )
    if not 1 <= segments <= len(steps):
        raise _core.ValueError(f"checkpoint_sequential: {len(steps)} functions cannot be cut into {segments} segments")
    each = len(steps) // segments
    last = each * (segments - 1)
    for first in range(0, last, each):
        segment = partial(_in_turn, steps[first : first + each])
        input = checkpoint(segment, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state)
    return _in_turn(steps[last:], input)
