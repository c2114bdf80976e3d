"""What the forward pre-hooks that compute a weight share."""

from typing import TypeVar

from ... import _core
from ..module import Module
from ..parameter import Parameter, is_lazy

H = TypeVar("H")


def plain_parameter(operation: str, module: Module, name: str) -> Parameter:
    parameter: Parameter | None = module._parameters.get(name)
    if parameter is None:
        raise _core.ValueError(
            f"{operation}: {type(module).__name__} has no parameter '{name}', or computes it already"
        )
    if is_lazy(parameter):
        raise _core.ValueError(f"{operation}: '{name}' has no shape yet; call the module once first")
    return parameter


def take_hook(operation: str, module: Module, kind: type[H], name: str) -> H:
    """Removes the hook of that class which computes `name`."""
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, kind) and vars(hook)["name"] == name:
            del module._forward_pre_hooks[key]
            return hook
    raise _core.ValueError(f"{operation}: '{name}' of {type(module).__name__} has no such norm")
