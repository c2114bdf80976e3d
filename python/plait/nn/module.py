import enum
import itertools
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

from .. import _core
from .._core import Tensor
from .._core.layers import load_state
from .._grad_mode import no_grad
from .parameter import Parameter


class _Role(enum.Enum):
    parameter = 1
    buffer = 2
    transient_buffer = 3
    module = 4


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]


class _Hook:
    """A forward hook, and the handle that takes it away."""

    def __init__(self, hooks: list["_Hook"], function: Callable[..., Any], prepend: bool, with_kwargs: bool) -> None:
        self._siblings, self.function, self.with_kwargs = hooks, function, with_kwargs
        hooks.insert(0 if prepend else len(hooks), self)

    def remove(self) -> None:
        if self in self._siblings:
            self._siblings.remove(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module:
    """The base of a layer or a model. Attributes that are parameters or modules are registered under their names."""

    forward: Callable[..., Any]
    training: bool

    def __init__(self) -> None:
        # What is registered is an ordinary attribute, which is the fastest to read; this only says what it is.
        # Private names are long, because a subclass's own `_forward_hooks` or `_member_roles` must not meet them.
        self._member_roles: dict[str, _Role]
        self._forward_pre_hooks: list[_Hook]
        self._forward_hooks: list[_Hook]
        # After a second call, the members of the first would still be used, but no longer trained or saved.
        for name in list(vars(self).get("_member_roles", ())):
            delattr(self, name)
        vars(self).update(_member_roles={}, _forward_pre_hooks=[], _forward_hooks=[], training=True)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not (self._forward_pre_hooks or self._forward_hooks):
            return self.forward(*args, **kwargs)
        for hook in self._forward_pre_hooks.copy():
            if hook.with_kwargs:
                args, kwargs = hook.function(self, args, kwargs) or (args, kwargs)
            elif (replaced := hook.function(self, args)) is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        output = self.forward(*args, **kwargs)
        for hook in self._forward_hooks.copy():
            replaced = hook.function(self, args, *([kwargs] if hook.with_kwargs else []), output)
            output = output if replaced is None else replaced
        return output

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> _Hook:
        """Calls `hook(module, args)` before `forward`; what it returns, unless None, replaces `args`."""
        return _Hook(self._forward_pre_hooks, hook, prepend, with_kwargs)

    def register_forward_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> _Hook:
        """Calls `hook(module, args, output)` after `forward`; what it returns, unless None, replaces `output`."""
        return _Hook(self._forward_hooks, hook, prepend, with_kwargs)

    # Registering

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter under `name`, as assigning one does. None holds the place."""
        self._register_member(name, param, _Role.parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds a tensor that moves with the module and is not trained. `state_dict` has it if it is persistent."""
        self._register_member(name, tensor, _Role.buffer if persistent else _Role.transient_buffer)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Adds a child under `name`, as assigning one does. None holds the place."""
        self._register_member(name, module, _Role.module)

    register_module = add_module

    def _register_member(self, name: str, value: object, role: _Role, replaces: bool = False) -> None:
        owner = type(self).__name__
        if "_member_roles" not in vars(self):
            raise AttributeError(f"{owner}: call super().__init__() before setting '{name}'")
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"{owner}: the name {name!r} is not a string, is empty or has a dot")
        held = self._member_roles.get(name)
        if held is _Role.parameter and role is not held:
            raise TypeError(f"{owner}: '{name}' is a parameter; delete it before making it a {role.name}")
        is_property = isinstance(getattr(type(self), name, None), property)
        if is_property or (not replaces and held is None and hasattr(self, name)):
            raise KeyError(f"{owner}: the name '{name}' is already an attribute")
        wanted = {_Role.parameter: Parameter, _Role.module: Module}.get(role, Tensor)
        if value is not None and not isinstance(value, wanted):
            raise TypeError(f"{owner}: '{name}' must be a {wanted.__name__} or None, not {type(value).__name__}")
        self._member_roles[name] = role
        vars(self)[name] = value

    def __setattr__(self, name: str, value: Any) -> None:
        role = vars(self).get("_member_roles", {}).get(name)
        role = _Role.parameter if isinstance(value, Parameter) else _Role.module if isinstance(value, Module) else role
        if role is None:
            super().__setattr__(name, value)
        else:
            self._register_member(name, value, role, replaces=True)

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        self._member_roles.pop(name, None)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _member_roles=self._member_roles.copy())
        return twin

    if TYPE_CHECKING:
        # What `register_buffer` adds cannot be seen statically.
        def __getattr__(self, name: str) -> Any: ...

    # Listing

    def _members_in_role(self, *roles: _Role) -> Iterator[tuple[str, Any]]:
        return (
            (name, value)
            for name, role in self._member_roles.items()
            if role in roles and (value := vars(self)[name]) is not None
        )

    @property
    def _modules(self) -> Mapping[str, Any]:
        """The children by name, read-only. Much code written for PyTorch reads this."""
        return MappingProxyType(
            {name: vars(self)[name] for name, role in self._member_roles.items() if role is _Role.module}
        )

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules that are registered with this one itself, each once, with their names."""
        return _distinct(self._members_in_role(_Role.module))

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
        for name, child in list(self._members_in_role(_Role.module)):
            yield from child.named_modules(memo, _join(prefix, name), remove_duplicate)

    def _named_tensors(
        self, roles: list[_Role], prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        modules = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        found = (
            (_join(path, name), tensor) for path, module in modules for name, tensor in module._members_in_role(*roles)
        )
        return _distinct(found) if remove_duplicate else found

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters of this module and all that are under it, by paths such as `blocks.0.weight`."""
        return self._named_tensors([_Role.parameter], prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers of this module and all that are under it, by their paths."""
        return self._named_tensors([_Role.buffer, _Role.transient_buffer], prefix, recurse, remove_duplicate)

    def children(self) -> Iterator["Module"]:
        """`named_children`, without the names."""
        return (child for _, child in self.named_children())

    def modules(self) -> Iterator["Module"]:
        """`named_modules`, without the names."""
        return (module for _, module in self.named_modules())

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

    def _member_at(self, target: str, *roles: _Role) -> Any:
        path, _, name = target.rpartition(".")
        members = dict(self.get_submodule(path)._members_in_role(*roles))
        if name not in members:
            raise AttributeError(f"'{target}' is not a {roles[0].name} of this {type(self).__name__}")
        return members[name]

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a path such as `blocks.0.weight`. Raises AttributeError if there is none."""
        return cast(Parameter, self._member_at(target, _Role.parameter))

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a path. Raises AttributeError if there is none."""
        return cast(Tensor, self._member_at(target, _Role.buffer, _Role.transient_buffer))

    # State

    def _stored_tensors(self) -> dict[str, Tensor]:
        return {
            _join(path, name): tensor
            for path, module in self.named_modules(remove_duplicate=False)
            for name, tensor in itertools.chain(
                module._members_in_role(_Role.parameter), module._members_in_role(_Role.buffer)
            )
        }

    def state_dict(self, *, prefix: str = "", keep_vars: bool = False) -> dict[str, Tensor]:
        """The parameters and persistent buffers under each of their names, detached but not copied."""
        for module in self.modules():
            if hasattr(type(module), "get_extra_state"):
                raise _core.TypeError(f"state_dict: {type(module).__name__} has get_extra_state; use a buffer instead")
        return {prefix + name: x if keep_vars else x.detach() for name, x in self._stored_tensors().items()}

    def load_state_dict(self, state_dict: Mapping[str, Tensor], strict: bool = True) -> IncompatibleKeys:
        """Copies values in, converting their dtype and device.

        If any is misshapen, or when `strict` is missing or unexpected, an error lists those and nothing changes. A tied
        tensor needs only one of its names, and a batch norm's count of batches may be left out.
        """
        return IncompatibleKeys(*load_state(self._stored_tensors(), dict(state_dict), strict))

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
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops each parameter's gradient, or else fills it with zeros."""
        for parameter in self.parameters():
            parameter.grad = None if set_to_none or parameter.grad is None else parameter.grad.detach().zero_()

    # Converting

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Takes what `Tensor.to` does. Parameters stay the same objects, and only floating tensors change dtype."""
        asked = _core.empty(0, device="cpu").to(*args, **kwargs)
        if not asked.is_floating_point():
            raise _core.TypeError(f"Module.to: the dtype must be a floating one, not {asked.dtype}")

        def convert(x: Tensor) -> Tensor:
            y: Tensor = (x if x.is_floating_point() else x.new_empty(0)).to(*args, **kwargs)
            y = y if x.is_floating_point() else x.to(y.device)
            _core.eval(y)  # lets go of the old elements
            return y

        with no_grad():
            # A subclass may override `parameters` to list only those that it trains.
            for _, parameter in self._named_tensors([_Role.parameter], "", True, True):
                if (converted := convert(parameter)) is not parameter:
                    gradient, parameter.data = parameter.grad, converted
                    parameter.grad = None if gradient is None else convert(gradient)
            buffers = {buffer: convert(buffer) for buffer in self.buffers()}
            for module in self.modules():
                vars(module).update({name: buffers[old] for name, old in module.named_buffers("", False, False)})
        return self

    def cpu(self) -> Self:
        """`to("cpu")`."""
        return self.to("cpu")

    def cuda(self, device: _core.device | str | int = "cuda") -> Self:
        """`to("cuda")`, or to the given device."""
        return self.to(device)

    def float(self) -> Self:
        """`to(float32)`."""
        return self.to(_core.float32)

    def double(self) -> Self:
        """`to(float64)`."""
        return self.to(_core.float64)

    def half(self) -> Self:
        """`to(float16)`."""
        return self.to(_core.float16)

    def bfloat16(self) -> Self:
        """`to(bfloat16)`."""
        return self.to(_core.bfloat16)

    # Printing

    def extra_repr(self) -> str:
        """What printing shows in the brackets after the class's name."""
        return ""

    def __repr__(self) -> str:
        children = "".join(f"\n({name}): {child!r}" for name, child in self._members_in_role(_Role.module))
        inside = children.replace("\n", "\n  ") + "\n" if children else ""
        return f"{type(self).__name__}({self.extra_repr()}{inside})"


def _distinct(named: Iterator[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    seen = set()
    for name, value in named:
        if id(value) not in seen:
            seen.add(id(value))
            yield name, value
