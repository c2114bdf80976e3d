"""Where a module's hooks are kept."""

import itertools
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
        """Takes the hook away, unless it is gone already."""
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


class _Everywhere:
    """Keeps the hooks that are for all modules."""

    _forward_pre_hooks = HooksOfKind()
    _forward_hooks = HooksOfKind()
    _backward_pre_hooks = HooksOfKind()
    _backward_hooks = HooksOfKind()
    _on_parameters = HooksOfKind()
    _on_buffers = HooksOfKind()
    _on_modules = HooksOfKind()

    def __init__(self) -> None:
        self._hook_options: dict[int, set[str]] = {}


everywhere = _Everywhere()
# Not empty while there is a hook for all modules, nor once any has had a backward hook. One test of it is all that
# those add to a call.
rare_hooks = everywhere._hook_options


def note_backward_hooks() -> None:
    rare_hooks[-1] = set()


def has_no_rare_hooks(module: Any) -> bool:
    own = vars(module)
    return len(rare_hooks) == (-1 in rare_hooks) and not (own.get("_backward_hooks") or own.get("_backward_pre_hooks"))


def registered(kind: str, module: Any, name: str, value: Any) -> Any:
    """`value`, as the hooks on registering that kind of member replace it."""
    for hook, _ in listed(everywhere, f"_on{kind}") if rare_hooks else ():
        if (replaced := hook(module, name, value)) is not None:
            value = replaced
    return value
