"""When a profile records."""

import contextlib
import enum
import os
import time
import warnings
import weakref
from collections.abc import Callable, Iterable
from typing import Any, Self

from .. import _core
from .._core import diagnostics
from ._events import EventList, Path, events_of


class ProfilerActivity(enum.Enum):
    """What to time. `CUDA` stands for any GPU, and makes each operation wait for its work there."""

    CPU = 0
    CUDA = 2


class ProfilerAction(enum.Enum):
    """What a profile does during one step. A cycle ends with `RECORD_AND_SAVE`."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def supported_activities() -> set[ProfilerActivity]:
    """`CPU`, and `CUDA` if there is a CUDA device."""
    return set(ProfilerActivity) if _core._has_cuda() else {ProfilerActivity.CPU}


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0, skip_first_wait: int = 0
) -> Callable[[int], ProfilerAction]:
    """Cycles that record the last `active` of their steps: `repeat` of them, or with 0 no end.

    They begin after `skip_first` steps. With `skip_first_wait`, the first goes without its `wait`.
    """

    def action(step: int) -> ProfilerAction:
        counts = wait, warmup, active, repeat, skip_first
        return ProfilerAction(diagnostics.scheduled_action(step, *counts, bool(skip_first_wait)))

    action(0)  # checks the counts
    return action


class record_function(contextlib.ContextDecorator):
    """Gives a name in a profile to a `with` block, or to each call of the function that it decorates."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name
        self._open: list[diagnostics.Label] = []

    def __enter__(self) -> Self:
        self._open.append(diagnostics.Label(self.name))
        return self

    def __exit__(self, *_: object) -> None:
        self._open.pop()

    def _recreate_cm(self) -> "record_function":
        # Several threads may be in the decorated function.
        return record_function(self.name)


class profile:
    """Records the operations of all threads, in a `with` block or from `start` to `stop`.

    With a `schedule`, call `step` after each step of the program. `on_trace_ready` is given the profile after each
    cycle, whose events replace those of the last unless `acc_events` is set. Only one profile can record at a time.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[..., Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        acc_events: bool = False,
    ) -> None:
        self.activities = set(ProfilerActivity if activities is None else activities)
        if not self.activities or not self.activities <= set(ProfilerActivity):
            raise _core.ValueError(f"profile: activities must be some of ProfilerActivity, not {self.activities}")
        if with_flops:
            warnings.warn("profile: plait does not count floating-point operations", stacklevel=2)
        self.schedule, self.on_trace_ready = schedule, on_trace_ready
        self.record_shapes, self.profile_memory, self.with_stack = record_shapes, profile_memory, with_stack
        self.acc_events = acc_events
        self._profile: diagnostics.Profile | None = None
        self._events: EventList | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begins to follow the schedule, or goes on after `stop`."""
        if self._profile is not None:
            self._profile.start()
            return
        # The collector cannot see a cycle that goes through the library.
        own = weakref.proxy(self)
        self._profile = diagnostics.Profile(
            ProfilerActivity.CUDA in self.activities,
            None if self.schedule is None else lambda step: own._action_at(step),
            lambda: own._end_cycle(),
            bool(self.record_shapes),
            bool(self.profile_memory),
            bool(self.with_stack),
            bool(self.acc_events),
        )

    def stop(self) -> None:
        """Ends the cycle, if there is one, and records no more."""
        if self._profile is not None:
            self._profile.stop()

    def step(self) -> None:
        """Goes to the next step of the schedule."""
        self._started().step()

    @property
    def step_num(self) -> int:
        """How often `step` has been called."""
        return 0 if self._profile is None else self._profile.step_num()

    @property
    def current_action(self) -> ProfilerAction:
        """What the schedule gives for this step."""
        return ProfilerAction(self._action_at(0) if self._profile is None else self._profile.action())

    def events(self) -> EventList:
        """Those of the last cycle that has ended, in the order in which they began."""
        if not self._events:
            self._events = events_of(self._started().trace())
        return self._events

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> EventList:
        """The sum of the events of each key, and of each list of shapes or of innermost callers if asked."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: Path) -> None:
        """Writes the JSON that Perfetto and `chrome://tracing` show, compressed if `path` ends with `.gz`."""
        self.events().export_chrome_trace(path)

    def export_stacks(self, path: Path, metric: str = "self_cpu_time_total") -> None:
        """Writes what a flame graph is made from. Needs `with_stack`."""
        if not self.with_stack:
            raise _core.ValueError("export_stacks: the profile needs with_stack=True")
        self.events().export_stacks(path, metric)

    def _started(self) -> diagnostics.Profile:
        if self._profile is None:
            raise _core.ValueError("profile: it has not been started; use a with block, or call start()")
        return self._profile

    def _action_at(self, step: int) -> int:
        action = ProfilerAction.RECORD if self.schedule is None else self.schedule(step)
        if not isinstance(action, ProfilerAction):
            raise _core.TypeError(f"profile: a schedule must return a ProfilerAction, not {action!r}")
        return action.value

    def _end_cycle(self) -> None:
        self._events = None
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)


def tensorboard_trace_handler(
    dir_name: Path, worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle's Chrome trace to a new file in the folder `dir_name`."""

    def write(profiler: profile) -> None:
        import pathlib

        folder = pathlib.Path(dir_name)
        folder.mkdir(parents=True, exist_ok=True)
        worker = worker_name or f"{os.uname().nodename}_{os.getpid()}"
        suffix = ".pt.trace.json.gz" if use_gzip else ".pt.trace.json"
        profiler.export_chrome_trace(folder / f"{worker}.{time.time_ns()}{suffix}")

    return write
