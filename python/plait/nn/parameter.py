import copy
from typing import Any, Self

from .._core import Extremes, Tensor, empty


class Parameter(Tensor):
    """A leaf on the storage of `data`, which a module registers when it is made an attribute."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if not isinstance(data, Tensor | Extremes | None):
            raise TypeError(f"Parameter: expected a tensor, not {type(data).__name__}")
        super().__init__(empty(0) if data is None else data.detach())
        self.requires_grad = requires_grad

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """As in PyTorch, the copy has a storage of its own, and no gradient for a model's first step to add to."""
        twin = memo[id(self)] = copy.copy(self)
        twin.data = self.data.clone()
        twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
