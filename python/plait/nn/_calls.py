"""A call of a module that has hooks."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import plait._core.module_tools as native

from .. import _core
from .._core import Tensor
from .._pairs import Extremes
from ._hooks import Hook, everywhere, has_no_rare_hooks, listed

_Gradients = tuple[Tensor | None, ...]


def _hooks_on(module: Any, kind: str) -> list[tuple[Hook, set[str]]]:
    return listed(everywhere, kind) + listed(module, kind)


def _through(hooks: list[Hook], module: Any, gradients: _Gradients, *others: _Gradients) -> _Gradients:
    for hook in hooks:
        if (replaced := hook(module, gradients, *others)) is not None:
            if not isinstance(replaced, tuple | list) or len(replaced) != len(gradients):
                raise _core.AutogradError(f"backward: a hook must return None, or {len(gradients)} gradients")
            gradients = tuple(replaced)
    return gradients


def _tensors_or_none(values: Sequence[Any]) -> list[Tensor | None]:
    return [x if isinstance(x, Tensor) else None for x in values]


def _with_tensors(values: Sequence[Any], tensors: Sequence[Tensor | None]) -> tuple[Any, ...]:
    return tuple(x if tensor is None else tensor for x, tensor in zip(values, tensors, strict=True))


def _watched(output: Any, watch: Callable[[list[Tensor | None]], _Gradients]) -> Any:
    if isinstance(output, Tensor):
        return watch([output])[0]
    if not isinstance(output, tuple):
        warnings.warn(f"backward hooks need a tensor or a tuple, not a {type(output).__name__}", stacklevel=4)
        return output
    items = _with_tensors(output, watch(_tensors_or_none(output)))
    return items if type(output) is tuple else type(output)(*items)


class _UnknownGradients:
    """PyTorch's old kind of hook sees the gradients within its own last operation, which plait's need not match."""

    def refuse(self, *args: object) -> NoReturn:
        raise _core.AutogradError(
            "register_backward_hook: grad_input can be neither read nor replaced; use register_full_backward_hook"
        )

    __getitem__ = __iter__ = __len__ = refuse


def _call_old_hook(hook: Hook, module: Any, gradient: Tensor) -> None:
    unknown = _UnknownGradients()
    if (replaced := hook(module, unknown, (gradient,))) is not None and replaced is not unknown:
        unknown.refuse()


def _add_old_hooks(hooks: list[Hook], module: Any, output: Any) -> None:
    if not isinstance(output, Tensor | Extremes):
        raise _core.TypeError("register_backward_hook: the result is not one tensor; use register_full_backward_hook")
    if output.grad_fn is not None:
        for hook in hooks:
            output.register_hook(partial(_call_old_hook, hook, module))


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    is_plain = has_no_rare_hooks(module)
    if is_plain and not (module._forward_pre_hooks or module._forward_hooks):
        return module.forward(*args, **kwargs)

    def run(hook: Hook, options: set[str]) -> Any:
        replaced = hook(module, args, *([kwargs] if "with_kwargs" in options else []), output)
        return output if replaced is None else replaced

    output, waiting = None, None
    watch: Any = None
    before = [] if is_plain else _hooks_on(module, "_backward_pre_hooks")
    after = [] if is_plain else _hooks_on(module, "_backward_hooks")
    try:
        for hook, options in _hooks_on(module, "_forward_pre_hooks"):
            if "with_kwargs" in options:
                args, kwargs = hook(module, args, kwargs) or (args, kwargs)
            elif (replaced := hook(module, args)) is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        if (full := [hook for hook, options in after if "is_old" not in options]) or before:
            tensors, watch = native.watch_gradients(
                _tensors_or_none(args),
                partial(_through, [hook for hook, _ in before], module),
                partial(_through, full, module),
            )
            args = _with_tensors(args, tensors)
        output = module.forward(*args, **kwargs)
        waiting = iter(_hooks_on(module, "_forward_hooks"))
        for hook, options in waiting:
            output = run(hook, options)
        if watch is not None:
            output = _watched(output, watch)
        if len(full) < len(after):
            _add_old_hooks([hook for hook, options in after if "is_old" in options], module, output)
        return output
    except Exception:
        for hook, options in waiting or _hooks_on(module, "_forward_hooks"):
            if "always_call" in options:
                try:
                    output = run(hook, options)
                except Exception as error:
                    warnings.warn(f"a forward hook failed too, after an earlier error: {error!r}", stacklevel=3)
        raise
