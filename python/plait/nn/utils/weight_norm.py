"""Weight normalisation in its older form, as a hook. `parametrizations.weight_norm` is the newer."""

from typing import TypeVar

import plait._core.module_tools as native

from ..._core import Tensor
from ..module import Module
from ..parameter import Parameter
from ._derived import plain_parameter, take_hook

M = TypeVar("M", bound=Module)


class WeightNorm:
    """The forward pre-hook that computes the weight."""

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Module) -> Tensor:
        """The weight, from the module's present lengths and directions."""
        return native.with_lengths(getattr(module, f"{self.name}_v"), getattr(module, f"{self.name}_g"), self.dim)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module))


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Splits a weight into the parameters `weight_g`, a length for each slice along `dim`, and `weight_v`.

    With None, or as in PyTorch with -1, there is one length. Each call of the module computes the weight.
    """
    weight, hook = plain_parameter("weight_norm", module, name).detach(), WeightNorm(name, dim)
    lengths = native.norm_except_dim(weight, 2, hook.dim)
    delattr(module, name)
    module.register_parameter(f"{name}_g", Parameter(lengths))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook(module, ())
    module.register_forward_pre_hook(hook)
    return module


def remove_weight_norm(module: M, name: str = "weight") -> M:
    """Makes the weight a plain parameter again, with its present value."""
    weight = take_hook("remove_weight_norm", module, WeightNorm, name).compute_weight(module)
    for suffix in ("", "_g", "_v"):
        delattr(module, name + suffix)
    setattr(module, name, Parameter(weight))
    return module
