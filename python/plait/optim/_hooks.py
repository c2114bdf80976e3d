"""An optimiser's hooks."""

import functools
from collections.abc import Callable
from typing import Any

from .. import _core
from ..nn._hooks import Hook, HooksOfKind, RemovableHandle, listed


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        has_hooks = vars(self).get("_hook_options") or _of_all._hook_options
        # A subclass's step that calls this one has run the hooks.
        if not has_hooks or type(self).step is not hooked:
            return step(self, *args, **kwargs)
        # As in PyTorch, the arguments that a hook sees start with the optimiser.
        args = (self, *args)
        for hook, _ in listed(_of_all, "_optimizer_step_pre_hooks") + listed(self, "_optimizer_step_pre_hooks"):
            if (replaced := hook(self, args, kwargs)) is not None:
                if not isinstance(replaced, tuple) or len(replaced) != 2:
                    raise _core.TypeError(f"step: a pre-hook must return None or (args, kwargs), not {replaced!r}")
                args, kwargs = replaced
        loss = step(*args, **kwargs)
        for hook, _ in listed(self, "_optimizer_step_post_hooks") + listed(_of_all, "_optimizer_step_post_hooks"):
            hook(self, args, kwargs)
        return loss

    return hooked


class _Hooked:
    """The part of Optimizer that keeps hooks. Each `register_` method returns a handle, which can `remove()` it."""

    _hook_options = HooksOfKind()
    _optimizer_step_pre_hooks = HooksOfKind()
    _optimizer_step_post_hooks = HooksOfKind()
    _optimizer_state_dict_pre_hooks = HooksOfKind()
    _optimizer_state_dict_post_hooks = HooksOfKind()
    _optimizer_load_state_dict_pre_hooks = HooksOfKind()
    _optimizer_load_state_dict_post_hooks = HooksOfKind()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        giver = next((base for base in cls.__mro__ if "step" in vars(base)), None)
        if giver is not None and (giver is cls or not issubclass(giver, _Hooked)):
            cls.step = _with_hooks(vars(giver)["step"])  # type: ignore[attr-defined]

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no hooks."""
        return {name: kept for name, kept in vars(self).items() if not isinstance(vars(_Hooked).get(name), HooksOfKind)}

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(optimizer, args, kwargs)` before each step. It may return other `(args, kwargs)`."""
        return RemovableHandle(self, self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(optimizer, args, kwargs)` after each step."""
        return RemovableHandle(self, self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer)` before `state_dict`."""
        return RemovableHandle(self, self._optimizer_state_dict_pre_hooks, hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer, state_dict)`, which may change or replace what `state_dict` returns."""
        return RemovableHandle(self, self._optimizer_state_dict_post_hooks, hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer, state_dict)`, which may change or replace what is about to be loaded."""
        return RemovableHandle(self, self._optimizer_load_state_dict_pre_hooks, hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer)` after `load_state_dict`."""
        return RemovableHandle(self, self._optimizer_load_state_dict_post_hooks, hook, prepend)

    def _through_hooks(self, kind: str, state: dict[str, Any]) -> dict[str, Any]:
        for hook, _ in listed(self, kind):
            if (replaced := hook(self, state)) is not None:
                state = replaced
        return state


_of_all = _Hooked()


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """`register_step_pre_hook` for all optimisers. These run before an optimiser's own."""
    return _of_all.register_step_pre_hook(hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """`register_step_post_hook` for all optimisers. These run after an optimiser's own."""
    return _of_all.register_step_post_hook(hook)
