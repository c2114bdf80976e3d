"""Turning the recording of gradients on and off, in a `with` block or for a whole function."""

import functools
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any, ParamSpec, Self, TypeVar, cast, overload

from ._core import is_grad_enabled
from ._core.autograd import GradModeBlock, _set_grad_enabled

P = ParamSpec("P")
R = TypeVar("R")


class _GradMode(GradModeBlock):
    def __init__(self, enabled: bool, afterwards: bool | None = None, sets_tangents: bool = False) -> None:
        super().__init__(enabled, afterwards, sets_tangents)
        self._enabled, self._sets_tangents = enabled, sets_tangents

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        mode = _GradMode(self._enabled, None, self._sets_tangents)

        @functools.wraps(function)
        def run(*args: P.args, **kwargs: P.kwargs) -> R:
            with mode:
                result = function(*args, **kwargs)
            return cast(R, mode._resume(result)) if isinstance(result, GeneratorType) else result

        return run

    def _resume(self, generator: Generator[Any, Any, R]) -> Generator[Any, Any, R]:
        """Runs the generator in this mode, and whoever takes its values in their own."""
        advance: Callable[[Any], Any] = generator.send
        given = None
        while True:
            try:
                with self:
                    value = advance(given)
            except StopIteration as stop:
                return cast(R, stop.value)
            try:
                advance, given = generator.send, (yield value)
            except BaseException as error:
                advance, given = generator.throw, error


class _Fixed(_GradMode):
    """One that can also decorate a function without being called first."""

    _records: bool

    @overload
    def __new__(cls, /) -> Self: ...
    @overload
    def __new__(cls, function: Callable[P, R], /) -> Callable[P, R]: ...  # type: ignore[misc]
    def __new__(cls, function: Any = None, /) -> Any:
        return super().__new__(cls) if function is None else cls()(function)

    def __init__(self) -> None:
        super().__init__(self._records)


class no_grad(_Fixed):
    """Records nothing for gradients, on this thread."""

    _records = False


class enable_grad(_Fixed):
    """Records operations for gradients, on this thread."""

    _records = True


@overload
def inference_mode(mode: bool = True) -> _GradMode: ...
@overload
def inference_mode(mode: Callable[P, R]) -> Callable[P, R]: ...
def inference_mode(mode: Any = True) -> Any:
    """`no_grad`, or with a false `mode` `enable_grad`, which also stops or resumes forward mode."""
    return inference_mode()(mode) if callable(mode) else _GradMode(not mode, sets_tangents=True)


class set_grad_enabled(_GradMode):
    """Sets the mode at once. In a `with` block, or as a decorator, it sets it only there."""

    def __init__(self, mode: bool) -> None:
        self._before = is_grad_enabled()
        super().__init__(mode, self._before)
        _set_grad_enabled(mode)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        _set_grad_enabled(self._before)
        return super().__call__(function)
