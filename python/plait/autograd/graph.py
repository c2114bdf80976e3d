"""What becomes of the values that operations save for their gradients."""

from collections.abc import Callable
from typing import Any

import plait._core.module_tools as native

from .._core import Tensor
from .._core.autograd import Node

__all__ = ["Node", "save_on_cpu", "saved_tensors_hooks"]


class saved_tensors_hooks:
    """In a `with` block, this thread's operations keep `pack_hook(value)` in place of each value that they save.

    The backward pass calls `unpack_hook` on that, which must give the shape that was packed. Only the innermost block
    applies. A batch of `vmap` is saved as it is.
    """

    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        native.push_hooks(self.pack_hook, self.unpack_hook)

    def __exit__(self, *exception: object) -> None:
        native.pop_hooks()


class save_on_cpu(saved_tensors_hooks):
    """In a `with` block, saved values wait for the backward pass in the CPU's memory. The arguments change nothing."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(
            lambda x: (x.device, x if x.is_meta else x.cpu()),
            lambda packed: packed[1].to(packed[0]),
        )
