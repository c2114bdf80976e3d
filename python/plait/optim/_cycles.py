"""Schedules whose rate goes up as well as down."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import _core
from .._core.optim import annealed, cycle_scale, one_cycle_ends, one_cycle_value, place_in_cycles, place_in_restarts
from ._scheduler import LRScheduler, _attributes_of
from .optimizer import Optimizer

PerGroup = float | Sequence[float]


class CosineAnnealingWarmRestarts(LRScheduler):
    """Takes the rate down half a cosine in `T_0` epochs, and starts again, each time for `T_mult` times as long."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        self.T_i: float = place_in_restarts(0, T_0, T_mult)[1]
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [annealed("cos", base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: float | None = None) -> None:
        """Sets the rates of the next epoch, or of `epoch`, which may have a fraction."""
        if epoch is None and self.last_epoch >= 0:
            self.last_epoch += 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur % self.T_i, self.T_i * self.T_mult
        else:
            self.T_cur, self.T_i = place_in_restarts(epoch or 0, self.T_0, self.T_mult)
            self.last_epoch = math.floor(epoch or 0)
        self._update_lr(self.last_epoch)


class _WithMomentum(LRScheduler):
    """Moves the momentum, or the first of the betas, against the rate."""

    def _bound_momentum(self, base: PerGroup, most: PerGroup, is_fresh: bool) -> tuple[list[float], list[float]]:
        if not {"momentum", "betas"} & self.optimizer.defaults.keys():
            name = type(self).__name__
            raise _core.ValueError(f"{name}: the optimiser has neither momentum nor betas; turn cycle_momentum off")
        self.use_beta1 = "betas" in self.optimizer.defaults
        bounds = self._for_each_group("base_momentum", base), self._for_each_group("max_momentum", most)
        if is_fresh:
            for group, low, high in zip(self.optimizer.param_groups, *bounds, strict=True):
                group.update(max_momentum=high, base_momentum=low)
        return bounds

    def _set_momentum(self, group: dict[str, Any], momentum: float) -> None:
        if self.use_beta1:
            group["betas"] = (momentum, *group["betas"][1:])
        else:
            group["momentum"] = momentum


class CyclicLR(_WithMomentum):
    """Takes the rate from `base_lr` to `max_lr` and back in straight lines, again and again.

    The peaks stay with the mode "triangular", halve with "triangular2", and shrink by `gamma` each step with
    "exp_range". Or `scale_fn` gives their height, by the "cycle" or the "iterations" as `scale_mode` says.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        base_lrs = self._for_each_group("base_lr", base_lr)
        self.max_lrs = self._for_each_group("max_lr", max_lr)
        self.total_size = float(step_size_up + (step_size_up if step_size_down is None else step_size_down))
        self.step_ratio = step_size_up / self.total_size if self.total_size else 0.0
        self.mode, self.gamma, self._scale_fn_custom = mode, gamma, scale_fn
        self.scale_mode = scale_mode if scale_fn else "iterations" if mode == "exp_range" else "cycle"
        self.cycle_momentum = cycle_momentum
        if cycle_momentum:
            self.base_momentums, self.max_momentums = self._bound_momentum(
                base_momentum, max_momentum, last_epoch == -1
            )
        if last_epoch == -1:
            self._set_rates(base_lrs)
        super().__init__(optimizer, last_epoch)
        self.base_lrs = base_lrs

    def scale_fn(self, x: float) -> float:
        """The height of the peaks at a cycle or an iteration."""
        return self._scale_fn_custom(x) if self._scale_fn_custom else float(cycle_scale(self.mode, self.gamma, x))

    def get_lr(self) -> list[float]:
        cycle, height = place_in_cycles(self.last_epoch, self.total_size, self.step_ratio)
        height *= self.scale_fn(cycle if self.scale_mode == "cycle" else self.last_epoch)
        if self.cycle_momentum:
            for group, low, high in zip(
                self.optimizer.param_groups, self.base_momentums, self.max_momentums, strict=True
            ):
                self._set_momentum(group, annealed("linear", high, low, height))
        return [annealed("linear", low, high, height) for low, high in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_scale_fn_custom": _attributes_of(self._scale_fn_custom)}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        super().load_state_dict({**state_dict, "_scale_fn_custom": self._scale_fn_custom})
        if attributes := state_dict.get("_scale_fn_custom"):
            vars(self._scale_fn_custom).update(attributes)


def _phases(ends: list[float]) -> list[dict[str, Any]]:
    """In the form that PyTorch saves."""
    rates = [*["initial_lr", "max_lr", "initial_lr"][: len(ends)], "min_lr"]
    momenta = ["max_momentum", "base_momentum", "max_momentum", "max_momentum"]
    return [
        {"end_step": end, "start_lr": rates[i], "end_lr": rates[i + 1]}
        | {"start_momentum": momenta[i], "end_momentum": momenta[i + 1]}
        for i, end in enumerate(ends)
    ]


class OneCycleLR(_WithMomentum):
    """Takes the rate from `max_lr / div_factor` up to `max_lr`, and then down to the first over `final_div_factor`.

    It takes `total_steps`, or `epochs * steps_per_epoch`, and rises for `pct_start` of them. With `three_phase` it
    comes back to the first rate as quickly, before going on down.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None or epochs <= 0:
                raise _core.ValueError("OneCycleLR: give total_steps, or both epochs and steps_per_epoch, above 0")
            total_steps = epochs * steps_per_epoch
        self.total_steps, self._anneal_func_type, self.cycle_momentum = total_steps, anneal_strategy, cycle_momentum
        self._schedule_phases = _phases(one_cycle_ends(total_steps, pct_start, bool(three_phase)))
        max_lrs = self._for_each_group("max_lr", max_lr)
        if cycle_momentum:
            self._bound_momentum(base_momentum, max_momentum, last_epoch == -1)
        if last_epoch == -1:
            for group, peak in zip(optimizer.param_groups, max_lrs, strict=True):
                group.update(initial_lr=peak / div_factor, max_lr=peak, min_lr=peak / div_factor / final_div_factor)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        ends = [float(phase["end_step"]) for phase in self._schedule_phases]

        def between(group: dict[str, Any], *levels: str) -> float:
            start, peak, last = (group[level] for level in levels)
            return float(one_cycle_value(self.last_epoch, ends, self._anneal_func_type, start, peak, last))

        if self.cycle_momentum:
            for group in self.optimizer.param_groups:
                self._set_momentum(group, between(group, "max_momentum", "base_momentum", "max_momentum"))
        return [between(group, "initial_lr", "max_lr", "min_lr") for group in self.optimizer.param_groups]
