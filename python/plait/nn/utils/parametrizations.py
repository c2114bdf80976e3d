"""Weights that are normalised whenever they are read."""

from functools import partial
from typing import Any, TypeVar

import plait._core.module_tools as native

from ... import _core
from ..._core import Tensor
from .. import functional as F
from ..convolution import _TransposedConvolution
from ..module import Module
from .parametrize import register_parametrization

__all__ = ["spectral_norm", "weight_norm"]

M = TypeVar("M", bound=Module)


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return native.with_lengths(weight_v, weight_g, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return native.norm_except_dim(weight, 2, self.dim), weight


def _rename_older_form(name: str, state: dict[str, Any], prefix: str, *unused: object) -> None:
    older = [prefix + name + suffix for suffix in ("_g", "_v")]
    if all(key in state for key in older):
        for place, key in enumerate(older):
            state[f"{prefix}parametrizations.{name}.original{place}"] = state.pop(key)


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Splits a weight into a length for each slice along `dim`, `original0`, and directions, `original1`.

    With None, or as in PyTorch with -1, there is one length. A state that has `weight_g` and `weight_v` loads too.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(partial(_rename_older_form, name))
    return module


def _checked_steps(count: int) -> int:
    if count < 1:
        raise _core.ValueError(f"spectral_norm: n_power_iterations must be at least 1, not {count}")
    return count


def _dim_of_outputs(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _TransposedConvolution)) if dim is None else dim


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = _checked_steps(n_power_iterations), dim, eps
        matrix = native.as_weight_matrix(weight.detach(), dim)
        if weight.ndim > 1:
            u, v = native.draw_singular_vectors(matrix, eps)
            native.refine_singular_vectors(matrix, u, v, native.FIRST_POWER_STEPS, eps)
            self.register_buffer("_u", u)
            self.register_buffer("_v", v)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim < 2:
            return F.normalize(weight, dim=0, eps=self.eps)
        if self.training:
            matrix = native.as_weight_matrix(weight.detach(), self.dim)
            native.refine_singular_vectors(matrix, self._u, self._v, self.n_power_iterations, self.eps)
        return native.over_singular_value(weight, self.dim, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> M:
    """Divides a weight by an estimate of its largest singular value, which each reading in training improves.

    `dim` is that of the outputs: 1 for a transposed convolution and else 0, unless told.
    """
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise _core.ValueError(f"spectral_norm: {type(module).__name__} has no tensor '{name}'")
    norm = _SpectralNorm(weight, n_power_iterations, _dim_of_outputs(module, dim), eps)
    return register_parametrization(module, name, norm)
