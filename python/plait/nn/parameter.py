import copy
from collections.abc import Sequence
from typing import Any, Self

from .. import _core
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


class Buffer(Tensor):
    """A tensor on the storage of `data`, which a module registers as a buffer when it is made an attribute."""

    def __init__(self, data: Tensor | None = None, *, persistent: bool = True) -> None:
        if not isinstance(data, Tensor | Extremes | None):
            raise TypeError(f"Buffer: expected a tensor, not {type(data).__name__}")
        super().__init__(empty(0) if data is None else data.detach())
        self.requires_grad = data is not None and data.requires_grad
        self.persistent = persistent


class UninitializedTensorMixin:
    """A tensor that has a dtype and a device, and is yet to be given a shape."""

    cls_to_become: type[Tensor]
    data: Tensor

    def materialize(
        self, shape: Sequence[int], device: _core.device | str | None = None, dtype: _core.dtype | None = None
    ) -> None:
        """Gives it memory, which is not filled, and makes it an ordinary parameter or buffer."""
        self.data = self.data.new_empty(shape, dtype=dtype, device=device)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    def _refuse(self, *args: Any, **kwargs: Any) -> Any:
        raise _core.ValueError(f"this {type(self).__name__} has no shape yet; call its module once, or load a state")

    # What would otherwise describe the empty tensor that holds its place.
    shape: Any = property(_refuse)
    numel: Any = _refuse
    nelement: Any = _refuse
    detach: Any = _refuse

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter of a lazy module, before the first call."""

    cls_to_become = Parameter

    def __init__(
        self, requires_grad: bool = True, device: _core.device | str | None = None, dtype: _core.dtype | None = None
    ) -> None:
        super().__init__(empty(0, dtype=dtype, device=device), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin, Buffer):
    """A buffer of a lazy module, before the first call."""

    cls_to_become = Buffer

    def __init__(
        self,
        requires_grad: bool = False,
        device: _core.device | str | None = None,
        dtype: _core.dtype | None = None,
        persistent: bool = True,
    ) -> None:
        super().__init__(empty(0, dtype=dtype, device=device, requires_grad=requires_grad), persistent=persistent)


def is_lazy(param: object) -> bool:
    """Whether it is a parameter or a buffer that has no shape yet."""
    return isinstance(param, UninitializedTensorMixin)
