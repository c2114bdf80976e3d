"""Continuous distributions of vectors and matrices."""

from collections.abc import Sequence
from typing import Any, Self

from .. import _core
from .._core import Tensor
from .._core import distributions as _native
from . import constraints
from ._built_in import _Member
from ._compounds import TransformedDistribution
from ._continuous import Normal
from .distribution import Distribution
from .exp_family import ExponentialFamily
from .transforms import (
    StickBreakingTransform,
)
from .utils import lazy_property


class Dirichlet(_Member, ExponentialFamily, is_family=True):
    """A vector of probabilities, along the last dimension of `concentration`."""

    concentration: Tensor

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, concentration)


class LKJCholesky(_Member, is_family=True):
    """The Cholesky factor of a correlation matrix; uniform over those at a `concentration` of 1."""

    dim: int
    concentration: Tensor

    def __init__(self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, dim, concentration)


class LogisticNormal(TransformedDistribution):
    """A Normal vector, taken to the simplex by `StickBreakingTransform`."""

    arg_constraints = Normal.arg_constraints
    support = constraints.simplex
    has_rsample: Any = True
    loc = property(lambda self: self.base_dist.base_dist.loc, doc="The mean of that vector.")
    scale = property(lambda self: self.base_dist.base_dist.scale, doc="Its standard deviation.")

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        base = Normal(loc, scale, validate_args)
        super().__init__(base if base.batch_shape else base.expand([1]), StickBreakingTransform(), validate_args)


class MultivariateNormal(_Member, is_family=True):
    """A normal vector whose covariance is the lower triangular `scale_tril` times its transpose.

    Giving `covariance_matrix` or `precision_matrix` instead would need a factorisation, and is not implemented.
    """

    loc: Tensor
    _unbroadcasted_scale_tril: Tensor

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        if sum(matrix is not None for matrix in (covariance_matrix, precision_matrix, scale_tril)) != 1:
            raise _core.ValueError("MultivariateNormal: give one of covariance_matrix, precision_matrix and scale_tril")
        if scale_tril is None:
            raise NotImplementedError(
                "MultivariateNormal: a covariance or a precision needs a matrix factorisation, and plait has none yet; "
                "give scale_tril, which for a diagonal covariance is its square root"
            )
        vars(self).update(self._renamed(_native.prepare(self._family, (loc, scale_tril))))
        Distribution.__init__(self, self._batch_shape, self._event_shape, validate_args)

    @staticmethod
    def _renamed(attributes: dict[str, Any]) -> dict[str, Any]:
        """The library keeps a matrix that the batch shares just once."""
        return {"_unbroadcasted_scale_tril" if name == "scale_tril" else name: x for name, x in attributes.items()}

    def _built(self) -> _native.Distribution:
        return _native.member(self._family, vars(self) | {"scale_tril": self._unbroadcasted_scale_tril})

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        return self._with_attributes(self._renamed(self._built().expanded_attributes(batch_shape)), _instance)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._unbroadcasted_scale_tril.expand(*self.batch_shape, -1, -1)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._built().parameter("covariance_matrix")

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._built().parameter("precision_matrix")
