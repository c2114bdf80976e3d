"""Schedules for the learning rate. Call a scheduler's `step` after the optimiser's.

All but LambdaLR change the rate that they find, so several can be chained on one optimiser.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.optim import check_scheduler_kind, cosine_annealing_lr_afresh, lambda_lr, standard_lr
from .optimizer import Optimizer

__all__ = ["CosineAnnealingLR", "ExponentialLR", "LRScheduler", "LambdaLR", "LinearLR", "StepLR"]


def _apart(rate: Any) -> Any:
    """A rate that is a tensor changes in place, so a record of it must be a copy."""
    return rate.clone() if isinstance(rate, Tensor) else rate


class LRScheduler:
    """The base of schedulers. A subclass sets its own attributes, then calls `__init__`, and defines `get_lr`."""

    _is_initial = False
    _get_lr_called_within_step = False

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        name = type(self).__name__
        if not isinstance(optimizer, Optimizer):
            raise _core.TypeError(f"{name}: needs an Optimizer, not {type(optimizer).__name__}")
        if last_epoch != -1 and not all("initial_lr" in group for group in optimizer.param_groups):
            raise KeyError(f"{name}: to start after epoch {last_epoch}, each group needs an 'initial_lr'")
        self.optimizer = optimizer
        self.base_lrs = [
            _apart(group.setdefault("initial_lr", _apart(group["lr"]))) for group in optimizer.param_groups
        ]
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[float]:
        """Each group's rate for `last_epoch`. Only `step` should call this; `get_last_lr` gives the rates in use."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr()")

    def step(self) -> None:
        """Sets the rates of the next epoch. One that is a tensor is changed in place."""
        self._step_count += 1
        self._update_lr(None)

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
        if epoch is not None:
            raise _core.ValueError(f"{type(self).__name__}: a scheduler cannot be told the epoch; call step() for each")
        self.last_epoch += 1
        self._get_lr_called_within_step = True
        try:
            rates = list(self.get_lr())
        finally:
            self._get_lr_called_within_step = False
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

    def _standard_rates(self, kind: str, base_lrs: Sequence[float] | None = None) -> list[float]:
        """By the schedule of the C++ class `kind`, which reads its arguments here, and may need the `base_lrs`."""
        rates = self._rates()
        pairs = zip(rates, base_lrs or rates, strict=True)
        return [standard_lr(kind, self, self.last_epoch, lr, base, self._is_initial) for lr, base in pairs]


class LambdaLR(LRScheduler):
    """Sets the rate to the initial one times `lr_lambda(epoch)`. A list gives each group a function of its own."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        groups = len(optimizer.param_groups) if isinstance(optimizer, Optimizer) else 0
        self.lr_lambdas = [lr_lambda] * groups if callable(lr_lambda) else list(lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        self._check_count("functions", self.lr_lambdas)
        return [lambda_lr(base, f(self.last_epoch)) for base, f in zip(self.base_lrs, self.lr_lambdas, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        """A function is not saved, but the attributes of a callable object are."""
        saved = [
            None if isinstance(f, FunctionType) else copy.copy(getattr(f, "__dict__", None)) for f in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": saved}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        functions = self.lr_lambdas
        saved = state_dict.get("lr_lambdas", [None] * len(functions))
        if len(saved) != len(functions):
            raise _core.ValueError(f"LambdaLR: there are {len(functions)} functions, but {len(saved)} were saved")
        super().load_state_dict(state_dict)
        self.lr_lambdas = functions
        for function, attributes in zip(functions, saved, strict=True):
            if attributes:
                vars(function).update(attributes)


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._standard_rates("StepLR")


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._standard_rates("ExponentialLR")


class LinearLR(LRScheduler):
    """Scales the rate by a factor that goes from `start_factor` to `end_factor` in `total_iters` equal steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1.0 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self.start_factor = start_factor
        self.end_factor = end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._standard_rates("LinearLR")


class CosineAnnealingLR(LRScheduler):
    """Takes the rate down half a cosine to `eta_min` in `T_max` epochs, and then up again."""

    def __init__(self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1) -> None:
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        rates = self._rates()
        # A group that was added later starts from its own rate.
        self.base_lrs = self.base_lrs + [_apart(rate) for rate in rates[len(self.base_lrs) :]]
        if not self._is_initial and self._step_count == 1 and self.last_epoch > 0:
            return [
                cosine_annealing_lr_afresh(self.last_epoch, base, self.T_max, self.eta_min) for base in self.base_lrs
            ]
        return self._standard_rates("CosineAnnealingLR", self.base_lrs)
