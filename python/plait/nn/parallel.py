"""Training one model on several processes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from .._core import Tensor
from .._core.distributed import Replica
from .module import Module


def _tensors_in(result: object) -> list[Tensor]:
    if isinstance(result, Tensor):
        return [result]
    parts = result.values() if isinstance(result, Mapping) else result if isinstance(result, list | tuple) else ()
    return [tensor for part in parts for tensor in _tensors_in(part)]


class DistributedDataParallel(Module):
    """Trains `module` on every rank at once. Making one gives each rank the parameters and buffers of rank 0.

    After a call of it, each backward pass through the module averages the parameters' gradients over the ranks, in
    buckets of about `bucket_cap_mb` MiB, while it is still running. With `broadcast_buffers` it then gives every rank
    the buffers of rank 0. A rank that did not use a parameter counts as zero, and one that no rank used gets no
    gradient.

    `device_ids`, `output_device` and `find_unused_parameters` are taken for PyTorch's sake, and change nothing.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[object] | None = None,
        output_device: object = None,
        *,
        broadcast_buffers: bool = True,
        bucket_cap_mb: float = 25,
        find_unused_parameters: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"DistributedDataParallel: needs a Module, not {type(module).__name__}")
        self.module = module
        named = dict(module.named_parameters())
        self._replica = Replica(
            list(named), list(named.values()), list(module.buffers()), broadcast_buffers, bucket_cap_mb
        )

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        result = self.module(*args, **kwargs)
        if self._replica.needs_notes():
            self._replica.note_forward(list(self.module.parameters()), list(self.module.buffers()), _tensors_in(result))
        return result

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Within this, gradients add up on each rank alone: for every step of an accumulation but the last."""
        self._replica.pause()
        try:
            yield
        finally:
            self._replica.resume()
