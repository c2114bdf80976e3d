import copy
import enum
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, cast

from .. import _core
from .._core import Tensor
from .._grad_mode import no_grad
from .._pairs import as_argument
from ._calls import call_with_hooks
from ._hooks import Hook, Hooks, HooksOfKind, RemovableHandle, note_backward_hooks, rare_hooks, registered
from ._members import KINDS
from ._state import _Stateful
from .parameter import Buffer, Parameter, is_lazy


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module(_Stateful):
    """The base of a layer or a model. Attributes that are parameters or modules are registered under their names.

    A subclass that sets `call_super_init` has the constructor pass its arguments on to the next base class.
    """

    forward: Callable[..., Any]
    training: bool
    _members_are_attributes = True
    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _backward_pre_hooks = HooksOfKind()
    _backward_hooks = HooksOfKind()
    call_super_init = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # PyTorch goes through these two for every call and every member. Here only an override makes it so.
        if cls._call_impl is not Module._call_impl and cls.__call__ is Module.__call__:
            cls.__call__ = lambda self, /, *args, **kwargs: self._call_impl(*args, **kwargs)  # type: ignore[method-assign]
        if getattr(cls, "__getattr__", Module._member) is not Module._member:
            cls._members_are_attributes = False
            # What the override calls. Merely having it slows every attribute of every module, so it waits till now.
            Module.__getattr__ = Module._member  # type: ignore[method-assign]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        calls_next = type(self).call_super_init
        if (args or kwargs) and not calls_next:
            raise TypeError(f"{type(self).__name__}: Module.__init__ takes no arguments")
        # Filling an empty dictionary at once gives it keys of its own, which CPython reads faster than shared ones.
        vars(self).update(
            _non_persistent_buffers_set=set(),
            _forward_pre_hooks=OrderedDict(),
            _forward_hooks=OrderedDict(),
            training=True,
        )
        for kind in KINDS:
            object.__setattr__(self, kind, {})
        if calls_next:
            super().__init__(*args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_hooks or rare_hooks:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    _call_impl = __call__

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args)` before `forward`; what it returns, unless None, replaces `args`."""
        return RemovableHandle(self, self._forward_pre_hooks, hook, prepend, with_kwargs=with_kwargs)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args, output)` after `forward`; what it returns, unless None, replaces `output`.

        With `always_call` it is called after an error too.
        """
        return RemovableHandle(
            self, self._forward_hooks, hook, prepend, with_kwargs=with_kwargs, always_call=always_call
        )

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, grad_output)` when a backward pass comes to the results of a call.

        That is a tuple, with None where there is no gradient. What the hook returns, unless None, replaces it.
        """
        note_backward_hooks()
        return RemovableHandle(self, self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, grad_input, grad_output)` when a backward pass has gone through a call.

        `grad_input` has an item for each positional argument. What the hook returns, unless None, replaces it.
        """
        note_backward_hooks()
        return RemovableHandle(self, self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """PyTorch's older kind of backward hook, for a result of one tensor. It may only read `grad_output`."""
        note_backward_hooks()
        return RemovableHandle(self, self._backward_hooks, hook, is_old=True)

    # Registering

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter under `name`, as assigning one does. None holds the place."""
        self._check_member("_parameters", name, param)
        self._parameters[name] = param if param is None else registered("_parameters", self, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds a tensor that moves with the module and is not trained. `state_dict` has it if it is persistent."""
        self._check_member("_buffers", name, tensor)
        self._buffers[name] = registered("_buffers", self, name, as_argument(tensor))
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Adds a child under `name`, as assigning one does. None holds the place."""
        self._check_member("_modules", name, module)
        self._modules[name] = registered("_modules", self, name, module)

    def register_module(self, name: str, module: "Module | None") -> None:
        """Calls `add_module`."""
        self.add_module(name, module)

    def _kind_of(self, name: str) -> str | None:
        attributes = self.__dict__
        for kind in KINDS:
            if name in attributes.get(kind, ()):
                return kind
        return None

    def _check_member(self, kind: str, name: str, value: object, replaces: bool = False) -> None:
        owner = type(self).__name__
        if kind not in vars(self):
            raise AttributeError(f"{owner}: call super().__init__() before setting '{name}'")
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"{owner}: the name {name!r} is not a string, is empty or has a dot")
        held = self._kind_of(name)
        if held == "_parameters" != kind:
            raise TypeError(f"{owner}: '{name}' is a parameter; delete it before making it a {kind[1:-1]}")
        is_property = isinstance(getattr(type(self), name, None), property)
        if held != kind and (is_property or (not replaces and hasattr(self, name))):
            raise KeyError(f"{owner}: the name '{name}' is already an attribute")
        wanted = {"_parameters": Parameter, "_modules": Module}.get(kind, Tensor)
        if value is not None and not isinstance(as_argument(value), wanted):
            raise TypeError(f"{owner}: '{name}' must be a {wanted.__name__} or None, not {type(value).__name__}")

    def __setattr__(self, name: str, value: Any) -> None:
        held = self._kind_of(name)
        kind = "_parameters" if isinstance(value, Parameter) else "_modules" if isinstance(value, Module) else held
        if kind is None and isinstance(value, Buffer):
            kind = "_buffers"
        if kind is None:
            super().__setattr__(name, value)
            return
        self._check_member(kind, name, value, replaces=True)
        if held != kind and (held is not None or name in vars(self)):
            Module.__delattr__(self, name)
        if kind == "_parameters":
            self.register_parameter(name, value)
        elif kind == "_modules":
            self._modules[name] = registered("_modules", self, name, value)
        elif not value.persistent if isinstance(value, Buffer) else name in self._non_persistent_buffers_set:
            self.register_buffer(name, value, False)
        else:
            self.register_buffer(name, value)

    if TYPE_CHECKING:
        # What `register_buffer` adds cannot be seen statically.
        def __getattr__(self, name: str) -> Any: ...

    def _member(self, name: str) -> Any:
        if (kind := self._kind_of(name)) is None:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'", name=name, obj=self)
        return self.__dict__[kind][name]

    def __delattr__(self, name: str) -> None:
        if (kind := self._kind_of(name)) is None:
            super().__delattr__(name)
        else:
            del getattr(self, kind)[name]
            self._non_persistent_buffers_set.discard(name)

    # Copying

    def __getstate__(self) -> dict[str, Any]:
        return vars(self).copy()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_member_roles" in state:
            _upgrade(self)
        if state.get("_backward_hooks") or state.get("_backward_pre_hooks"):
            note_backward_hooks()
        # A shallow copy takes dictionaries of its own now, before the original's can change.
        vars(self)["_non_persistent_buffers_set"] = copy.copy(self._non_persistent_buffers_set)
        for kind in KINDS:
            getattr(self, kind)

    # Listing

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules that are registered with this one itself, each once, with their names."""
        return _distinct(item for item in self._modules.items() if item[1] is not None)

    def named_modules(
        self, memo: set["Module"] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, "Module"]]:
        """This module and all that are under it, by their paths."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in list(self._modules.items()):
            if child is not None:
                yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def _named_members(
        self,
        get_members_fn: Callable[["Module"], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        modules = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate) if recurse else [(prefix, self)]
        found = (
            (_join(path, name), x) for path, module in modules for name, x in get_members_fn(module) if x is not None
        )
        return _distinct(found) if remove_duplicate else found

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters of this module and all that are under it, by paths such as `blocks.0.weight`."""
        return self._named_members(
            lambda module: module._parameters.items(), prefix=prefix, recurse=recurse, remove_duplicate=remove_duplicate
        )

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers of this module and all that are under it, by their paths."""
        return self._named_members(
            lambda module: module._buffers.items(), prefix=prefix, recurse=recurse, remove_duplicate=remove_duplicate
        )

    def children(self) -> Iterator["Module"]:
        """`named_children`, without the names."""
        return (child for _, child in self.named_children())

    def modules(self, remove_duplicate: bool = True) -> Iterator["Module"]:
        """`named_modules`, without the names."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """`named_parameters`, without the names. One that is shared is listed once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """`named_buffers`, without the names."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def get_submodule(self, target: str) -> "Module":
        """The module at a path such as `blocks.0`."""
        found = self
        for name in filter(None, target.split(".")):
            if not isinstance(found := getattr(found, name), Module):
                raise AttributeError(f"'{name}' in '{target}' is not a module")
        return found

    def set_submodule(self, target: str, module: "Module", strict: bool = False) -> None:
        """Puts `module` at a path whose parent is there. With `strict`, it must replace another."""
        if not target or not isinstance(module, Module):
            raise _core.ValueError(
                f"set_submodule: needs a path and a module, not {target!r} and {type(module).__name__}"
            )
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a path such as `blocks.0.weight`. Raises AttributeError if there is none."""
        path, _, name = target.rpartition(".")
        if not isinstance(found := getattr(self.get_submodule(path), name, None), Parameter):
            raise AttributeError(f"'{target}' is not a parameter of this {type(self).__name__}")
        return found

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a path. Raises AttributeError if there is none."""
        path, _, name = target.rpartition(".")
        if name not in (module := self.get_submodule(path))._buffers:
            raise AttributeError(f"'{target}' is not a buffer of this {type(self).__name__}")
        return cast(Tensor, getattr(module, name))

    # Training

    def train(self, mode: bool = True) -> Self:
        """Sets `training` on this module and all that are under it, which dropout and batch norms follow."""
        if not isinstance(mode, bool):
            raise _core.ValueError(f"train: mode must be a bool, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`. It does not turn the recording of gradients off."""
        return self.train(False)

    def apply(self, fn: Callable[["Module"], object]) -> Self:
        """Calls `fn` with each module under this one, children first, and then with this one."""
        for child in list(self.children()):
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreezes every parameter, or with False freezes it."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        for module in Module.modules(self):
            noted = vars(module).get("_requires_grad_unless_quantized", {})
            noted.update(dict.fromkeys(noted, requires_grad))
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops each parameter's gradient, or else fills it with zeros."""
        for parameter in self.parameters():
            if set_to_none or (gradient := parameter.grad) is None:
                parameter.grad = None
            else:
                parameter.grad = (gradient.detach() if gradient.requires_grad else gradient).zero_()

    # Converting

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def applied(x: Tensor) -> Tensor:
            y = fn(x)
            _core.eval(y)  # lets go of the old elements
            return y

        if recurse:
            for child in self.children():
                child._apply(fn)
        with no_grad():
            for parameter in self._parameters.values():
                if parameter is None:
                    continue
                gradient, converted = parameter.grad, applied(parameter)
                if gradient is not None:
                    gradient = gradient if gradient.is_leaf else gradient.detach()
                    if (converted_gradient := applied(gradient)) is not gradient:
                        gradient.data = converted_gradient
                if converted is not parameter:
                    parameter.data = converted
                parameter.grad = gradient
        for name, buffer in list(self._buffers.items()):
            if is_lazy(buffer):
                buffer.data = applied(buffer.data)
            elif buffer is not None:
                self._buffers[name] = applied(buffer)
        return self

    def to(self, *args: Any, memory_format: _core.memory_format | None = None, **kwargs: Any) -> Self:
        """Takes what `Tensor.to` does. Parameters stay the same objects, and only floating tensors change dtype.

        `memory_format` applies to the tensors of 4 or 5 dimensions.
        """
        asked = _core.empty(0, device="cpu").to(*args, **kwargs)
        if not asked.is_floating_point():
            raise _core.TypeError(f"Module.to: the dtype must be a floating one, not {asked.dtype}")

        names = Counter(id(buffer) for _, buffer in Module.named_buffers(self, remove_duplicate=False))
        tied: dict[int, tuple[Tensor, Tensor]] = {}

        def convert(x: Tensor) -> Tensor:
            if id(x) in tied:
                return tied[id(x)][1]
            y: Tensor = (x if x.is_floating_point() else x.new_empty(0)).to(*args, **kwargs)
            y = y if x.is_floating_point() else x.to(y.device)
            y = y.to(memory_format=memory_format) if y.ndim in (4, 5) else y
            if names[id(x)] > 1:
                tied[id(x)] = x, y
            return y

        return self._apply(convert)

    def to_empty(self, *, device: _core.device | str | None, recurse: bool = True) -> Self:
        """Gives each tensor memory on `device`, and copies nothing into it. Parameters stay the same objects."""
        return self._apply(lambda x: _core.empty_like(x, device=device), recurse=recurse)

    def type(self, dst_type: _core.dtype | str) -> Self:
        """`Tensor.type` of every parameter and buffer, floating or not."""
        return self._apply(lambda x: x.type(dst_type))

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing: plait fuses eager code as it runs."""

    def cpu(self) -> Self:
        """`to("cpu")`."""
        return Module.to(self, "cpu")

    def cuda(self, device: _core.device | str | int = "cuda") -> Self:
        """`to("cuda")`, or to the given device."""
        return Module.to(self, device)

    def float(self) -> Self:
        """`to(float32)`."""
        return Module.to(self, _core.float32)

    def double(self) -> Self:
        """`to(float64)`."""
        return Module.to(self, _core.float64)

    def half(self) -> Self:
        """`to(float16)`."""
        return Module.to(self, _core.float16)

    def bfloat16(self) -> Self:
        """`to(bfloat16)`."""
        return Module.to(self, _core.bfloat16)

    # Printing

    def extra_repr(self) -> str:
        """What printing shows in the brackets after the class's name."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines()
        if len(lines) <= 1 and not self._modules:
            return f"{self._get_name()}({''.join(lines)})"
        lines += [f"({name}): {child!r}" for name, child in self._modules.items()]
        inside = "".join(f"\n{line}" for line in lines).replace("\n", "\n  ")
        return f"{self._get_name()}({inside}\n)"


def _distinct(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value


# A module that version 0.1 pickled names these two classes, and has its members and hooks in another form.


class _Role(enum.Enum):
    parameter = 1
    buffer = 2
    transient_buffer = 3
    module = 4


class _Hook(RemovableHandle):
    function: Hook
    with_kwargs: bool


def _upgrade(module: Module) -> None:
    attributes = vars(module)
    attributes.pop("_item_names", None)
    attributes.update({kind: {} for kind in KINDS}, _non_persistent_buffers_set=set())
    for name, role in attributes.pop("_member_roles").items():
        kind = {_Role.parameter: "_parameters", _Role.module: "_modules"}.get(role, "_buffers")
        attributes[kind][name] = attributes.pop(name)
        if role is _Role.transient_buffer:
            module._non_persistent_buffers_set.add(name)
    for kind in ("_forward_pre_hooks", "_forward_hooks"):
        hooks, attributes[kind] = attributes[kind], OrderedDict()
        for hook in hooks:
            RemovableHandle.__init__(hook, module, attributes[kind], hook.function, with_kwargs=hook.with_kwargs)
