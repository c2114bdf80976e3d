"""The optimisers beyond SGD, Adam and RMSprop."""

from .. import _core
from .._core import Tensor
from .._core import optim as rules
from .optimizer import Params
from .standard import _options_among, _Standard


class Adagrad(_Standard):
    """Divides by the root of the sum of all squared gradients. Its state is "step" and "sum"."""

    _step_rule = staticmethod(rules.step_adagrad)
    _check_rule = staticmethod(rules.check_adagrad)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, _options_among(locals()))
        # As in PyTorch, the state is there before the first step.
        for group in self.param_groups:
            for p in group["params"]:
                dtype = _core.promote_types(p.dtype, _core.float32)
                self.state[p]["step"] = _core.tensor(0, device="cpu")
                self.state[p]["sum"] = _core.full_like(p, group["initial_accumulator_value"], dtype=dtype)


class Adadelta(_Standard):
    """Scales by the ratio of recent steps to recent gradients. Its state is "step", "square_avg" and "acc_delta"."""

    _step_rule = staticmethod(rules.step_adadelta)
    _check_rule = staticmethod(rules.check_adadelta)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class Adamax(_Standard):
    """Adam with a decaying maximum for the second moment. Its state is "step", "exp_avg" and "exp_inf"."""

    _step_rule = staticmethod(rules.step_adamax)
    _check_rule = staticmethod(rules.check_adamax)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class NAdam(_Standard):
    """Adam with Nesterov's momentum. Its state is "step", "mu_product", "exp_avg" and "exp_avg_sq"."""

    _step_rule = staticmethod(rules.step_nadam)
    _check_rule = staticmethod(rules.check_nadam)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class RAdam(_Standard):
    """Adam that adapts only once the variance is known well enough. It has Adam's state."""

    _step_rule = staticmethod(rules.step_radam)
    _check_rule = staticmethod(rules.check_radam)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class ASGD(_Standard):
    """Gradient descent whose state has "step", "eta", "mu", and in "ax" the parameter's mean after step `t0`."""

    _step_rule = staticmethod(rules.step_asgd)
    _check_rule = staticmethod(rules.check_asgd)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class Rprop(_Standard):
    """Follows the gradient's sign, with a step size for each element. Its state is "step", "prev" and "step_size"."""

    _step_rule = staticmethod(rules.step_rprop)
    _check_rule = staticmethod(rules.check_rprop)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class Adafactor(_Standard):
    """Keeps a matrix's second moment as "row_var" and "col_var", and a vector's as "variance", beside "step"."""

    _step_rule = staticmethod(rules.step_adafactor)
    _check_rule = staticmethod(rules.check_adafactor)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, _options_among(locals()))


class Muon(_Standard):
    """Momentum that is made orthogonal in bfloat16, for matrices only. Its state is "momentum_buffer"."""

    _step_rule = staticmethod(rules.step_muon)
    _check_rule = staticmethod(rules.check_muon)

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        super().__init__(params, _options_among(locals()))
