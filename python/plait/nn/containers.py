"""Modules that only hold others, or parameters."""

import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from functools import cached_property
from typing import Any, Self, SupportsIndex

from .._core import Tensor
from .module import Module, _Role
from .parameter import Parameter


class _Listed(Module):
    """A list, whose items are named by their places unless they were given names."""

    _item_role = _Role.module

    @cached_property
    def _item_names(self) -> list[str]:
        # Kept beside the members, so that `len`, `append` and `[]` need not search them. It is not made in `__init__`,
        # which a subclass may pass over for Module's.
        return []

    def __init__(self, modules: Iterable[Any] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def _register_member(self, name: str, value: object, role: _Role, replaces: bool = False) -> None:
        held = vars(self).get("_member_roles", {}).get(name)
        super()._register_member(name, value, role, replaces)
        if held is None and role is self._item_role:
            self._item_names.append(name)
        elif held is not None and held is not role:
            self._item_names = [name for name, role in self._member_roles.items() if role is self._item_role]

    def __delattr__(self, name: str) -> None:
        super().__delattr__(name)
        if name in self._item_names:
            self._item_names.remove(name)

    def __copy__(self) -> Self:
        twin = super().__copy__()
        twin._item_names = self._item_names.copy()
        return twin

    def _replace_items(self, items: list[Any]) -> None:
        for name in self._item_names.copy():
            delattr(self, name)
        self.extend(items)

    def _as_item(self, value: Any) -> Any:
        return value

    def __len__(self) -> int:
        return len(self._item_names)

    def __iter__(self) -> Iterator[Any]:
        return map(vars(self).__getitem__, self._item_names.copy())

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return self._with_items(self._item_names[index])
        return vars(self)[self._item_names[index]]

    def _with_items(self, names: list[str]) -> Self:
        return type(self)([vars(self)[name] for name in names])

    def __setitem__(self, index: SupportsIndex, value: Any) -> None:
        self._register_member(self._item_names[operator.index(index)], self._as_item(value), self._item_role)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        items = list(self)
        del items[index]
        self._replace_items(items)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def __add__(self, values: Iterable[Any]) -> Self:
        return self._with_items([]).extend(self).extend(values)

    def append(self, value: Any) -> Self:
        """Adds an item at the end."""
        place = len(self)
        while str(place) in self._member_roles:  # as in a slice, which keeps its names
            place += 1
        self._register_member(str(place), self._as_item(value), self._item_role)
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Adds each item at the end."""
        for value in list(values):
            self.append(value)
        return self

    def insert(self, index: int, value: Any) -> Self:
        """Adds an item before place `index`, and names all the items by their new places."""
        items = list(self.append(value))
        items.insert(index if index >= 0 else max(0, index + len(items) - 1), items.pop())
        self._replace_items(items)
        return self

    def pop(self, key: int = -1) -> Any:
        """Removes and returns the item at place `key`, and names the others by their new places."""
        value = self[key]
        del self[key]
        return value


class ModuleList(_Listed):
    """A list of modules."""


class ParameterList(_Listed):
    """A list of parameters. A plain tensor is made into one."""

    _item_role = _Role.parameter

    def _as_item(self, value: Any) -> Any:
        return Parameter(value) if isinstance(value, Tensor) and not isinstance(value, Parameter) else value


class Sequential(_Listed):
    """Modules that are applied in turn. One dictionary gives them names."""

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        named = modules[0] if len(modules) == 1 and isinstance(modules[0], Mapping) else None
        super().__init__(modules if named is None else ())
        for name, module in (named or {}).items():
            self.add_module(name, module)

    def _with_items(self, names: list[str]) -> Any:
        return Sequential({name: vars(self)[name] for name in names})

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleDict(Module):
    """A dictionary of modules, each of which is also an attribute."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        self.update(modules or {})

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def keys(self) -> KeysView[str]:
        """The names, in the order in which they were added."""
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        """The modules."""
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        """The pairs of a name and a module."""
        return self._modules.items()

    def pop(self, key: str) -> Any:
        """Removes and returns the module of a name."""
        module = self[key]
        delattr(self, key)
        return module

    def clear(self) -> None:
        """Removes every module."""
        for key in self:
            delattr(self, key)

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Adds or replaces modules by name."""
        for key, module in dict(modules).items():
            self[key] = module
