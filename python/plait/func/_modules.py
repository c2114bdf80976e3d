"""A module as a function of its parameters."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._core import Tensor
from .._pairs import as_argument
from ..nn.module import Module
from ..nn.normalization import _BatchNorm

# A dictionary, and a key in it.
_Place = tuple[dict[str, Any], str]
_ABSENT = object()


def _find_places(module: Module, prefix: str, places: dict[str, _Place]) -> None:
    """Of each parameter and buffer, under each of its names."""
    attributes = module.__dict__
    for kind in ("_parameters", "_buffers"):
        if attributes[kind]:
            members = getattr(module, kind)
            for name in members:
                places[prefix + name] = members, name
    for name, child in attributes["_modules"].items():
        if child is not None:
            _find_places(child, f"{prefix}{name}.", places)


def _attribute_place(module: Module, path: str) -> _Place:
    """For a name that is not registered, such as that of a plain tensor."""
    above, _, name = path.rpartition(".")
    owner = module.get_submodule(above)
    if not isinstance(getattr(owner, name, None), Tensor | None) or hasattr(type(owner), name):
        raise _core.TypeError(f"functional_call: '{path}' is not a tensor that can be replaced")
    return vars(owner), name


def _merged(dicts: Any) -> dict[str, Any]:
    if not isinstance(dicts, Sequence) or not all(isinstance(each, Mapping) for each in dicts):
        raise _core.ValueError(
            f"functional_call: needs a dict of tensors or a tuple of dicts, not {type(dicts).__name__}"
        )
    merged = {name: tensor for each in dicts for name, tensor in each.items()}
    if len(merged) != sum(map(len, dicts)):
        repeated = [name for name, count in Counter(name for each in dicts for name in each).items() if count > 1]
        raise _core.ValueError(f"functional_call: {repeated} are in more than one dict")
    return merged


def _with_ties(tensors: dict[str, Any], own: dict[str, Tensor]) -> dict[str, Any]:
    """`tensors`, under all the names of those of `own` that they replace."""
    given_as = {id(x): name for name, x in own.items() if name in tensors}
    tied = dict(tensors)
    for name, x in own.items():
        if (other := given_as.get(id(x))) is not None and tied.setdefault(name, tensors[other]) is not tensors[other]:
            raise _core.ValueError(
                f"functional_call: '{name}' and '{other}' are tied, but given different tensors; turn off tie_weights"
            )
    return tied


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: dict[str, Tensor] | Sequence[dict[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Calls `module` with the given tensors in place of its parameters and buffers of those names.

    `args` is a tuple of arguments, or a single one. With `tie_weights`, a tensor that has several names is replaced
    under all of them. With `strict`, a missing or unexpected name is an error. The module has its own tensors again
    afterwards, also after an exception; no other thread may use it until then.
    """
    given = parameter_and_buffer_dicts
    tensors: dict[str, Any] = given if isinstance(given, dict) else _merged(given)
    replacements = tensors
    places: dict[str, _Place] = {}
    _find_places(module, "", places)
    own = {path: x for path, (members, name) in places.items() if (x := members[name]) is not None}
    if tie_weights and len(set(map(id, own.values()))) != len(own):
        replacements = _with_ties(tensors, own)
    if strict and replacements.keys() != own.keys():
        missing, unexpected = sorted(own.keys() - replacements.keys()), sorted(replacements.keys() - own.keys())
        raise _core.ValueError(f"functional_call: the names {missing} are missing, and {unexpected} are unexpected")

    changes = []
    try:
        for path, tensor in replacements.items():
            if not isinstance(tensor, Tensor) and not isinstance(tensor := as_argument(tensor), Tensor | None):
                raise _core.TypeError(
                    f"functional_call: '{path}' must be a tensor or None, not {type(tensor).__name__}"
                )
            members, name = places.get(path) or _attribute_place(module, path)
            changes.append((path, members, name, members.get(name, _ABSENT), tensor))
            members[name] = tensor
        return module(*(() if args is None else args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
    finally:
        # In reverse, since a module that is registered twice has been changed twice.
        for path, members, name, original, tensor in reversed(changes):
            # As in PyTorch, the caller's dict gets what the module has assigned.
            if (latest := members.get(name, tensor)) is not tensor and path in tensors:
                tensors[path] = latest
            if original is _ABSENT:
                members.pop(name, None)
            else:
                members[name] = original


def _stacked(states: list[dict[str, Any]]) -> dict[str, Tensor]:
    if any(state.keys() != states[0].keys() for state in states):
        raise _core.ValueError("stack_module_state: the modules have different parameters or buffers")
    stacked = {}
    for name, first in states[0].items():
        if any(state[name].requires_grad != first.requires_grad for state in states):
            raise _core.ValueError(f"stack_module_state: '{name}' requires a gradient in only some of the modules")
        stacked[name] = _core.stack([state[name].detach() for state in states]).requires_grad_(first.requires_grad)
    return stacked


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of `models`, stacked along a new dimension 0, for `vmap` to run them all at once.

    The models are of one class and in one mode. Each tensor is a copy, and a new leaf.
    """
    if len({(type(model), model.training) for model in models}) != 1:
        raise _core.ValueError("stack_module_state: needs at least one module, and all of one class and in one mode")
    parameters = _stacked([dict(model.named_parameters()) for model in models])
    return parameters, _stacked([dict(model.named_buffers()) for model in models])


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Makes each batch norm in `root` keep no running statistics, which the examples of a `vmap` could not share."""
    for module in root.modules():
        if isinstance(module, _BatchNorm) and module.track_running_stats:
            for name in module._buffer_names:
                setattr(module, name, None)
            module.track_running_stats = False
    return root
