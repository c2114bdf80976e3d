"""Schedulers with no schedule of their own: they follow a metric, or other schedulers."""

import bisect
import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core
from .._core.optim import reduced_lr, watch_plateau
from ._scheduler import LRScheduler, _apart
from .optimizer import Optimizer


class _Steered(LRScheduler):
    def _start(self, last_epoch: int) -> None:
        self.last_epoch = last_epoch
        self._note_rates()

    def _note_rates(self) -> None:
        self._last_lr = list(map(_apart, self._rates()))

    def state_dict(self) -> dict[str, Any]:
        # C++ knows a scheduler's state by this entry.
        bases = [float(group.get("initial_lr", group["lr"])) for group in self.optimizer.param_groups]
        return {"base_lrs": bases} | super().state_dict()

    def _load_own(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict({name: value for name, value in state_dict.items() if name != "base_lrs"})


class ReduceLROnPlateau(_Steered):
    """Multiplies the rate by `factor` when a metric has not improved by `threshold` for over `patience` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach(optimizer)
        if mode not in ("min", "max") or threshold_mode not in ("rel", "abs"):
            raise _core.ValueError(
                f"ReduceLROnPlateau: mode is 'min' or 'max', and threshold_mode 'rel' or 'abs', "
                f"not {mode!r} and {threshold_mode!r}"
            )
        self.mode, self.threshold, self.threshold_mode = mode, threshold, threshold_mode
        self.factor, self.patience, self.cooldown, self.eps = factor, patience, cooldown, eps
        self.default_min_lr = None if isinstance(min_lr, list | tuple) else min_lr
        self.min_lrs = self._for_each_group("min_lr", min_lr)
        self.mode_worse = math.inf if mode == "min" else -math.inf
        self._reset()
        self._start(0)
        self._standard_rates("ReduceLROnPlateau")  # which checks the numbers

    def _reset(self) -> None:
        self.best, self.num_bad_epochs, self.cooldown_counter = self.mode_worse, 0, 0

    @property
    def in_cooldown(self) -> bool:
        """Whether it is too soon after a reduction to count bad epochs."""
        return self.cooldown_counter > 0

    def step(self, metrics: Any, epoch: int | None = None) -> None:  # type: ignore[override]
        """Ends an epoch that gave the number `metrics`."""
        reduces, self.best, self.num_bad_epochs, self.cooldown_counter = watch_plateau(
            self, float(metrics), self.mode == "max", self.threshold_mode == "rel"
        )
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        if reduces:
            self._reduce_lr(self.last_epoch)
        self._note_rates()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        self._load_own(state_dict)

    def _reduce_lr(self, epoch: int) -> None:
        if len(self.min_lrs) != len(self.optimizer.param_groups):
            given = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = self._for_each_group("min_lr", given)
        pairs = zip(self._rates(), self.min_lrs, strict=True)
        self._set_rates([reduced_lr(lr, self.factor, least, self.eps) for lr, least in pairs])


class _Composite(_Steered):
    def _take(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None) -> None:
        name = type(self).__name__
        if not schedulers:
            raise _core.ValueError(f"{name}: there are no schedulers")
        for part in schedulers:
            if not hasattr(part, "optimizer"):
                raise _core.TypeError(f"{name}: needs schedulers, not {type(part).__name__}")
            if isinstance(part, ReduceLROnPlateau):
                raise _core.ValueError(f"{name}: it has no metric for a ReduceLROnPlateau")
            if part.optimizer is not (optimizer or schedulers[0].optimizer):
                raise _core.ValueError(f"{name}: the schedulers must all have one optimiser")
        self._attach(schedulers[0].optimizer)
        self._schedulers = schedulers

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [part.state_dict() for part in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if (count := len(state_dict.get("_schedulers", ()))) != len(self._schedulers):
            name = type(self).__name__
            raise _core.ValueError(f"{name}: there are {len(self._schedulers)} schedulers, but {count} were saved")
        before = copy.deepcopy(self.state_dict())
        try:
            self._load_all(state_dict)
        except Exception:
            self._load_all(before)
            raise

    def _load_all(self, state: Mapping[str, Any]) -> None:
        # PyTorch's ChainedScheduler counts no epochs.
        self._load_own({"last_epoch": self.last_epoch, **state, "_schedulers": self._schedulers})
        for part, saved in zip(self._schedulers, state["_schedulers"], strict=True):
            part.load_state_dict(saved)


def _wind_back(scheduler: Any) -> None:
    """Takes back the step that each scheduler took as it was made."""
    if not hasattr(scheduler, "_schedulers"):
        scheduler.last_epoch -= 1
    for part in getattr(scheduler, "_schedulers", ()):
        _wind_back(part)


class SequentialLR(_Composite):
    """Follows one scheduler at a time, and starts the next at each of the epochs in `milestones`."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int], last_epoch: int = -1
    ) -> None:
        self._take(schedulers, optimizer)
        if len(milestones) != len(schedulers) - 1:
            raise _core.ValueError(
                f"SequentialLR: {len(schedulers)} schedulers need {len(schedulers) - 1} milestones, not {milestones}"
            )
        self._milestones = milestones
        self._set_rates([group["initial_lr"] for group in optimizer.param_groups])
        _wind_back(self)
        schedulers[bisect.bisect_right(milestones, 0)]._initial_step()
        self._start(last_epoch + 1)

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        passed = bisect.bisect_right(self._milestones, self.last_epoch)
        if passed and self._milestones[passed - 1] == self.last_epoch:
            self._schedulers[passed]._update_lr(0)
        else:
            self._schedulers[passed].step()
        self._note_rates()


class ChainedScheduler(_Composite):
    """Steps several schedulers of one optimiser, in turn."""

    def __init__(self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None) -> None:
        self._take(schedulers, optimizer)
        self._start(0)

    def step(self) -> None:  # type: ignore[override]
        self.last_epoch += 1
        for part in self._schedulers:
            part.step()
        self._note_rates()
