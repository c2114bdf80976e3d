"""Saving and loading a module's state, by the protocol that subclasses of PyTorch's modules extend."""

import functools
import warnings
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .. import _core
from .._core import Tensor
from .._grad_mode import no_grad
from .._pairs import as_argument
from ._hooks import Hook, HooksOfKind, RemovableHandle, listed
from ._members import MembersOfKind
from ._quantize import QuantizableWeights, as_weight, put_weight
from .parameter import Parameter, is_lazy

_EXTRA_STATE = "_extra_state"
_WEIGHTS = "quantizable_weights"
_BATCH_COUNT = "num_batches_tracked"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


class _Stateful:
    """The part of Module that has members, and saves and loads them."""

    _parameters = MembersOfKind()
    _buffers = MembersOfKind()
    _modules = MembersOfKind()
    _non_persistent_buffers_set: set[str]
    _version = 1

    _hook_options = HooksOfKind()
    _state_dict_pre_hooks = HooksOfKind()
    _state_dict_hooks = HooksOfKind()
    _load_state_dict_pre_hooks = HooksOfKind()
    _load_state_dict_post_hooks = HooksOfKind()

    def _own_stored_tensors(self) -> dict[str, Tensor]:
        buffers = (item for item in self._buffers.items() if item[0] not in self._non_persistent_buffers_set)
        return {name: x for name, x in (*self._parameters.items(), *buffers) if x is not None}

    def _quantizable_names(self) -> tuple[str, ...]:
        """Of the tensors that only `linear` or `embedding` reads."""
        return ()

    # Saving

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, prefix, keep_vars)` before this module's state is gathered."""
        return RemovableHandle(self, self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, state_dict, prefix, local_metadata)` afterwards, which may change the state in place."""
        return RemovableHandle(self, self._state_dict_hooks, hook, in_place=True)

    def _register_state_dict_hook(self, hook: Hook) -> RemovableHandle:
        return RemovableHandle(self, self._state_dict_hooks, hook)

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep any object in the state, under the name `_extra_state`."""
        raise NotImplementedError(f"{type(self).__name__} has no extra state")

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for name, x in self._own_stored_tensors().items():
            destination[prefix + name] = x if keep_vars or is_lazy(x) else x.detach()
        if _overrides(self, "get_extra_state"):
            destination[prefix + _EXTRA_STATE] = self.get_extra_state()

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """The parameters and persistent buffers under each of their names, detached but not copied."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata
        for hook, _ in listed(self, "_state_dict_pre_hooks"):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook, options in listed(self, "_state_dict_hooks"):
            if (replaced := hook(self, destination, prefix, metadata)) is not None:
                if "in_place" in options:
                    raise _core.ValueError("state_dict: a post-hook must change the state in place, and return None")
                destination = replaced
        return destination  # type: ignore[no-any-return]

    # Loading

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, state_dict, prefix, local_metadata, strict, missing, unexpected, errors)` first."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(self, hook: Hook, with_module: bool = False) -> RemovableHandle:
        return RemovableHandle(self, self._load_state_dict_pre_hooks, hook, with_module=with_module)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, incompatible_keys)` once this module is loaded. It may change those two lists."""
        return RemovableHandle(self, self._load_state_dict_post_hooks, hook)

    def set_extra_state(self, state: Any) -> None:
        """Takes back what `get_extra_state` gave."""
        raise NotImplementedError(f"{type(self).__name__} has no extra state")

    def _match_own_state(
        self,
        state: dict[str, Any],
        prefix: str,
        metadata: dict[str, Any],
        keys: IncompatibleKeys,
        errors: list[str],
    ) -> list[Callable[[], object]]:
        """Notes what does not fit, and returns the steps that load the rest."""
        steps: list[Callable[[], object]] = []
        own = self._own_stored_tensors()
        assign = bool(metadata.get("assign_to_params_buffers"))
        for name, target in own.items():
            if (key := prefix + name) not in state:
                # A state without versions may be older than this counter.
                if name != _BATCH_COUNT or metadata.get("version", 0) >= 2:
                    keys.missing_keys.append(key)
                continue
            source = _as_tensor(key, as_argument(state[key]))
            load: Callable[..., None] = _assign if assign else _copy
            if _WEIGHTS in metadata or source.is_quantized or target.is_quantized:
                load = functools.partial(_load_quantized, metadata.get(_WEIGHTS) or QuantizableWeights(self), assign)
            if is_lazy(source):
                if not is_lazy(target):
                    errors.append(f"{key} has no shape yet in the state")
                continue
            if is_lazy(target):
                steps.append(functools.partial(target.materialize, source.shape))  # type: ignore[attr-defined]
                steps.append(functools.partial(load, self, name, target, source))
                continue
            source = source[0] if target.ndim == 0 and source.shape == (1,) else source
            if source.shape == target.shape:
                steps.append(functools.partial(load, self, name, target, source))
            else:
                errors.append(
                    f"{key} has shape {list(source.shape)} in the state and {list(target.shape)} in the module"
                )
        known = set(own)
        if _overrides(self, "set_extra_state"):
            known.add(_EXTRA_STATE)
            if prefix + _EXTRA_STATE not in state:
                keys.missing_keys.append(prefix + _EXTRA_STATE)
        children = self._modules
        for key in state:
            name, dot, _ = key[len(prefix) :].partition(".")
            if key.startswith(prefix) and name not in (children if dot else known):
                keys.unexpected_keys.append(key)
        return steps

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        for hook, options in listed(self, "_load_state_dict_pre_hooks"):
            module = [self] if "with_module" in options else []
            hook(*module, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
        keys = IncompatibleKeys(missing_keys, unexpected_keys) if strict else IncompatibleKeys([], [])
        _run(self._match_own_state(state_dict, prefix, local_metadata, keys, error_msgs))
        if prefix + _EXTRA_STATE in state_dict and _overrides(self, "set_extra_state"):
            self.set_extra_state(state_dict[prefix + _EXTRA_STATE])

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copies values in, converting their dtype and device; with `assign`, the module takes the tensors themselves.

        One error lists whatever is misshapen, or when `strict` is missing or unexpected. Nothing has then changed,
        unless a hook or an override takes part in loading. Even when `strict`, a tied tensor needs only one of its
        names, and a batch norm's count of batches may be left out. The weight of a layer that `nn.quantize` would
        quantise is quantised afterwards just if the state's is.
        """
        if not isinstance(state_dict, Mapping):
            raise _core.TypeError(f"load_state_dict: expected a dictionary, not {type(state_dict).__name__}")
        loading = _Loading(self, state_dict, assign)
        loading.visit(self, loading.state, "")
        if strict:
            loading.keys.missing_keys[:] = loading.unexcused()
            loading.errors += [
                f"{what}: {', '.join(names)}"
                for what, names in zip(("missing", "unexpected"), loading.keys, strict=True)
                if names
            ]
        if loading.errors:
            raise _core.ValueError("\n  ".join(["load_state_dict: the state does not fit the module", *loading.errors]))
        _run(loading.steps)
        return loading.keys


class _Loading:
    def __init__(self, root: _Stateful, state: Mapping[str, Any], assign: bool) -> None:
        if odd := [key for key in state if not isinstance(key, str)]:
            raise _core.TypeError(f"load_state_dict: the name {odd[0]!r} is not a string")
        self.state = OrderedDict(state)
        self.metadata = getattr(state, "_metadata", None)
        if self.metadata is not None:
            vars(self.state)["_metadata"] = self.metadata
        self.assign = assign
        self.keys, self.errors = IncompatibleKeys([], []), list[str]()
        # The user's code may read what has been loaded, so with any of it nothing can be put off.
        self.defers = _loads_plainly(root)
        self.steps: list[Callable[[], object]] = []
        self.targets: dict[str, Tensor] = {}
        self.given = Counter[int]()
        tensors = (*state.values(), *_all_buffers(root))
        self.weights = (
            QuantizableWeights(root) if any(isinstance(x, Tensor) and x.is_quantized for x in tensors) else None
        )

    def visit(self, module: _Stateful, state: dict[str, Any], prefix: str) -> None:
        metadata = dict((self.metadata or {}).get(prefix[:-1], {}))
        if self.assign:
            metadata["assign_to_params_buffers"] = True
        if self.weights:
            metadata[_WEIGHTS] = self.weights
        before = module._own_stored_tensors()
        if self.defers:
            self.steps += module._match_own_state(state, prefix, metadata, self.keys, self.errors)
        else:
            module._load_from_state_dict(state, prefix, metadata, True, *self.keys, self.errors)
        # Loading may have replaced a tensor that is tied to an earlier one.
        for name, target in (*before.items(), *module._own_stored_tensors().items()):
            self.targets[prefix + name] = target
            self.given[id(target)] += prefix + name in state

        parts: dict[str, dict[str, Any]] = {}
        for key, value in state.items():
            name, dot, _ = key[len(prefix) :].partition(".")
            if dot and key.startswith(prefix):
                parts.setdefault(name, {})[key] = value
        for name, child in module._modules.items():
            if child is not None:
                self.visit(child, parts.get(name, {}), f"{prefix}{name}.")
        for hook, _ in listed(module, "_load_state_dict_post_hooks"):
            if hook(module, self.keys) is not None:
                raise _core.ValueError("load_state_dict: a post-hook must change the keys in place, and return None")

    def unexcused(self) -> list[str]:
        """Published weights often lack a tied tensor's second name. Assigning under one name would undo the tie."""

        def is_excused(key: str) -> bool:
            is_given = key in self.targets and self.given[id(self.targets[key])] > 0
            return (is_given and not self.assign) or key.rpartition(".")[2] == _BATCH_COUNT

        return [key for key in self.keys.missing_keys if not is_excused(key)]


_OWN = {name: getattr(_Stateful, name) for name in ("get_extra_state", "set_extra_state", "_load_from_state_dict")}


def _overrides(module: _Stateful, name: str) -> bool:
    return getattr(type(module), name) is not _OWN[name]


def _loads_plainly(module: _Stateful) -> bool:
    return not (
        _overrides(module, "_load_from_state_dict")
        or "_load_from_state_dict" in vars(module)
        or _overrides(module, "set_extra_state")
        or listed(module, "_load_state_dict_pre_hooks")
        or listed(module, "_load_state_dict_post_hooks")
    ) and all(_loads_plainly(child) for child in module._modules.values() if child is not None)


def _all_buffers(module: _Stateful) -> Iterator[Tensor | None]:
    yield from module._buffers.values()
    for child in module._modules.values():
        if child is not None:
            yield from _all_buffers(child)


def _as_tensor(key: str, value: Any) -> Tensor:
    if isinstance(value, Tensor):
        return value
    if not hasattr(value, "__array__"):
        raise _core.TypeError(f"load_state_dict: {key} is a {type(value).__name__}, not a tensor")
    return _core.as_tensor(value)


def _run(steps: list[Callable[[], object]]) -> None:
    with no_grad():
        for step in steps:
            step()


def _copy(module: _Stateful, name: str, target: Tensor, source: Tensor) -> None:
    if target.is_meta and not source.is_meta:
        warnings.warn(
            f"load_state_dict: '{name}' is on the meta device and takes no values; pass assign=True", stacklevel=4
        )
    target.copy_(source)


def _assign(module: _Stateful, name: str, target: Tensor, source: Tensor) -> None:
    if isinstance(target, Parameter):
        source = source if isinstance(source, Parameter) else Parameter(source, False)
        source.requires_grad = target.requires_grad
    setattr(module, name, source)


def _load_quantized(
    weights: QuantizableWeights, assign: bool, module: _Stateful, name: str, target: Tensor, source: Tensor
) -> None:
    if target in weights:
        target = module._own_stored_tensors()[name]  # it may have been replaced under a tied name
    if not (source.is_quantized or target.is_quantized):
        (_assign if assign else _copy)(module, name, target, source)
    elif target in weights and assign:
        put_weight(module, name, as_weight(source))
    elif target in weights and not target.is_meta:
        weights.replace(target, source.to(target.device, target.dtype).clone())
    elif target.is_quantized and not assign:
        target.data = source.to(target.device, target.dtype).clone()
    else:
        # Any other layer gets the decoded values, unless it holds a quantised tensor of its own.
        (_assign if assign else _copy)(module, name, target, source if target.is_quantized else source.dequantize())
