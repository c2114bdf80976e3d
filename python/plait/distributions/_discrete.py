"""Distributions of counts and of choices."""

from .._core import Tensor
from ._built_in import _Member, _WithChances, own_support
from .exp_family import ExponentialFamily


class Bernoulli(_WithChances, ExponentialFamily, is_family=True):
    """1 with the probability `probs`, else 0."""

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, probs, logits)


class Binomial(_WithChances, is_family=True):
    """The successes in `total_count` trials."""

    total_count: Tensor
    support = own_support(is_discrete=True, event_dim=0)

    def __init__(
        self,
        total_count: Tensor | float = 1,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, total_count, probs, logits)


class NegativeBinomial(_WithChances, is_family=True):
    """The successes before `total_count` failures."""

    total_count: Tensor

    def __init__(
        self,
        total_count: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, total_count, probs, logits)


class Geometric(_WithChances, is_family=True):
    """The failures before the first success."""

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, probs, logits)


class Poisson(_Member, ExponentialFamily, is_family=True):
    """The count of events that come at a constant `rate`."""

    rate: Tensor

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, rate)


class Categorical(_WithChances, is_family=True):
    """An int64 place along the last dimension of weights, which need not add up to 1."""

    support = own_support(is_discrete=True, event_dim=0)

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._set_up(validate_args, probs, logits)


class OneHotCategorical(_WithChances, is_family=True):
    """A Categorical place, as a vector with a 1 there."""

    def __init__(
        self, probs: Tensor | None = None, logits: Tensor | None = None, validate_args: bool | None = None
    ) -> None:
        self._set_up(validate_args, probs, logits)


class OneHotCategoricalStraightThrough(OneHotCategorical, is_family=True):
    """A OneHotCategorical whose `rsample` has the gradient of `probs`."""


class Multinomial(_WithChances, is_family=True):
    """How often each place comes up in `total_count` Categorical draws."""

    total_count: int
    support = own_support(is_discrete=True, event_dim=1)

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, total_count, probs, logits)
