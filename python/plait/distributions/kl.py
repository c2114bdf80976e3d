"""Kullback-Leibler divergences."""

from collections.abc import Callable
from typing import Any, TypeVar

from .. import _core
from .._core import Tensor
from .._core import distributions as _native
from ._built_in import FAMILIES, _Member
from ._compounds import Independent, TransformedDistribution
from .distribution import Distribution
from .exp_family import ExponentialFamily
from .utils import _sum_rightmost

__all__ = ["kl_divergence", "register_kl"]

_Formula = TypeVar("_Formula", bound=Callable[[Any, Any], Tensor])
_KL_REGISTRY: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type[Distribution], type_q: type[Distribution]) -> Callable[[_Formula], _Formula]:
    """Decorates the formula for `kl_divergence(p, q)` of these classes and their subclasses."""
    if not (isinstance(type_p, type) and isinstance(type_q, type)):
        raise _core.TypeError(f"register_kl: takes two classes, not {type_p!r} and {type_q!r}")

    def register(formula: _Formula) -> _Formula:
        _KL_REGISTRY[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """KL(p ‖ q), by the formula for the nearest classes, that of `p` first. Raises NotImplementedError if none fits."""
    for type_p in type(p).__mro__:
        for type_q in type(q).__mro__:
            if formula := _KL_REGISTRY.get((type_p, type_q)):
                return formula(p, q)
    raise _no_formula(p, q)


def _no_formula(p: Distribution, q: Distribution) -> NotImplementedError:
    pair = f"this {type(p).__name__} and this {type(q).__name__}"
    return NotImplementedError(f"kl_divergence: has no formula for {pair}; give it one with register_kl")


def _of_members(p: _Member, q: _Member) -> Tensor:
    return p._built().kl(q._built())


_KL_REGISTRY.update({(FAMILIES[p], FAMILIES[q]): _of_members for p, q in _native.kl_pairs()})


@register_kl(Independent, Independent)
def _of_independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise _no_formula(p, q)
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(TransformedDistribution, TransformedDistribution)
def _of_transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise _no_formula(p, q)
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(ExponentialFamily, ExponentialFamily)
def _of_exponential_family(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise _no_formula(p, q)
    natural = q._natural_params
    return q._log_normalizer(*natural) - p._tangent_of_normalizer(natural)
