"""Training one model on several processes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._core.distributed import Replica
from .module import Module

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(Module):
    """Trains `module` on every rank at once. Making one gives each rank the parameters and buffers of rank 0.

    Each backward pass through a call of it averages the parameters' gradients over the ranks, in buckets of about
    `bucket_cap_mb` MiB, while it is still running. With `broadcast_buffers` it then gives every rank the buffers of
    rank 0. A rank that did not use a parameter counts as zero, and one that no rank used gets no gradient.

    The other arguments are taken for PyTorch's sake, and change nothing.
    """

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
        self.module = module
        self._options = broadcast_buffers, 25 if bucket_cap_mb is None else bucket_cap_mb
        self._replica = Replica(*self._options)
        named = dict(module.named_parameters())
        self._replica.start(list(named), list(named.values()), list(module.buffers()))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_replica"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _replica=Replica(*state["_options"]))

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        outer_tag, is_averaged = self._replica.begin_forward()
        try:
            result = self.module(*args, **kwargs)
        finally:
            self._replica.end_forward(outer_tag)
        if is_averaged:
            self._replica.note(list(self.module.parameters()), list(self.module.buffers()))
        return result

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of calls within this add up on each rank alone: for all of an accumulation but its last."""
        self._replica.pause()
        try:
            yield
        finally:
            self._replica.resume()
