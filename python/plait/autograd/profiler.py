"""The profiler, as `torch.autograd.profiler` spells it."""

from typing import Self

from .. import profiler as _profiler
from ..profiler import EventList as EventList
from ..profiler import FunctionEvent as FunctionEvent
from ..profiler import FunctionEventAvg as FunctionEventAvg
from ..profiler import record_function as record_function


class profile(_profiler.profile):
    """`plait.profiler.profile` with no schedule. If it is not `enabled`, its `with` block gives None."""

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
        with_flops: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_modules: bool = False,
        use_kineto: bool = False,
        use_cpu: bool = True,
        acc_events: bool = False,
    ) -> None:
        kinds = _profiler.ProfilerActivity
        super().__init__(
            activities=[kinds.CPU, kinds.CUDA] if use_cuda or use_device not in (None, "cpu") else [kinds.CPU],
            record_shapes=record_shapes,
            profile_memory=profile_memory,
            with_stack=with_stack,
            with_flops=with_flops,
            acc_events=acc_events,
        )
        self.enabled = enabled

    def __enter__(self) -> Self | None:  # type: ignore[override]
        return super().__enter__() if self.enabled else None

    def __str__(self) -> str:
        return self.table()

    @property
    def function_events(self) -> EventList:
        """`events()`."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """That of all the events."""
        return self.events().self_cpu_time_total

    def table(self, *args: object, **options: object) -> str:
        """`events().table`."""
        return self.events().table(*args, **options)  # type: ignore[arg-type]

    def total_average(self) -> FunctionEventAvg:
        """The sum of all the events."""
        return self.events().total_average()
