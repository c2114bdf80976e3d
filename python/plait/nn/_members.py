"""The dictionaries in which a module keeps its parameters, buffers and children."""

import weakref
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from typing import Any

KINDS = ("_parameters", "_buffers", "_modules")


class Members(OrderedDict[str, Any]):
    """Keeps each member as an ordinary attribute of its module too, which is the fastest to read.

    Code written for PyTorch writes to these dictionaries directly, so every change goes through here.
    """

    def __init__(self, owner: Any, members: Mapping[str, Any] | Iterable[tuple[str, Any]] = ()) -> None:
        self.owner = weakref.ref(owner)
        self._names: list[str] | None = None
        super().__init__(members)

    def _attributes(self) -> dict[str, Any]:
        owner = self.owner()
        return vars(owner) if owner is not None and owner._members_are_attributes else {}

    def __setitem__(self, name: str, value: Any) -> None:
        if self._names is not None and name not in self:
            self._names.append(name)
        super().__setitem__(name, value)
        self._attributes()[name] = value

    def __delitem__(self, name: str) -> None:
        value = self[name]
        super().__delitem__(name)
        self._names = None
        # Something else may have been given the name first, as when a weight is reparametrised.
        if self._attributes().get(name, self) is value:
            del self._attributes()[name]

    def pop(self, name: str, *default: Any) -> Any:
        if name not in self and default:
            return default[0]
        value = self[name]
        del self[name]
        return value

    def popitem(self, last: bool = True) -> tuple[str, Any]:
        if not self:
            raise KeyError("dictionary is empty")
        name = next(reversed(self) if last else iter(self))
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def move_to_end(self, key: str, last: bool = True) -> None:
        super().move_to_end(key, last)
        self._names = None

    def names(self) -> list[str]:
        """The keys, kept so that indexing a container need not search."""
        if self._names is None:
            self._names = list(self)
        return self._names

    # A copy belongs to no module until one takes it.

    def copy(self) -> Any:
        return OrderedDict(self)

    def __or__(self, other: Any) -> Any:
        return self.copy() | other

    def __ror__(self, other: Any) -> Any:
        return other | self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return OrderedDict, (), None, None, iter(self.items())


class MembersOfKind:
    """One of a module's three dictionaries. Whatever is assigned, unpickled or copied there becomes its own."""

    def __set_name__(self, owner: type, kind: str) -> None:
        self.kind = kind

    def __get__(self, module: Any, owner: type | None = None) -> Members:
        if module is None:
            return self  # type: ignore[return-value]
        members: Members | None = module.__dict__.get(self.kind)
        if members is None:
            raise AttributeError(f"{type(module).__name__}: call super().__init__() first")
        if type(members) is not Members or members.owner() is not module:
            members = module.__dict__[self.kind] = Members(module, members)
        return members

    def __set__(self, module: Any, members: Mapping[str, Any]) -> None:
        attributes = vars(module)
        if (old := attributes.get(self.kind)) is members:
            return
        for name, value in (old or {}).items():
            if attributes.get(name, self) is value:
                del attributes[name]
        if type(old) is Members and old.owner() is module:
            old.owner = lambda: None  # type: ignore[assignment]
        attributes[self.kind] = Members(module, members)
