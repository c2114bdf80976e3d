"""The sets in which parameters and samples lie."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from .. import _core
from .._core import Tensor
from .._core import distributions as _native

__all__ = [
    "Constraint",
    "MixtureSameFamilyConstraint",
    "boolean",
    "cat",
    "corr_cholesky",
    "dependent",
    "dependent_property",
    "greater_than",
    "greater_than_eq",
    "half_open_interval",
    "independent",
    "integer_interval",
    "interval",
    "is_dependent",
    "less_than",
    "lower_cholesky",
    "lower_triangular",
    "multinomial",
    "nonnegative",
    "nonnegative_integer",
    "one_hot",
    "positive",
    "positive_definite",
    "positive_integer",
    "positive_semidefinite",
    "real",
    "real_vector",
    "simplex",
    "square",
    "stack",
    "symmetric",
    "unit_interval",
]


class Constraint:
    """A set of values. A subclass defines `check`, and may set `event_dim` and `is_discrete`."""

    is_discrete: Any = False
    event_dim: Any = 0

    def check(self, value: Tensor) -> Tensor:
        """Whether each event of `value` is in the set."""
        raise NotImplementedError(f"{type(self).__name__}: does not define check")

    def __repr__(self) -> str:
        return f"{type(self).__name__.removeprefix('_')}()"


class _Dependent(Constraint):
    """Stands for a set that depends on other values. Call it to say what is known of that set."""

    def __init__(self, *, is_discrete: Any = NotImplemented, event_dim: Any = NotImplemented) -> None:
        self._known = {"is_discrete": is_discrete, "event_dim": event_dim}

    def _fact(self, name: str) -> Any:
        if self._known[name] is NotImplemented:
            raise NotImplementedError(f"the {name} of a dependent constraint is not known")
        return self._known[name]

    is_discrete = property(lambda self: self._fact("is_discrete"))
    event_dim = property(lambda self: self._fact("event_dim"))

    def __call__(self, **known: Any) -> "_Dependent":
        return _Dependent(**self._known | known)

    def check(self, value: Tensor) -> Tensor:
        raise _core.ValueError("a dependent constraint cannot check a value")


class _DependentProperty(property, _Dependent):
    """A property that gives a constraint, and is a dependent one when read from the class."""

    def __init__(self, fn: Callable[[Any], Any] | None = None, **known: Any) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, **known)

    def __call__(self, fn: Callable[[Any], Any]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, **self._known)


def is_dependent(constraint: Constraint) -> bool:
    """Whether it only stands for a set that depends on other values."""
    return isinstance(constraint, _Dependent)


class _Simple(Constraint):
    """A set that the library knows by the name `kind`. `bounds` names the attributes that hold its bounds."""

    _kind: ClassVar[str]
    _bounds: ClassVar[Sequence[str]]

    def __init_subclass__(cls, kind: str = "", bounds: Sequence[str] = ()) -> None:
        if kind:
            cls._kind, cls._bounds = kind, bounds
            sample = _native.simple_constraint(kind, [0] * len(bounds))
            cls.is_discrete, cls.event_dim = sample.is_discrete(), sample.event_dim()

    def check(self, value: Tensor) -> Tensor:
        return _native.simple_constraint(self._kind, [getattr(self, name) for name in self._bounds]).check(value)

    def __repr__(self) -> str:
        bounds = ", ".join(f"{name}={getattr(self, name)}" for name in self._bounds)
        return f"{type(self).__name__.removeprefix('_')}({bounds})"


class _Real(_Simple, kind="real"):
    """Anything but NaN."""


class _GreaterThan(_Simple, kind="greater_than", bounds=["lower_bound"]):
    """The numbers above a bound."""

    def __init__(self, lower_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound


class _GreaterThanEq(_Simple, kind="greater_than_eq", bounds=["lower_bound"]):
    """The numbers from a bound upwards."""

    def __init__(self, lower_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound


class _LessThan(_Simple, kind="less_than", bounds=["upper_bound"]):
    """The numbers below a bound."""

    def __init__(self, upper_bound: Tensor | float) -> None:
        self.upper_bound = upper_bound


class _Interval(_Simple, kind="interval", bounds=["lower_bound", "upper_bound"]):
    """An interval with both ends."""

    def __init__(self, lower_bound: Tensor | float, upper_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound
        self.upper_bound = upper_bound


class _HalfOpenInterval(_Simple, kind="half_open_interval", bounds=["lower_bound", "upper_bound"]):
    """An interval without its upper end."""

    def __init__(self, lower_bound: Tensor | float, upper_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound
        self.upper_bound = upper_bound


class _Boolean(_Simple, kind="boolean"):
    """0 and 1."""


class _IntegerGreaterThan(_Simple, kind="integer_from", bounds=["lower_bound"]):
    """The whole numbers from a bound upwards."""

    def __init__(self, lower_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound


class _IntegerInterval(_Simple, kind="integer_interval", bounds=["lower_bound", "upper_bound"]):
    """The whole numbers of an interval with both ends."""

    def __init__(self, lower_bound: Tensor | float, upper_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound
        self.upper_bound = upper_bound


class _Simplex(_Simple, kind="simplex"):
    """Vectors of probabilities that add up to 1."""


class _OneHot(_Simple, kind="one_hot"):
    """Vectors of zeros and a single 1."""


class _Multinomial(_Simple, kind="multinomial", bounds=["upper_bound"]):
    """Vectors of counts that add up to at most a bound."""

    def __init__(self, upper_bound: Tensor | float) -> None:
        self.upper_bound = upper_bound


class _Square(_Simple, kind="square"):
    """Square matrices."""


class _Symmetric(_Simple, kind="symmetric"):
    """Symmetric matrices."""


class _LowerTriangular(_Simple, kind="lower_triangular"):
    """Matrices with zeros above the diagonal."""


class _LowerCholesky(_Simple, kind="lower_cholesky"):
    """Lower triangular matrices with a positive diagonal."""


class _CorrCholesky(_Simple, kind="corr_cholesky"):
    """The Cholesky factors of correlation matrices."""


class _PositiveDefinite(_Simple, kind="positive_definite"):
    """For `transform_to`; a check would need a factorisation."""


class _PositiveSemidefinite(_Simple, kind="positive_semidefinite"):
    """For `transform_to`; a check would need a factorisation."""


class _Compound(Constraint):
    def _built(self) -> _native.Constraint:
        raise NotImplementedError

    is_discrete = property(lambda self: self._built().is_discrete(), doc="Whether the set is countable.")
    event_dim = property(lambda self: self._built().event_dim(), doc="How many last dimensions make one event.")

    def check(self, value: Tensor) -> Tensor:
        return self._built().check(value)


class _IndependentConstraint(_Compound):
    """A constraint with more dimensions in each event."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self._built()

    def _built(self) -> _native.Constraint:
        return _native.compound_constraint("independent", [self.base_constraint], self.reinterpreted_batch_ndims, ())

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint!r}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(_Compound):
    """What lies in `base_constraint` for every component of a mixture."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint

    def _built(self) -> _native.Constraint:
        return _native.compound_constraint("mixture", [self.base_constraint], 0, ())

    def __repr__(self) -> str:
        return f"MixtureSameFamilyConstraint({self.base_constraint!r})"


class _Cat(_Compound):
    """Each of `cseq` for its length along `dim`; 1 unless told."""

    def __init__(self, cseq: Sequence[Constraint], dim: int = 0, lengths: Sequence[int] | None = None) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        self._built()

    def _built(self) -> _native.Constraint:
        return _native.compound_constraint("cat", self.cseq, self.dim, self.lengths)


class _Stack(_Compound):
    """Each of `cseq` for its place along `dim`."""

    def __init__(self, cseq: Sequence[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim

    def _built(self) -> _native.Constraint:
        return _native.compound_constraint("stack", self.cseq, self.dim, ())


dependent = _Dependent()
dependent_property = _DependentProperty
independent = _IndependentConstraint
cat = _Cat
stack = _Stack
greater_than = _GreaterThan
greater_than_eq = _GreaterThanEq
less_than = _LessThan
interval = _Interval
half_open_interval = _HalfOpenInterval
integer_interval = _IntegerInterval
multinomial = _Multinomial
real = _Real()
real_vector = independent(real, 1)
positive = greater_than(0.0)
nonnegative = greater_than_eq(0.0)
unit_interval = interval(0.0, 1.0)
boolean = _Boolean()
nonnegative_integer = _IntegerGreaterThan(0)
positive_integer = _IntegerGreaterThan(1)
simplex = _Simplex()
one_hot = _OneHot()
square = _Square()
symmetric = _Symmetric()
lower_triangular = _LowerTriangular()
lower_cholesky = _LowerCholesky()
corr_cholesky = _CorrCholesky()
positive_definite = _PositiveDefinite()
positive_semidefinite = _PositiveSemidefinite()


def _rebuilt(description: Any) -> Any:
    """The constraint that the library describes."""
    if not isinstance(description, tuple):
        return description
    name, bounds, described_parts, dim, lengths = description
    parts = [_rebuilt(part) for part in described_parts]
    if name == "independent":
        return independent(parts[0], dim)
    if name == "mixture":
        return MixtureSameFamilyConstraint(parts[0])
    if parts:
        return cat(parts, dim, lengths) if name == "cat" else stack(parts, dim)
    return globals()[name](*bounds) if bounds else globals()[name]
