"""Continuous stand-ins for choices, through which gradients flow."""

from typing import Any

from .._core import Tensor
from . import constraints
from ._built_in import _WithChances
from ._compounds import TransformedDistribution
from .transforms import ExpTransform, SigmoidTransform


class LogitRelaxedBernoulli(_WithChances, is_family=True):
    """The logit of a RelaxedBernoulli number."""

    temperature: Tensor

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, temperature, probs, logits)


class ExpRelaxedCategorical(_WithChances, is_family=True):
    """The logarithm of a RelaxedOneHotCategorical vector."""

    temperature: Tensor

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, temperature, probs, logits)


class _Relaxed(TransformedDistribution):
    has_rsample: Any = True
    temperature = property(lambda self: self.base_dist.temperature, doc="The lower, the nearer to a hard choice.")
    probs = property(lambda self: self.base_dist.probs, doc="The probabilities of that choice.")
    logits = property(lambda self: self.base_dist.logits, doc="Its logits.")

    def _validate_parameters(self) -> None:
        """The base has done that."""


class RelaxedBernoulli(_Relaxed):
    """A Bernoulli number softened to lie between 0 and 1."""

    arg_constraints = LogitRelaxedBernoulli.arg_constraints
    support = constraints.unit_interval

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            LogitRelaxedBernoulli(temperature, probs, logits, validate_args), SigmoidTransform(), validate_args
        )


class RelaxedOneHotCategorical(_Relaxed):
    """A softened OneHotCategorical vector: the Gumbel-softmax distribution."""

    arg_constraints = ExpRelaxedCategorical.arg_constraints
    support = constraints.simplex

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(
            ExpRelaxedCategorical(temperature, probs, logits, validate_args), ExpTransform(), validate_args
        )
