"""Maps from unconstrained numbers onto constraints.

`biject_to(constraint)` gives a bijection. `transform_to(constraint)` gives a map that need not be one, and is better to
optimise through.
"""

from collections.abc import Callable
from typing import Any

from .. import _core
from . import constraints, transforms

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]

_Factory = Callable[[Any], transforms.Transform]


class ConstraintRegistry:
    """Called with a constraint, it gives the transform that is registered for that constraint's class."""

    def __init__(self) -> None:
        self._registry: dict[type, _Factory] = {}

    def register(self, constraint: Any, factory: _Factory | None = None) -> Any:
        """Has `factory` serve a class of constraints, or that of an instance. Without it, this is a decorator."""
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, constraints.Constraint):
            raise _core.TypeError(f"register: expected a Constraint or a subclass of it, not {constraint!r}")
        if factory is None:
            return lambda decorated: self.register(kind, decorated)
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> transforms.Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(f"no transform is registered for {constraint!r}")
        return self._registry[type(constraint)](constraint)


def _then_affine(first: transforms.Transform, loc: Any, scale: Any) -> transforms.Transform:
    return transforms.ComposeTransform([first, transforms.AffineTransform(loc, scale)])


def _onto_interval(interval: Any) -> transforms.Transform:
    low, high = interval.lower_bound, interval.upper_bound
    if not isinstance(low, _core.Tensor) and not isinstance(high, _core.Tensor) and (low, high) == (0, 1):
        return transforms.SigmoidTransform()
    return _then_affine(transforms.SigmoidTransform(), low, high - low)


def _with_shared_maps() -> ConstraintRegistry:
    onto = ConstraintRegistry()
    onto.register(constraints.real, lambda _: transforms.identity_transform)
    for half_line in (constraints.greater_than, constraints.greater_than_eq):
        onto.register(half_line, lambda c: _then_affine(transforms.ExpTransform(), c.lower_bound, 1))
    onto.register(constraints.less_than, lambda c: _then_affine(transforms.ExpTransform(), c.upper_bound, -1))
    onto.register(constraints.interval, _onto_interval)
    onto.register(constraints.half_open_interval, _onto_interval)
    onto.register(constraints.corr_cholesky, lambda _: transforms.CorrCholeskyTransform())
    onto.register(
        constraints.independent,
        lambda c: transforms.IndependentTransform(onto(c.base_constraint), c.reinterpreted_batch_ndims),
    )
    onto.register(constraints.cat, lambda c: transforms.CatTransform([*map(onto, c.cseq)], c.dim, c.lengths))
    onto.register(constraints.stack, lambda c: transforms.StackTransform([*map(onto, c.cseq)], c.dim))
    return onto


biject_to = _with_shared_maps()
biject_to.register(constraints.simplex, lambda _: transforms.StickBreakingTransform())

transform_to = _with_shared_maps()
transform_to.register(constraints.simplex, lambda _: transforms.SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda _: transforms.LowerCholeskyTransform())
transform_to.register(constraints.positive_definite, lambda _: transforms.PositiveDefiniteTransform())
transform_to.register(constraints.positive_semidefinite, lambda _: transforms.PositiveDefiniteTransform())
