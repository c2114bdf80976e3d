"""One program on several processes, which `mpirun` or `srun` starts. Without either it runs as a world of one.

Every rank makes the same collective calls in the same order. If they differ in the operation, a shape or a dtype, each
rank gets an error and no tensor changes. No gradient passes through a collective call.
"""

import enum
from collections.abc import Sequence
from datetime import timedelta

from . import _core
from ._core import Tensor
from ._core import distributed as _calls

DistError = _core.DistributedError
barrier = _calls.barrier
destroy_process_group = _calls.destroy_process_group
get_node_local_rank = _calls.get_node_local_rank
get_rank = _calls.get_rank
get_world_size = _calls.get_world_size
is_initialized = _calls.is_initialized


class ReduceOp(enum.Enum):
    """Half precision is combined in float32. Integers wrap, and their mean is rounded towards zero."""

    SUM = 0
    AVG = 1
    PRODUCT = 2
    MIN = 3
    MAX = 4


def _code(op: ReduceOp) -> int:
    if not isinstance(op, ReduceOp):
        raise _core.TypeError(f"op must be a ReduceOp, not {op!r}")
    return op.value


def is_available() -> bool:
    """Always true, since a world of one needs no MPI."""
    return True


def init_process_group(backend: str | None = None, *, timeout: timedelta | None = None) -> None:
    """Joins the other ranks. Those on one host share out its processors, unless `set_num_threads` has been called.

    MPI does the work whichever of PyTorch's backends is named. A call waits 30 minutes for the other ranks unless
    `timeout` says otherwise.
    """
    if backend not in (None, "mpi", "gloo", "nccl"):
        raise _core.ValueError(f"init_process_group: there is no backend {backend!r}; leave it out")
    if not isinstance(timeout, timedelta | None):
        raise _core.TypeError(f"init_process_group: timeout must be a datetime.timedelta, not {timeout!r}")
    _calls.init_process_group(None if timeout is None else timeout.total_seconds())


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """Replaces `tensor` by its combination over the ranks."""
    _calls.all_reduce(tensor, _code(op))


def broadcast(tensor: Tensor, src: int) -> None:
    """Replaces `tensor` by that of rank `src`."""
    _calls.broadcast(tensor, src)


def all_gather(tensor_list: Sequence[Tensor], tensor: Tensor) -> None:
    """Writes each rank's `tensor` to the item of its number in `tensor_list`."""
    _calls.all_gather(tensor_list, tensor)


def all_gather_into_tensor(output_tensor: Tensor, input_tensor: Tensor) -> None:
    """`all_gather` into the inputs stacked, or joined along the first dimension."""
    _calls.all_gather_into_tensor(output_tensor, input_tensor)


def reduce_scatter(output: Tensor, input_list: Sequence[Tensor], op: ReduceOp = ReduceOp.SUM) -> None:
    """Writes the combination of every rank's input number `i` to the `output` of rank `i`."""
    _calls.reduce_scatter(output, input_list, _code(op))


def reduce_scatter_tensor(output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """`reduce_scatter` of the inputs stacked, or joined along the first dimension."""
    _calls.reduce_scatter_tensor(output, input, _code(op))
