"""Spectral normalisation in its older form, as a hook. `parametrizations.spectral_norm` is the newer."""

from typing import TypeVar

import plait._core.module_tools as native

from ..._core import Tensor
from ..module import Module
from ..parameter import Parameter
from ._derived import plain_parameter, take_hook
from .parametrizations import _checked_steps, _dim_of_outputs

M = TypeVar("M", bound=Module)


class SpectralNorm:
    """The forward pre-hook that computes the weight."""

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, _checked_steps(n_power_iterations), dim, eps

    def compute_weight(self, module: Module, do_power_iteration: bool) -> Tensor:
        """The weight over the estimate of its largest singular value, which it may improve first."""
        weight, u, v = (getattr(module, self.name + suffix) for suffix in ("_orig", "_u", "_v"))
        if do_power_iteration:
            # This form sets `v` first.
            matrix = native.as_weight_matrix(weight.detach(), self.dim).t()
            native.refine_singular_vectors(matrix, v, u, self.n_power_iterations, self.eps)
        return native.over_singular_value(weight, self.dim, u, v)

    def __call__(self, module: Module, inputs: object) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))


def spectral_norm(
    module: M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> M:
    """Has each call divide the parameter `weight_orig` by an estimate of its largest singular value.

    A call in training improves the singular vectors, `weight_u` and `weight_v`, by `n_power_iterations` steps.
    """
    weight = plain_parameter("spectral_norm", module, name)
    hook = SpectralNorm(name, n_power_iterations, _dim_of_outputs(module, dim), eps)
    u, v = native.draw_singular_vectors(native.as_weight_matrix(weight.detach(), hook.dim), eps)
    delattr(module, name)
    module.register_parameter(f"{name}_orig", weight)
    # Until the first call this is the original, so that `nn.init` can fill it.
    setattr(module, name, weight.detach())
    module.register_buffer(f"{name}_u", u)
    module.register_buffer(f"{name}_v", v)
    module.register_forward_pre_hook(hook)
    return module


def remove_spectral_norm(module: M, name: str = "weight") -> M:
    """Makes the weight a plain parameter again, with its present value."""
    weight = take_hook("remove_spectral_norm", module, SpectralNorm, name).compute_weight(module, False)
    for suffix in ("", "_orig", "_u", "_v"):
        delattr(module, name + suffix)
    setattr(module, name, Parameter(weight))
    return module
