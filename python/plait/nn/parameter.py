from typing import Any, Self, cast

from .._core import Tensor, empty


class Parameter(Tensor):
    """A leaf on the storage of `data`, which a module registers when it is made an attribute."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        if not isinstance(data, Tensor | None):
            raise TypeError(f"Parameter: expected a tensor, not {type(data).__name__}")
        super().__init__(empty(0) if data is None else data.detach())
        self.requires_grad = requires_grad

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Leaves the gradient behind, or a copied model's first step would add to it."""
        twin = cast(Self, super().__deepcopy__(memo))
        twin.grad = None
        return twin

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
