"""Training one model on several processes."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._core import Tensor
from .._core.distributed import Replica
from ..distributed import _collective
from .module import Module
from .parameter import is_lazy

__all__ = ["DistributedDataParallel"]


def _marked(result: Any, replica: Replica) -> Any:
    """`result` with each of its tensors marked. A container may be the module's own, so one that changes is copied."""
    if isinstance(result, Tensor):
        return replica.marked(result)
    parts: dict[Any, Any] = {}
    if isinstance(result, list | tuple):
        parts = dict(enumerate(result))
    elif isinstance(result, dict):
        parts = result
    elif fields := getattr(type(result), "__dataclass_fields__", None):
        parts = {name: getattr(result, name, None) for name in fields}
    changes = {key: new for key, old in parts.items() if (new := _marked(old, replica)) is not old}
    if not changes:
        return result
    if isinstance(result, tuple):
        return getattr(result, "_make", type(result))((parts | changes).values())
    changed: Any = copy.copy(result)
    assign: Any = type(changed).__setitem__ if isinstance(result, list | dict) else object.__setattr__
    for key, part in changes.items():
        assign(changed, key, part)
    return changed


class DistributedDataParallel(Module):
    """Trains `module` on every rank at once. Making one gives each rank the parameters and buffers of rank 0.

    Each backward pass through a call of it averages the parameters' gradients over the ranks, in buckets of about
    `bucket_cap_mb` MiB, while it is still running. A rank that did not use a parameter counts as zero, and one that no
    rank used gets no gradient. With `broadcast_buffers`, a call that follows one for training begins by giving every
    rank the buffers of rank 0; without it, they are never shared.

    The other arguments are taken for PyTorch's sake, and change nothing.
    """

    @_collective
    def __init__(
        self,
        module: Module,
        device_ids: Sequence[object] | None = None,
        output_device: object = None,
        *,
        broadcast_buffers: bool = True,
        process_group: None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"DistributedDataParallel: needs a Module, not {type(module).__name__}")
        if process_group is not None:
            raise ValueError("DistributedDataParallel: there are no subgroups, so process_group must be None")
        if any(map(is_lazy, (*module.parameters(), *module.buffers()))):
            raise ValueError("DistributedDataParallel: the module is lazy; call it once first")
        self.module = module
        self._options = broadcast_buffers, 25 if bucket_cap_mb is None else bucket_cap_mb
        self._replica = Replica(*self._options)
        self._syncs = True
        named = self._shared(module.named_parameters())
        self._replica.start(list(named), list(named.values()), self._shared_buffers())

    def _shared(self, tensors: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
        ignored = getattr(self.module, "_ddp_params_and_buffers_to_ignore", ())
        return {name: tensor for name, tensor in tensors if name not in ignored}

    def _shared_buffers(self) -> list[Tensor]:
        return list(self._shared(self.module.named_buffers()).values())

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_replica"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_syncs": True, "_replica": Replica(*state["_options"])})

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self._replica.has_stale_buffers():
            self._replica.refresh(self._shared_buffers())
        outer_tag, is_averaged = self._replica.begin_forward()
        try:
            result = self.module(*args, **kwargs)
            if is_averaged:
                result = _marked(result, self._replica)
        finally:
            self._replica.end_forward(outer_tag)
        if is_averaged:
            self._replica.note(list(self._shared(self.module.named_parameters()).values()), self._shared_buffers())
        return result

    @property
    def require_backward_grad_sync(self) -> bool:
        """While this is false, calls are as within `no_sync`."""
        return self._syncs

    @require_backward_grad_sync.setter
    def require_backward_grad_sync(self, syncs: bool) -> None:
        if bool(syncs) != self._syncs:
            (self._replica.resume if syncs else self._replica.pause)()
        self._syncs = bool(syncs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of calls within this add up on each rank alone: for all of an accumulation but its last."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before
