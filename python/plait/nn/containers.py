"""Modules that only hold others, or parameters."""

import itertools
import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self, SupportsIndex

from .._core import Extremes, Tensor
from .module import Module
from .parameter import Parameter


class _Listed(Module):
    """A list, whose items are named by their places unless they were given names."""

    def _item_names(self) -> list[str]:
        return self._modules.names()

    def _add_item(self, value: Any) -> None:
        place = len(self._item_names())
        while self._kind_of(str(place)):  # as in a slice, which keeps its names
            place += 1
        self._register_item(str(place), value)

    def _register_item(self, name: str, value: Any) -> None:
        self.add_module(name, value)

    def _own_items(self) -> list[Any]:
        return list(self._modules.values())

    def _replace_items(self, items: list[Any]) -> None:
        self._modules = {str(place): item for place, item in enumerate(items)}

    def __len__(self) -> int:
        return len(self._item_names())

    def __iter__(self) -> Iterator[Any]:
        return iter(self._own_items())

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            return self._with_items(self._item_names()[index])
        return getattr(self, self._item_names()[index])

    def _with_items(self, names: list[str]) -> Self:
        return type(self)([getattr(self, name) for name in names])

    def __setitem__(self, index: SupportsIndex, value: Any) -> None:
        setattr(self, self._item_names()[operator.index(index)], value)

    def __delitem__(self, index: SupportsIndex | slice) -> None:
        items = self._own_items()
        del items[index]
        self._replace_items(items)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: Any) -> Self:
        """Adds an item at the end."""
        self._add_item(value)
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Adds each item at the end."""
        for value in list(values):
            self.append(value)
        return self

    def insert(self, index: int, value: Any) -> Self:
        """Adds an item before place `index`. Unless that is the end, it names all the items by their new places."""
        items = self._own_items()
        self._add_item(value)
        if index < len(items):
            items.insert(index, self._own_items()[-1])
            self._replace_items(items)
        return self

    def pop(self, key: int = -1) -> Any:
        """Removes and returns the item at place `key`, and names the others by their new places."""
        value = self[key]
        del self[key]
        return value


class ModuleList(_Listed):
    """A list of modules."""

    def __init__(self, modules: Iterable[Module | None] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self += modules

    def __add__(self, modules: Iterable[Module]) -> "ModuleList":
        return ModuleList([*self, *modules])

    def extend(self, values: Iterable[Any]) -> Self:
        """Adds each module at the end."""
        for value in list(values):
            self._add_item(value)
        return self


class ParameterList(_Listed):
    """A list of parameters. A plain tensor is made into one. A parameter that is given a name is not an item."""

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        if values is not None:
            self += values

    def _item_names(self) -> list[str]:
        names = self._parameters.names()
        # If the last is named by its place, so is each before it.
        if names[-1:] == [str(len(names) - 1)] and not self._has_item(str(len(names))):
            return names
        return list(itertools.takewhile(self._has_item, map(str, itertools.count())))

    def _has_item(self, name: str) -> bool:
        """One that is pruned or parametrised is an attribute or a property."""
        return name in self._parameters or name in vars(self) or hasattr(type(self), name)

    def _register_item(self, name: str, value: Any) -> None:
        is_plain = isinstance(value, Tensor | Extremes) and not isinstance(value, Parameter)
        self.register_parameter(name, Parameter(value) if is_plain else value)

    def _own_items(self) -> list[Any]:
        return [getattr(self, name) for name in self._item_names()]

    def _replace_items(self, items: list[Any]) -> None:
        for name in self._item_names().copy():
            delattr(self, name)
        for item in items:
            self._add_item(item)

    def __setitem__(self, index: SupportsIndex, value: Any) -> None:
        self._register_item(self._item_names()[operator.index(index)], value)

    def __add__(self, values: Iterable[Tensor]) -> "ParameterList":
        return ParameterList([*self, *values])


class Sequential(_Listed):
    """Modules that are applied in turn. One dictionary gives them names."""

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        super().__init__()
        named = modules[0] if len(modules) == 1 and isinstance(modules[0], Mapping) else None
        items: Iterable[tuple[Any, Any]] = enumerate(modules) if named is None else named.items()
        for name, module in items:
            self.add_module(str(name), module)

    def _with_items(self, names: list[str]) -> Self:
        return type(self)(OrderedDict((name, self._modules[name]) for name in names))

    def __iter__(self) -> Iterator[Any]:
        # It skips the descriptor, since every call comes through here.
        children: dict[str, Any] = self.__dict__["_modules"]
        return iter(children.values())

    def __add__(self, values: Iterable[Any]) -> "Sequential":
        return Sequential(*self, *values)

    def __iadd__(self, values: Iterable[Any]) -> Self:
        for value in list(values):
            self._add_item(value)
        return self

    def _more_copies(self, count: int) -> list[Any]:
        if operator.index(count) < 1:
            raise ValueError(f"Sequential: cannot be repeated {count} times")
        return list(self) * (count - 1)

    def __mul__(self, count: int) -> "Sequential":
        return self + self._more_copies(count)

    __rmul__ = __mul__

    def __imul__(self, count: int) -> Self:
        return self.__iadd__(self._more_copies(count))

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleDict(Module):
    """A dictionary of modules, each of which is also an attribute."""

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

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
        del self[key]
        return module

    def clear(self) -> None:
        """Removes every module."""
        self._modules.clear()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Adds or replaces modules by name."""
        for key, module in dict(modules).items():
            self[key] = module
