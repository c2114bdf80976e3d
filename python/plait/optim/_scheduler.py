"""What all schedulers share."""

import copy
from collections.abc import Mapping, Sequence
from types import FunctionType
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.optim import check_scheduler_kind, closed_form_lr, standard_lr
from .optimizer import Optimizer


def _apart(rate: Any) -> Any:
    """A rate that is a tensor changes in place, so a record of it must be a copy."""
    return rate.clone() if isinstance(rate, Tensor) else rate


def _attributes_of(function: object) -> dict[str, Any] | None:
    """A function is not saved, but the attributes of a callable object are."""
    return None if isinstance(function, FunctionType) else copy.copy(getattr(function, "__dict__", None))


class LRScheduler:
    """The base of schedulers. A subclass sets its own attributes, then calls `__init__`, and defines `get_lr`."""

    _is_initial = False
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        name = type(self).__name__
        self._attach(optimizer)
        if last_epoch != -1 and not all("initial_lr" in group for group in optimizer.param_groups):
            raise KeyError(f"{name}: to start after epoch {last_epoch}, each group needs an 'initial_lr'")
        self.base_lrs = [
            _apart(group.setdefault("initial_lr", _apart(group["lr"]))) for group in optimizer.param_groups
        ]
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[float]:
        """Each group's rate for `last_epoch`. Only `step` should call this; `get_last_lr` gives the rates in use."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def step(self, epoch: int | None = None) -> None:
        """Sets the rates of the next epoch, or of `epoch`. One that is a tensor is changed in place."""
        self._step_count += 1
        self._update_lr(epoch)

    def get_last_lr(self) -> list[Any]:
        """The rates that this scheduler last set, one for each group."""
        return self._last_lr

    def state_dict(self) -> dict[str, Any]:
        """Its kind, and every attribute but the optimiser, whose own state has the rates in use."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"} | {"_kind": self._own_kind()}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Takes what `state_dict` gave. If that does not fit, or is another kind of scheduler's, nothing changes."""
        name = type(self).__name__
        if missing := sorted(({"base_lrs", "last_epoch"} & vars(self).keys()) - state_dict.keys()):
            raise _core.ValueError(f"{name}: the state lacks {missing}; is it a scheduler's?")
        saved = dict(state_dict)
        check_scheduler_kind(self._own_kind(), dir(self), saved.pop("_kind", None), list(saved))
        # There are fewer if a group was added after the last step.
        if len(saved.get("_last_lr", ())) > len(self.optimizer.param_groups):
            self._check_count("saved rates", saved["_last_lr"])
        # C++ has only the one count.
        if "last_epoch" in saved:
            saved.setdefault("_step_count", saved["last_epoch"] + 1)
        vars(self).update(saved)

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise _core.TypeError(f"{type(self).__name__}: needs an Optimizer, not {type(optimizer).__name__}")
        self.optimizer = optimizer

    def _for_each_group(self, name: str, given: Any) -> list[Any]:
        """An argument that is one value for all the groups, or a list."""
        if not isinstance(given, list | tuple):
            return [_apart(given) for _ in self.optimizer.param_groups]
        self._check_count(f"of {name}", given)
        return list(map(_apart, given))

    def _own_kind(self) -> str:
        """The name of the class that gives the schedule: by `get_lr`, or if none has that, by its own `step`."""
        giver = next(base for base in type(self).__mro__ if "get_lr" in vars(base))
        return (type(self) if giver is LRScheduler else giver).__name__

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        self.step()
        self._is_initial = False

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._get_lr_called_within_step = True
        try:
            rates = list(self.get_lr() if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr)())
        finally:
            self._get_lr_called_within_step = False
        self._set_rates(rates)

    def _set_rates(self, rates: Sequence[Any]) -> None:
        self._check_count("rates", rates)
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate.reshape(()) if isinstance(rate, Tensor) else rate)
            else:
                group["lr"] = rate
        self._last_lr = [_apart(rate) for rate in self._rates()]

    def _check_count(self, what: str, items: Sequence[object]) -> None:
        if len(items) != (groups := len(self.optimizer.param_groups)):
            raise _core.ValueError(f"{type(self).__name__}: there are {len(items)} {what} for {groups} groups")

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _standard_rates(self, kind: str, base_lrs: Sequence[float] = ()) -> list[float]:
        """By the schedule of the C++ class `kind`, which reads its arguments here, and may need the `base_lrs`."""
        rates = self._rates()
        # A group that was added later starts from its own rate.
        pairs = zip(rates, [*base_lrs, *rates[len(base_lrs) :]], strict=True)
        return [standard_lr(kind, self, self.last_epoch, lr, base, self._is_initial) for lr, base in pairs]

    def _closed_form(self, kind: str) -> list[float]:
        """The rates of `last_epoch` by that schedule, whatever they were before."""
        return [closed_form_lr(kind, self, self.last_epoch, base) for base in self.base_lrs]
