"""Hooks for all modules, which run before a module's own. Each function returns a handle that can `remove()` it."""

from .._hooks import Hook, RemovableHandle, everywhere
from ..module import Module as Module


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_forward_pre_hook` for all modules."""
    return RemovableHandle(everywhere, everywhere._forward_pre_hooks, hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for all modules."""
    return RemovableHandle(
        everywhere, everywhere._forward_hooks, hook, with_kwargs=with_kwargs, always_call=always_call
    )


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook` for all modules."""
    return RemovableHandle(everywhere, everywhere._backward_pre_hooks, hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_hook` for all modules."""
    return RemovableHandle(everywhere, everywhere._backward_hooks, hook)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_backward_hook` for all modules."""
    return RemovableHandle(everywhere, everywhere._backward_hooks, hook, is_old=True)


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Calls `hook(module, name, parameter)` as one is registered; what it returns, unless None, replaces that."""
    return RemovableHandle(everywhere, everywhere._on_parameters, hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Calls `hook(module, name, buffer)` as one is registered; what it returns, unless None, replaces that."""
    return RemovableHandle(everywhere, everywhere._on_buffers, hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Calls `hook(module, name, child)` as one is registered; what it returns, unless None, replaces that."""
    return RemovableHandle(everywhere, everywhere._on_modules, hook)
