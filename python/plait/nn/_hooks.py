"""A module's hooks: where they are kept, and a call that runs the forward ones."""

import itertools
import warnings
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Self

Hook = Callable[..., Any]
Hooks = OrderedDict[int, Hook]

_ids = itertools.count()


class HooksOfKind:
    """A dictionary that is made when it is first used, since few modules have hooks."""

    def __set_name__(self, owner: type, kind: str) -> None:
        self.kind = kind

    def __get__(self, module: Any, owner: type | None = None) -> OrderedDict[int, Any]:
        made: OrderedDict[int, Any] = OrderedDict()
        return made if module is None else vars(module).setdefault(self.kind, made)


class RemovableHandle:
    """What registering a hook returns. `remove()` takes the hook away, as does the end of a `with` block."""

    def __init__(self, module: Any, hooks: Hooks, hook: Hook, prepend: bool = False, **options: bool) -> None:
        self._hooks, self._options = hooks, module._hook_options
        # An unpickled module has the numbers of another process.
        self.id = next(number for number in _ids if number not in self._options)
        hooks[self.id] = hook
        hooks.move_to_end(self.id, last=not prepend)
        self._options[self.id] = {name for name, is_set in options.items() if is_set}

    def remove(self) -> None:
        self._hooks.pop(self.id, None)
        self._options.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def listed(module: Any, kind: str) -> list[tuple[Hook, set[str]]]:
    """The hooks of one kind as they are now, since one may remove itself, each with the options that it has."""
    hooks = vars(module).get(kind)
    return [(hook, module._hook_options.get(key, set())) for key, hook in hooks.items()] if hooks else []


def call_with_hooks(module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def run(hook: Hook, options: set[str]) -> Any:
        replaced = hook(module, args, *([kwargs] if "with_kwargs" in options else []), output)
        return output if replaced is None else replaced

    output, waiting = None, None
    try:
        for hook, options in listed(module, "_forward_pre_hooks"):
            if "with_kwargs" in options:
                args, kwargs = hook(module, args, kwargs) or (args, kwargs)
            elif (replaced := hook(module, args)) is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        output = module.forward(*args, **kwargs)
        waiting = iter(listed(module, "_forward_hooks"))
        for hook, options in waiting:
            output = run(hook, options)
        return output
    except Exception:
        for hook, options in waiting or listed(module, "_forward_hooks"):
            if "always_call" in options:
                try:
                    output = run(hook, options)
                except Exception as error:
                    warnings.warn(f"a forward hook failed too, after an earlier error: {error!r}", stacklevel=3)
        raise
