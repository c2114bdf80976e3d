"""The bases of the distributions whose formulas are the library's."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from .._core import Tensor, as_tensor
from .._core import distributions as _native
from . import constraints
from .constraints import _rebuilt
from .distribution import Distribution
from .utils import _is_lazy, lazy_property


def own_support(**known: Any) -> Any:
    """A `support` that depends on the parameters."""
    return constraints.dependent_property(lambda self: _rebuilt(self._built().support()), **known)


class _BuiltIn(Distribution):
    arg_constraints: Any = {}  # noqa: RUF012
    support = own_support()

    def _built(self) -> _native.Distribution:
        """The library's object for the attributes that this one has now."""
        raise NotImplementedError

    def _as_tensor(self, value: Any) -> Tensor:
        if isinstance(value, Tensor):
            return value
        like = next((held for held in vars(self).values() if isinstance(held, Tensor)), None)
        return as_tensor(value) if like is None else like.new_tensor(value)

    def _checked(self, value: Any) -> Tensor:
        tensor = self._as_tensor(value)
        if self._validate_args:
            self._validate_sample(tensor)
        return tensor

    def _with_attributes(self, attributes: dict[str, Any], _instance: Any) -> Self:
        """A copy for `expand`, without what was lazily computed for the old batch."""
        own_class = next(kind for kind in type(self).__mro__ if kind.__module__.startswith(f"{__package__}."))
        new: Self = self._get_checked_instance(own_class, _instance)
        kept = {name: value for name, value in vars(self).items() if not _is_lazy(self, name)}
        vars(new).update(kept | vars(new) | attributes)
        return new

    @property
    def mean(self) -> Tensor:
        return self._built().mean()

    @property
    def mode(self) -> Tensor:
        return self._built().mode()

    @property
    def variance(self) -> Tensor:
        return self._built().variance()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._built().sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self._built().rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._built().log_prob(self._checked(value))

    def cdf(self, value: Tensor) -> Tensor:
        return self._built().cdf(self._as_tensor(value))

    def icdf(self, value: Tensor) -> Tensor:
        return self._built().icdf(self._as_tensor(value))

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._built().enumerate_support(bool(expand))

    def entropy(self) -> Tensor:
        return self._built().entropy()


class _Member(_BuiltIn):
    """One of the family that has its class's name. The parameters are its attributes."""

    _family: ClassVar[str]
    _facts: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, is_family: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not is_family:
            return
        cls._family = cls.__name__
        cls._facts = facts = _native.describe_family(cls._family)
        facts["arg_constraints"] = {name: _rebuilt(rule) for name, rule in facts["arg_constraints"].items()}
        facts["support"] = _rebuilt(facts["support"])
        for name in ("arg_constraints", "support", "has_rsample", "has_enumerate_support"):
            if name not in vars(cls):
                setattr(cls, name, facts[name])
        FAMILIES[cls._family] = cls

    def _set_up(self, validate_args: bool | None, *arguments: Any) -> None:
        vars(self).update(_native.prepare(self._family, arguments))
        Distribution.__init__(self, self._batch_shape, self._event_shape, validate_args)

    def _built(self) -> _native.Distribution:
        return _native.member(self._family, vars(self))

    def _validate_parameters(self) -> None:
        if self.arg_constraints is self._facts["arg_constraints"]:
            self._built().validate()
        else:
            super()._validate_parameters()

    @property
    def stddev(self) -> Tensor:
        return self._built().stddev() if self._facts["has_stddev"] else super().stddev

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        if self._facts["has_sample"]:
            return self._built().sample(sample_shape)
        return Distribution.sample(self, sample_shape)

    def cdf(self, value: Tensor) -> Tensor:
        return self._built().cdf(self._checked(value))

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        return self._with_attributes(self._built().expanded_attributes(batch_shape), _instance)


FAMILIES: dict[str, type[_Member]] = {}


class _WithChances(_Member):
    """One that is given either `probs` or `logits`, and computes the other when it is read."""

    @lazy_property
    def probs(self) -> Tensor:
        return self._built().parameter("probs")

    @lazy_property
    def logits(self) -> Tensor:
        return self._built().parameter("logits")

    @property
    def _param(self) -> Tensor:
        return self.logits if vars(self).get("_is_from_logits") else self.probs

    @property
    def _num_events(self) -> int:
        return self._param.shape[-1]

    @property
    def param_shape(self) -> Sequence[int]:
        """The shape of `probs` and of `logits`."""
        return self._param.shape
