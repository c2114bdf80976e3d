"""Entropy and divergence from the derivatives of a log normaliser."""

from collections.abc import Sequence
from typing import Any

from .._core import Tensor
from ..func import vjp
from .distribution import Distribution
from .utils import _sum_rightmost

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """A distribution whose log density is linear in its natural parameters.

    A subclass that defines `_natural_params`, `_log_normalizer` and `_mean_carrier_measure` gets `entropy`, and
    `kl_divergence` from others of its class.
    """

    @property
    def _natural_params(self) -> Sequence[Tensor]:
        raise self._no_formula("_natural_params")

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise self._no_formula("_mean_carrier_measure")

    def _log_normalizer(self, *natural_params: Tensor) -> Tensor:
        raise self._no_formula("_log_normalizer")

    def _tangent_of_normalizer(self, at: Sequence[Any]) -> Tensor:
        """The plane that touches the log normaliser at this distribution's natural parameters, at other ones."""
        own = self._natural_params
        height, pull_back = vjp(self._log_normalizer, *own)
        total: Tensor = height
        for start, end, slope in zip(own, at, pull_back(height.new_ones(height.shape)), strict=True):
            total = total + _sum_rightmost((end - start) * slope, max(slope.ndim - height.ndim, 0))
        return total

    def entropy(self) -> Tensor:
        return self._tangent_of_normalizer([0] * len(self._natural_params)) - self._mean_carrier_measure
