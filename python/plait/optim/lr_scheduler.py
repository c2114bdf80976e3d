"""Schedules for the learning rate. Call a scheduler's `step` after the optimiser's.

Most change the rate that they find, so several can be chained on one optimiser.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import _core
from .._core.optim import lambda_lr, multi_step_lr
from ._cycles import CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from ._scheduler import LRScheduler, _apart, _attributes_of
from ._steered import ChainedScheduler, ReduceLROnPlateau, SequentialLR
from .optimizer import Optimizer

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

# Its older name, from which many programs still derive.
_LRScheduler = LRScheduler


class _ByFunctions(LRScheduler):
    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        groups = len(optimizer.param_groups) if isinstance(optimizer, Optimizer) else 0
        self.lr_lambdas = [lr_lambda] * groups if callable(lr_lambda) else list(lr_lambda)
        super().__init__(optimizer, last_epoch)

    def state_dict(self) -> dict[str, Any]:
        saved = list(map(_attributes_of, self.lr_lambdas))
        return super().state_dict() | {"lr_lambdas": saved}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        functions = self.lr_lambdas
        saved = state_dict.get("lr_lambdas", [None] * len(functions))
        if len(saved) != len(functions):
            name = type(self).__name__
            raise _core.ValueError(f"{name}: there are {len(functions)} functions, but {len(saved)} were saved")
        super().load_state_dict(state_dict)
        self.lr_lambdas = functions
        for function, attributes in zip(functions, saved, strict=True):
            if attributes:
                vars(function).update(attributes)


class LambdaLR(_ByFunctions):
    """Sets the rate to the initial one times `lr_lambda(epoch)`. A list gives each group a function of its own."""

    def get_lr(self) -> list[float]:
        self._check_count("functions", self.lr_lambdas)
        return [lambda_lr(base, f(self.last_epoch)) for base, f in zip(self.base_lrs, self.lr_lambdas, strict=True)]


class MultiplicativeLR(_ByFunctions):
    """Multiplies the rate by `lr_lambda(epoch)` every epoch. A list gives each group a function of its own."""

    def get_lr(self) -> list[float]:
        self._check_count("functions", self.lr_lambdas)
        if self._is_initial:
            return self._rates()
        return [lambda_lr(lr, f(self.last_epoch)) for lr, f in zip(self._rates(), self.lr_lambdas, strict=True)]


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1) -> None:
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._standard_rates("StepLR")

    def _get_closed_form_lr(self) -> list[float]:
        return self._closed_form("StepLR")


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._standard_rates("ExponentialLR")

    def _get_closed_form_lr(self) -> list[float]:
        return self._closed_form("ExponentialLR")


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

    def _get_closed_form_lr(self) -> list[float]:
        return self._closed_form("LinearLR")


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
            return self._get_closed_form_lr()
        return self._standard_rates("CosineAnnealingLR", self.base_lrs)

    def _get_closed_form_lr(self) -> list[float]:
        return self._closed_form("CosineAnnealingLR")


class ConstantLR(LRScheduler):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self, optimizer: Optimizer, factor: float = 1.0 / 3, total_iters: int = 5, last_epoch: int = -1
    ) -> None:
        self.factor = factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._standard_rates("ConstantLR", self.base_lrs)

    def _get_closed_form_lr(self) -> list[float]:
        return self._closed_form("ConstantLR")


class PolynomialLR(LRScheduler):
    """Scales the rate by `(1 - epoch / total_iters) ** power`, down to 0."""

    def __init__(self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1) -> None:
        self.total_iters = total_iters
        self.power = power
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._standard_rates("PolynomialLR")

    def _get_closed_form_lr(self) -> list[float]:
        return self._closed_form("PolynomialLR")


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: Iterable[int], gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones = Counter(milestones)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [multi_step_lr(lr, self.gamma, self.milestones.get(self.last_epoch, 0)) for lr in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        passed = sum(count for epoch, count in self.milestones.items() if epoch <= self.last_epoch)
        return [multi_step_lr(base, self.gamma, passed) for base in self.base_lrs]
