"""A tensor of a module that is computed from others whenever it is read, such as a weight that is kept symmetric.

A parametrisation is a module. Its optional `right_inverse(value)` gives the tensor, or the several, from which it would
compute that value.
"""

import contextlib
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from ... import _core
from ..._core import Tensor
from ..._grad_mode import no_grad
from ..containers import ModuleDict, ModuleList
from ..module import Module
from ..parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "transfer_parametrizations_and_params",
    "type_before_parametrizations",
]

M = TypeVar("M", bound=Module)


class _Cache(threading.local):
    values: dict[Module, Tensor] | None = None


_cache = _Cache()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Within this block, the thread computes each parametrised tensor only once."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer


def _register(module: Module, name: str, x: Tensor) -> None:
    if isinstance(x, Parameter):
        module.register_parameter(name, x)
    else:
        module.register_buffer(name, x)


def _check_like(what: str, x: object, dtype: _core.dtype, shape: Sequence[int] | None = None) -> None:
    if not isinstance(x, Tensor):
        raise _core.ValueError(f"{what} must give a tensor, not {type(x).__name__}")
    if x.dtype != dtype:
        raise _core.ValueError(f"{what} must keep the dtype {dtype}, and gives {x.dtype}")
    if shape is not None and x.shape != shape:
        raise _core.ValueError(f"{what} must keep the shape {list(shape)} unless `unsafe`, and gives {list(x.shape)}")


def _inverse_if_any(parametrization: Module, value: Any) -> Any:
    with contextlib.suppress(NotImplementedError):
        return parametrization.right_inverse(value) if hasattr(parametrization, "right_inverse") else value
    return value


class ParametrizationList(ModuleList):
    """The parametrisations of one tensor, with its `original`, or `original0`, `original1` and so on.

    Calling it computes the tensor.
    """

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise _core.ValueError("ParametrizationList: needs at least one module")
        super().__init__(modules)
        self.unsafe = unsafe
        before = original.detach()
        sources: Any = original
        with no_grad():
            for module in reversed(modules):
                sources = _inverse_if_any(module, sources)
        self.is_tensor = isinstance(sources, Tensor)
        if not self.is_tensor and not (isinstance(sources, Sequence) and all(isinstance(x, Tensor) for x in sources)):
            raise _core.ValueError("right_inverse must give a tensor or a sequence of tensors")
        self.ntensors = 1 if self.is_tensor else len(sources)
        if self.is_tensor:
            # It stays the same object, so an optimiser goes on training it.
            _register(self, "original", original)
            self._set_originals([sources])
        else:
            for name, x in zip(self._original_names(), sources, strict=True):
                own = Parameter(x, False) if isinstance(original, Parameter) else x
                _register(self, name, own.requires_grad_(original.requires_grad))
        try:
            if not unsafe:
                _check_like("a parametrisation", self(), before.dtype, before.shape)
        except BaseException:
            original.data = before
            raise

    def _original_names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{place}" for place in range(self.ntensors)]

    def _set_originals(self, values: Sequence[Tensor]) -> None:
        pairs = [(getattr(self, name), x) for name, x in zip(self._original_names(), values, strict=True)]
        for original, x in pairs:
            _check_like("right_inverse", x, original.dtype)
            if x.device != original.device:
                raise _core.DeviceError(f"right_inverse must keep the device {original.device}, and gives {x.device}")
        for original, x in pairs:
            original.data = x

    def right_inverse(self, value: Tensor) -> None:
        """Sets the originals so that they give `value`. Assigning to the parametrised tensor calls this."""
        sources: Any = value
        with no_grad():
            for module in reversed(list(self)):
                if not hasattr(module, "right_inverse"):
                    raise RuntimeError(f"cannot assign to the tensor: {type(module).__name__} has no right_inverse")
                sources = module.right_inverse(sources)
        if not self.is_tensor and not (isinstance(sources, Sequence) and len(sources) == self.ntensors):
            raise _core.ValueError(f"right_inverse must give a sequence of {self.ntensors} tensors")
        self._set_originals([sources] if self.is_tensor else sources)

    def forward(self) -> Any:
        first, *others = self
        value = first(*(getattr(self, name) for name in self._original_names()))
        for module in others:
            value = module(value)
        return value


