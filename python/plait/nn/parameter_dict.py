"""A dictionary of parameters."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, KeysView, Mapping
from typing import Any, Self

from .._core import Extremes, Tensor
from .module import Module
from .parameter import Parameter


class ParameterDict(Module):
    """Parameters by name, each of which is also an attribute. A plain tensor is made into one.

    As in PyTorch, the items of a plain dict are added in the order of their names.
    """

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def _checked(self, key: str) -> str:
        if not isinstance(key, str):
            raise TypeError(f"ParameterDict: a name must be a str, not {type(key).__name__}")
        return key

    def __getitem__(self, key: str) -> Any:
        return getattr(self, self._checked(key))

    def __setitem__(self, key: str, value: Any) -> None:
        if self._checked(key) not in self._keys and hasattr(type(self), key):
            raise KeyError(f"ParameterDict: the name '{key}' is already an attribute")
        is_plain = isinstance(value, Tensor | Extremes) and not isinstance(value, Parameter)
        setattr(self, key, Parameter(value) if is_plain else value)
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __or__(self, other: Any) -> "ParameterDict":
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> Any:
        joined = other.copy()
        joined.update(self)
        return joined

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self

    def keys(self) -> KeysView[str]:
        """The names, in the order in which they were added."""
        return self._keys.keys()

    def values(self) -> Iterator[Any]:
        """The parameters."""
        return (self[key] for key in self._keys)

    def items(self) -> Iterator[tuple[str, Any]]:
        """The pairs of a name and a parameter."""
        return ((key, self[key]) for key in self._keys)

    def get(self, key: str, default: Any = None) -> Any:
        """The parameter of a name, or else `default`."""
        return self[key] if key in self._keys else default

    def setdefault(self, key: str, default: Any = None) -> Any:
        """The parameter of a name, which is first given `default` if it has none."""
        if key not in self._keys:
            self[key] = default
        return self[key]

    def pop(self, key: str) -> Any:
        """Removes and returns the parameter of a name."""
        value = self.get(key)
        del self[key]
        return value

    def popitem(self) -> tuple[str, Any]:
        """Removes and returns the last name and its parameter."""
        if not self._keys:
            raise KeyError("ParameterDict: it is empty")
        key = next(reversed(self._keys))
        return key, self.pop(key)

    def clear(self) -> None:
        """Removes every parameter."""
        for key in list(self._keys):
            del self[key]

    def copy(self) -> "ParameterDict":
        """Another dictionary of the same parameters."""
        return ParameterDict(self)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> "ParameterDict":
        """A new dictionary that has `default` under each name."""
        return ParameterDict((key, default) for key in keys)

    def update(self, parameters: Any) -> None:
        """Adds or replaces parameters, from a dictionary or from pairs."""
        if isinstance(parameters, OrderedDict | ParameterDict):
            parameters = list(parameters.items())
        elif isinstance(parameters, Mapping):
            parameters = [(key, parameters[key]) for key in sorted(parameters)]
        for key, value in parameters:
            self[key] = value

    def extra_repr(self) -> str:
        shown = ((key, x) for key, x in self.items() if isinstance(x, Tensor))
        return "\n".join(f"({key}): Parameter of shape {list(x.size())}" for key, x in shown)
