"""What a profile has recorded."""

import os
from collections.abc import Iterable
from typing import Any, TypeAlias

from .. import _core
from .._core import diagnostics

Path: TypeAlias = str | os.PathLike[str]


class FunctionEventAvg:
    """What `count` events of one `key` have cost, in microseconds and bytes.

    The figures named `self_` leave out the events within them. Deferred work counts for the operation that asked for
    it, and not for the one that set it off.
    """

    def __init__(self, cost: diagnostics.Cost) -> None:
        self._cost = cost
        self.key, self.count = cost.key, cost.count
        self.cpu_time_total, self.self_cpu_time_total = cost.cpu_time_total, cost.self_cpu_time_total
        self.device_time_total, self.self_device_time_total = cost.device_time_total, cost.self_device_time_total
        self.cpu_memory_usage, self.self_cpu_memory_usage = cost.cpu_memory_usage, cost.self_cpu_memory_usage
        self.device_memory_usage = cost.device_memory_usage
        self.self_device_memory_usage = cost.self_device_memory_usage

    @property
    def cpu_time(self) -> float:
        """The mean of `cpu_time_total`."""
        return self.cpu_time_total / max(self.count, 1)

    @property
    def device_time(self) -> float:
        """The mean of `device_time_total`."""
        return self.device_time_total / max(self.count, 1)

    @property
    def input_shapes(self) -> list[list[int]]:
        """Those of the arguments that are tensors, with `record_shapes`."""
        return [list(shape) for shape in self._cost.shapes()]

    @property
    def stack(self) -> list[str]:
        """The callers, innermost first, with `with_stack`."""
        return self._cost.callers()

    def __repr__(self) -> str:
        times = f"self_cpu_time_total={self.self_cpu_time_total:.3f} cpu_time_total={self.cpu_time_total:.3f}"
        return f"<{type(self).__name__} {self.key!r} count={self.count} {times}>"


class Interval:
    """From `start` to `end` by the clock, in microseconds since the profile was started."""

    def __init__(self, start: float, end: float) -> None:
        self.start, self.end = start, end

    def elapsed_us(self) -> float:
        """Its length."""
        return self.end - self.start


class FunctionEvent(FunctionEventAvg):
    """One call of an operation or of its gradient, or one stretch under `record_function`."""

    def __init__(self, event: diagnostics.Event, id: int, parent: "FunctionEvent | None") -> None:
        super().__init__(event)
        self.id, self.name, self.thread = id, event.key, event.thread
        self.is_user_annotation = event.is_user_annotation
        self.time_range = Interval(event.start, event.end)
        self.cpu_parent = parent
        self.cpu_children: list[FunctionEvent] = []
        if parent is not None:
            parent.cpu_children.append(self)


class EventList(list[Any]):
    """A list of events, or of their sums."""

    def __init__(self, rows: Iterable[FunctionEventAvg] = ()) -> None:
        super().__init__(rows)
        self._trace: diagnostics.Trace | None = None

    def __str__(self) -> str:
        return self.table()

    @property
    def self_cpu_time_total(self) -> float:
        """That of all the rows."""
        return self.total_average().self_cpu_time_total

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0, group_by_overload_name: bool = False
    ) -> "EventList":
        """The sum of the events of each key, and of each list of shapes or of innermost callers if asked."""
        if not all(isinstance(row, FunctionEvent) for row in self):
            raise _core.TypeError("key_averages: needs a list of events, and not of their sums")
        sums = diagnostics.key_averages(self._costs(), bool(group_by_input_shapes), group_by_stack_n)
        return EventList(map(FunctionEventAvg, sums))

    def total_average(self) -> FunctionEventAvg:
        """The sum of all the rows."""
        return FunctionEventAvg(diagnostics.total_average(self._costs()))

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """The rows as text, largest first by the figure that `sort_by` names. A negative `row_limit` shows all."""
        widths = max_src_column_width, max_name_column_width, max_shapes_column_width
        source, name, shapes = (2**62 if width is None else width for width in widths)
        only_top, unit = bool(top_level_events_only), time_unit or ""
        return diagnostics.table(
            self._costs(), sort_by or "", row_limit, source, name, shapes, header or "", only_top, unit
        )

    def export_chrome_trace(self, path: Path) -> None:
        """Writes the JSON that Perfetto and `chrome://tracing` show, compressed if `path` ends with `.gz`."""
        if self._trace is None:
            raise _core.ValueError("export_chrome_trace: only a profile's own list of events has a trace")
        if not os.fspath(path).endswith(".gz"):
            self._trace.export(path)
            return
        import gzip

        with gzip.open(path, "wt", encoding="utf-8") as file:
            file.write(self._trace.json())

    def export_stacks(self, path: Path, metric: str = "self_cpu_time_total") -> None:
        """Writes the callers of each event and its microseconds, in the folded form that flame graphs are made from."""
        figure = metric.replace("cuda", "device")
        if figure not in ("self_cpu_time_total", "self_device_time_total"):
            raise _core.ValueError(f"export_stacks: metric must be the self time of the CPU or a GPU, not {metric!r}")
        with open(path, "w", encoding="utf-8") as file:  # noqa: PTH123 (pathlib is slow to import)
            for row in self:
                if row.stack and (time := round(getattr(row, figure))) > 0:
                    frames = ("_".join(frame.replace(";", " ").split()) for frame in [*row.stack[::-1], row.key])
                    print(";".join(frames), time, file=file)

    def _costs(self) -> list[diagnostics.Cost]:
        return [row._cost for row in self]


def events_of(trace: diagnostics.Trace) -> EventList:
    events = EventList()
    events._trace = trace
    for id, event in enumerate(trace.events()):
        events.append(FunctionEvent(event, id, None if event.parent is None else events[event.parent]))
    return events
