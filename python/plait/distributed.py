"""One program on several processes, which `mpirun` or `srun` starts. Without either it runs as a world of one.

Every rank makes the same collective calls in the same order. If they differ in the operation, a shape or a dtype, each
rank gets an error and no tensor changes. No gradient passes through a collective call.
"""

import enum
import functools
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import ParamSpec

from . import _core
from ._core import Tensor
from ._core import distributed as _calls

DistError = _core.DistributedError
destroy_process_group = _calls.destroy_process_group
get_node_local_rank = _calls.get_node_local_rank
get_rank = _calls.get_rank
get_world_size = _calls.get_world_size
is_initialized = _calls.is_initialized

_Arguments = ParamSpec("_Arguments")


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


def _collective(call: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """Tells the other ranks of an error that came before the library could. They would pair this call with the next."""

    @functools.wraps(call)
    def announced(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        started = _calls.calls_started()
        try:
            call(*args, **kwargs)
        except Exception as error:
            if is_initialized() and _calls.calls_started() == started:
                _calls.tell_of_error(str(error))
            raise

    return announced


def is_available() -> bool:
    """Always true, since a world of one needs no MPI."""
    return True


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
) -> None:
    """Joins the other ranks. Those on one host share out its processors, unless `set_num_threads` has been called.

    MPI does the work whichever of PyTorch's backends and methods is named, so `world_size` and `rank` are only checked.
    Raises `DistError` if a launcher has started processes that MPI cannot join. A call waits 30 minutes for the other
    ranks unless `timeout` says otherwise.
    """
    if backend not in (None, "mpi", "gloo", "nccl"):
        raise _core.ValueError(f"init_process_group: there is no backend {backend!r}; leave it out")
    if not isinstance(timeout, timedelta | None):
        raise _core.TypeError(f"init_process_group: timeout must be a datetime.timedelta, not {timeout!r}")
    if not isinstance(init_method, str | None):
        raise _core.TypeError(f"init_process_group: init_method must be a URL, not {init_method!r}")
    from urllib.parse import parse_qsl, urlsplit  # too slow to load with plait

    # A URL may carry the two numbers.
    query = dict(parse_qsl(urlsplit(init_method or "").query))
    own, size = (int(query.get(name, -1)) if n == -1 else n for name, n in [("rank", rank), ("world_size", world_size)])
    seconds = None if timeout is None else timeout.total_seconds()
    _calls.init_process_group(seconds, None if own == -1 else own, None if size == -1 else size)


@_collective
def barrier() -> None:
    """Returns once every rank has called it."""
    _calls.barrier()


@_collective
def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """Replaces `tensor` by its combination over the ranks."""
    _calls.all_reduce(tensor, _code(op))


@_collective
def broadcast(tensor: Tensor, src: int) -> None:
    """Replaces `tensor` by that of rank `src`."""
    _calls.broadcast(tensor, src)


@_collective
def all_gather(tensor_list: Sequence[Tensor], tensor: Tensor) -> None:
    """Writes each rank's `tensor` to the item of its number in `tensor_list`."""
    _calls.all_gather(tensor_list, tensor)


@_collective
def all_gather_into_tensor(output_tensor: Tensor, input_tensor: Tensor) -> None:
    """`all_gather` into the inputs stacked, or joined along the first dimension."""
    _calls.all_gather_into_tensor(output_tensor, input_tensor)


@_collective
def reduce_scatter(output: Tensor, input_list: Sequence[Tensor], op: ReduceOp = ReduceOp.SUM) -> None:
    """Writes the combination of every rank's input number `i` to the `output` of rank `i`."""
    _calls.reduce_scatter(output, input_list, _code(op))


@_collective
def reduce_scatter_tensor(output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM) -> None:
    """`reduce_scatter` of the inputs stacked, or joined along the first dimension."""
    _calls.reduce_scatter_tensor(output, input, _code(op))