def _read(name: str, module: Module) -> Any:
    parametrizations, values = module.parametrizations[name], _cache.values
    if values is None:
        return parametrizations()
    if parametrizations not in values:
        values[parametrizations] = parametrizations()
    return values[parametrizations]


def _assign(name: str, module: Module, value: Tensor) -> None:
    module.parametrizations[name].right_inverse(value)


def _class_with(base: type[Module], names: Iterable[str]) -> Any:
    """A subclass with a property for each name. It is never changed, so copies of a module may share it."""
    properties = {name: property(partial(_read, name), partial(_assign, name)) for name in names}
    members = {"__module__": base.__module__, "__reduce_ex__": _reduce, "_before_parametrizations": base}
    return type(base)(f"Parametrized{base.__name__}", (base,), properties | members) if properties else base  # type: ignore[misc]


def _blank(base: type[Module], names: list[str]) -> Any:
    return object.__new__(_class_with(base, names))


def _reduce(module: Module, protocol: int) -> tuple[Any, ...]:
    return _blank, (type_before_parametrizations(module), list(module.parametrizations)), module.__getstate__()


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that tensor, or without a name any, is computed from others."""
    lists = getattr(module, "parametrizations", None)
    return isinstance(lists, ModuleDict) and (len(lists) > 0 if tensor_name is None else tensor_name in lists)


def type_before_parametrizations(module: Module) -> type[Module]:
    """The module's own class. While it is parametrised, it has a subclass of that."""
    base: type[Module] = vars(type(module)).get("_before_parametrizations", type(module))
    return base


def register_parametrization(module: M, tensor_name: str, parametrization: Module, *, unsafe: bool = False) -> M:
    """Makes a parameter or buffer the result of `parametrization`, on its original or on the result of an earlier one.

    The original moves to `module.parametrizations[tensor_name]`. Unless `unsafe`, the shape and dtype must not change.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            before = getattr(module, tensor_name)
            _check_like("a parametrisation", after := parametrization(before), before.dtype, before.shape)
            _check_like("right_inverse", _inverse_if_any(parametrization, after), before.dtype, before.shape)
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    if (original := (module._parameters | module._buffers).get(tensor_name)) is None:
        raise _core.ValueError(
            f"register_parametrization: {type(module).__name__} has no parameter or buffer '{tensor_name}'"
        )
    parametrizations = ParametrizationList([parametrization], original, unsafe)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = parametrizations
    delattr(module, tensor_name)
    module.__class__ = _class_with(type_before_parametrizations(module), module.parametrizations)
    return module


def remove_parametrizations(module: M, tensor_name: str, leave_parametrized: bool = True) -> M:
    """Makes the tensor a plain one again, with its computed value or else that of its one original."""
    if not is_parametrized(module, tensor_name):
        raise _core.ValueError(f"remove_parametrizations: '{tensor_name}' of {type(module).__name__} has none")
    parametrizations = module.parametrizations[tensor_name]
    if parametrizations.is_tensor:
        plain = parametrizations.original
        if leave_parametrized:
            plain.data = getattr(module, tensor_name)
    elif leave_parametrized:
        plain = getattr(module, tensor_name)
        plain = Parameter(plain) if plain.requires_grad else plain
    else:
        raise _core.ValueError(f"remove_parametrizations: '{tensor_name}' has several originals to go back to")
    del module.parametrizations[tensor_name]
    module.__class__ = _class_with(type_before_parametrizations(module), module.parametrizations)
    if not module.parametrizations:
        del module.parametrizations
    _register(module, tensor_name, plain)
    return module


def transfer_parametrizations_and_params(from_module: Module, to_module: M, tensor_name: str | None = None) -> M:
    """Gives `to_module` the same parametrisations and originals, for one tensor or for all."""
    if not is_parametrized(from_module):
        return to_module
    for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
        source = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            setattr(to_module, name, Parameter(getattr(from_module, name)))
        for parametrization in source:
            register_parametrization(to_module, name, parametrization)
        for original in source._original_names():
            setattr(to_module.parametrizations[name], original, getattr(source, original))
    return to_module
