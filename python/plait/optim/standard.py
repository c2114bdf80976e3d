"""PyTorch's optimisers. A step is always one pass over each parameter, so `foreach` and `fused` change nothing."""

from collections.abc import Callable
from typing import Any

from .. import _core
from .._core import Tensor
from .._core.optim import check_adam, check_rmsprop, check_sgd, step_adam, step_rmsprop, step_sgd
from .._grad_mode import enable_grad
from .optimizer import Optimizer, Params


def _options_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a constructor's arguments that each group has."""
    if arguments.get("differentiable"):
        name = type(arguments["self"]).__name__
        raise _core.ValueError(f"{name}: a step is not differentiable; write the update with tensor operations")
    others = ("self", "__class__", "params", "foreach", "fused", "capturable", "differentiable")
    return {
        name: tuple(value) if name == "betas" and isinstance(value, list) else value
        for name, value in arguments.items()
        if name not in others
    }


class _Standard(Optimizer):
    _step_rule: Callable[[str, dict[str, Any], dict[Tensor, Any]], None]
    _check_rule: Callable[[str, dict[str, Any], dict[Tensor, Any]], None]

    _moments: tuple[str, ...] = ("momentum_buffer", "exp_avg", "exp_avg_sq", "max_exp_avg_sq", "square_avg", "grad_avg")
    _moments += ("sum", "acc_delta", "exp_inf", "ax", "prev", "step_size", "row_var", "col_var", "variance")

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        if hasattr(self, "_init_group"):
            raise NotImplementedError(f"{type(self).__name__}: step() does not call _init_group; override step instead")
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        for group in self.param_groups:
            self._step_rule(type(self).__name__, group, self.state)
        return loss

    def _check_group(self, group: dict[str, Any], state: dict[Tensor, Any]) -> None:
        self._check_rule(type(self).__name__, group, state)


class SGD(_Standard):
    """Gradient descent. With momentum, its state is "momentum_buffer"."""

    _step_rule = staticmethod(step_sgd)
    _check_rule = staticmethod(check_sgd)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class Adam(_Standard):
    """Adam. Its state is "step", "exp_avg", "exp_avg_sq", and with `amsgrad` "max_exp_avg_sq"."""

    _step_rule = staticmethod(step_adam)
    _check_rule = staticmethod(check_adam)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameter instead of adding to the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            maximize=maximize,
            differentiable=differentiable,
            decoupled_weight_decay=True,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        # The state may be Adam's.
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True


class RMSprop(_Standard):
    """RMSprop. Its state is "step", "square_avg", with momentum "momentum_buffer", and when centred "grad_avg"."""

    _step_rule = staticmethod(step_rmsprop)
    _check_rule = staticmethod(check_rmsprop)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))
