"""Averaging a model's weights over training."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from .. import _core
from .._core import Tensor
from .._core import optim as rules
from .._grad_mode import no_grad
from ..nn import Module
from ..nn.normalization import _BatchNorm
from ._scheduler import LRScheduler
from .optimizer import Optimizer

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

# Each takes the average, what is new, and how many the average is of.
Average: TypeAlias = Callable[[Tensor, Tensor, Tensor | int], Tensor]
AverageInPlace: TypeAlias = Callable[[Sequence[Tensor], Sequence[Tensor], Tensor | int], None]


def get_swa_multi_avg_fn() -> AverageInPlace:
    """A `multi_avg_fn` for the plain mean."""
    return lambda averaged, current, count: rules.update_mean(averaged, current, int(count))


def get_ema_multi_avg_fn(decay: float = 0.999) -> AverageInPlace:
    """A `multi_avg_fn` for an exponential moving average, which keeps `decay` of itself."""
    rules.update_ema([], [], decay)  # which checks it
    return lambda averaged, current, _: rules.update_ema(averaged, current, decay)


def _on_a_copy(update: AverageInPlace) -> Average:
    def average(averaged: Tensor, current: Tensor, count: Tensor | int) -> Tensor:
        result = averaged.detach().clone()
        update([result], [current], count)
        return result

    return average


def get_swa_avg_fn() -> Average:
    """An `avg_fn` for the plain mean."""
    return _on_a_copy(get_swa_multi_avg_fn())


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """An `avg_fn` for an exponential moving average, which keeps `decay` of itself."""
    return _on_a_copy(get_ema_multi_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model`, in `module`, whose parameters are the average of those given to `update_parameters`.

    That is the plain mean unless `avg_fn` or `multi_avg_fn` says otherwise. Buffers are copied, or with `use_buffers`
    averaged too.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: Any = None,
        avg_fn: Average | None = None,
        multi_avg_fn: AverageInPlace | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise _core.ValueError("AveragedModel: give avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model) if device is None else copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", _core.tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: Module) -> None:
        """Takes `model` as it is now into the average."""
        # A quantised weight never changes.
        own_buffers, buffers = ([x for x in m.buffers() if not x.is_quantized] for m in (self.module, model))
        averaged, current = (
            [x.detach() for x in (*m.parameters(), *(others if self.use_buffers else ()))]
            for m, others in ((self.module, own_buffers), (model, buffers))
        )
        count = int(self.n_averaged)
        if count and self.avg_fn is not None:
            for own, new in zip(averaged, current, strict=True):
                own.copy_(self.avg_fn(own, new.to(own.device), self.n_averaged.to(own.device)))
        elif count and self.multi_avg_fn is not None:
            for device, dtype in dict.fromkeys((x.device, x.dtype) for x in averaged):
                places = [i for i, x in enumerate(averaged) if (x.device, x.dtype) == (device, dtype)]
                news = [current[i].to(device) for i in places]
                self.multi_avg_fn([averaged[i] for i in places], news, self.n_averaged.to(device))
        else:
            rules.update_mean(averaged, current, count)
        if not self.use_buffers:
            rules.update_mean(own_buffers, buffers, 0)
        self.n_averaged.add_(1)


def update_bn(loader: Iterable[Any], model: Module, device: Any = None) -> None:
    """Sets the statistics of the model's batch norms to their means over the batches, or over each one's first item."""
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    try:
        model.train()
        for layer in momenta:
            layer.reset_running_stats()
            layer.momentum = None
        with no_grad():
            for batch in loader:
                inputs = batch[0] if isinstance(batch, list | tuple) else batch
                model(inputs if device is None else inputs.to(device))
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` in `anneal_epochs`, by the strategy "cos" or "linear", and keeps it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        for group, rate in zip(optimizer.param_groups, self._for_each_group("swa_lr", swa_lr), strict=True):
            group["swa_lr"] = rate
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [
            rules.swa_lr(self._step_count - 1, group["lr"], group["swa_lr"], self.anneal_epochs, self._anneal_strategy)
            for group in self.optimizer.param_groups
        ]
