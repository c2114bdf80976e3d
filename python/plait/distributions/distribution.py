"""The base of every distribution."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

from .. import _core
from .._core import Size, Tensor
from .._core import distributions as _native
from .._grad_mode import no_grad
from . import constraints
from .utils import _is_lazy

__all__ = ["Distribution"]


class Distribution:
    """A batch of independent distributions. A sample's shape is `sample_shape`, `batch_shape`, then `event_shape`.

    Unless `validate_args` is False, a parameter outside its `arg_constraints` is a `ValueError`, and so is an argument
    of `log_prob` or `cdf` outside the `support`. A quantity with no formula raises `NotImplementedError`.
    """

    has_rsample: Any = False
    has_enumerate_support: Any = False
    _validate_args = __debug__

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Sets what `validate_args` is unless told. It starts as True, or as False under `python -O`."""
        if value not in (True, False):
            raise _core.ValueError(f"set_default_validate_args: expected a bool, not {value!r}")
        Distribution._validate_args = value

    def __init__(
        self, batch_shape: Sequence[int] = (), event_shape: Sequence[int] = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            self._validate_parameters()
        super().__init__()

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one outcome."""
        return self._event_shape

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        """The constraint of each parameter, by its name."""
        raise self._no_formula("arg_constraints")

    @property
    def support(self) -> Any:
        """The constraint that samples satisfy."""
        raise self._no_formula("support")

    @property
    def mean(self) -> Tensor:
        """The mean of each element of an event; NaN where there is none."""
        raise self._no_formula("mean")

    @property
    def mode(self) -> Tensor:
        """The most likely outcome."""
        raise self._no_formula("mode")

    @property
    def variance(self) -> Tensor:
        """The variance of each element of an event."""
        raise self._no_formula("variance")

    @property
    def stddev(self) -> Tensor:
        """The square root of `variance`."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws with no gradient history."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws through which gradients reach the parameters, if `has_rsample`."""
        raise self._no_formula("rsample")

    def sample_n(self, n: int) -> Tensor:
        """`sample((n,))`."""
        return self.sample(Size((n,)))

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density or mass at each event of `value`."""
        raise self._no_formula("log_prob")

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of an outcome up to `value`."""
        raise self._no_formula("cdf")

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        raise self._no_formula("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Every outcome, along a new first dimension. Unless `expand`, the batch's dimensions have size 1."""
        raise self._no_formula("enumerate_support")

    def entropy(self) -> Tensor:
        """The entropy in nats."""
        raise self._no_formula("entropy")

    def perplexity(self) -> Tensor:
        """The exponential of `entropy`."""
        return self.entropy().exp()

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        """The same distribution with a larger batch, which copies no parameter.

        A subclass with its own `__init__` overrides this, and passes its new object on as `_instance`.
        """
        raise self._no_formula("expand")

    def _no_formula(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__}: has no formula for {what}")

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _declared(self, name: str) -> Any:
        try:
            return getattr(self, name)
        except NotImplementedError:
            warnings.warn(
                f"{type(self).__name__} has no {name}: define that, or pass validate_args=False", stacklevel=4
            )
            return None

    def _validate_parameters(self) -> None:
        for name, constraint in (self._declared("arg_constraints") or {}).items():
            if not constraints.is_dependent(constraint) and (name in vars(self) or not _is_lazy(self, name)):
                _native.check_within(type(self).__name__, name, _core.as_tensor(getattr(self, name)), constraint)

    def _validate_sample(self, value: Tensor) -> None:
        owner = type(self).__name__
        if not isinstance(value, Tensor):
            raise _core.ValueError(f"{owner}: a value must be a tensor, not {type(value).__name__}")
        _native.check_sample_shape(owner, self._batch_shape, self._event_shape, value)
        if (support := self._declared("support")) is not None:
            _native.check_within(owner, "a value", value, support)

    def _get_checked_instance(self, cls: type["Distribution"], _instance: Any = None) -> Any:
        if _instance is not None:
            return _instance
        if type(self).__init__ is not cls.__init__:
            raise NotImplementedError(f"{type(self).__name__}: has its own __init__, so it needs its own expand")
        return self.__new__(type(self))

    def __repr__(self) -> str:
        held = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        shown = (f"{name}: {x.shape if isinstance(x, Tensor) and x.numel() != 1 else x}" for name, x in held.items())
        return f"{type(self).__name__}({', '.join(shown)})"
