"""The distributions that are made of others."""

from collections.abc import Sequence
from typing import Any, Self

from .. import _core
from .._core import Size, Tensor
from .._core import distributions as _native
from ._built_in import _BuiltIn, own_support
from ._discrete import Categorical
from .distribution import Distribution
from .transforms import ComposeTransform, Transform


class Independent(_BuiltIn):
    """A distribution with its last batch dimensions counted as part of each event."""

    def __init__(
        self, base_distribution: Distribution, reinterpreted_batch_ndims: int, validate_args: bool | None = None
    ) -> None:
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        batch_shape, event_shape = self._built().shapes()
        super().__init__(batch_shape, event_shape, validate_args)

    def _built(self) -> _native.Distribution:
        return _native.independent(self.base_dist, self.reinterpreted_batch_ndims)

    has_rsample = property(lambda self: self._built().has_rsample())
    has_enumerate_support = property(lambda self: self._built().has_enumerate_support())

    def _validate_sample(self, value: Tensor) -> None:
        """The base validates for itself."""

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        base = self.base_dist.expand(Size((*batch_shape, *self.event_shape[: self.reinterpreted_batch_ndims])))
        return self._with_attributes({"base_dist": base, "_batch_shape": Size(batch_shape)}, _instance)

    def __class_getitem__(cls, _: object) -> type[Self]:
        return cls

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"


class TransformedDistribution(_BuiltIn):
    """The distribution of samples of a base after each of `transforms` in turn."""

    support = own_support(is_discrete=False)
    base_dist: Any
    transforms: Any

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = ComposeTransform(transforms if isinstance(transforms, Sequence) else [transforms]).parts
        base = base_distribution
        base_batch_shape, reinterpreted, batch_shape, event_shape = _native.transformed_shapes(
            self.transforms, base.batch_shape, base.event_shape
        )
        if base_batch_shape != base.batch_shape:
            base = base.expand(base_batch_shape)
        self.base_dist = Independent(base, reinterpreted) if reinterpreted else base
        super().__init__(batch_shape, event_shape, validate_args)

    def _built(self) -> _native.Distribution:
        return _native.transformed(self.base_dist, self.transforms, self._batch_shape, self._event_shape)

    has_rsample = property(lambda self: self.base_dist.has_rsample)

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        shape = ComposeTransform(self.transforms).inverse_shape((*batch_shape, *self.event_shape))
        base = self.base_dist.expand(shape[: len(shape) - len(self.base_dist.event_shape)])
        return self._with_attributes({"base_dist": base, "_batch_shape": Size(batch_shape)}, _instance)


class MixtureSameFamily(_BuiltIn):
    """Draws from the place along the last batch dimension of the components that a `Categorical` picks."""

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Distribution, validate_args: bool | None = None
    ) -> None:
        if not isinstance(mixture_distribution, Categorical) or not isinstance(component_distribution, Distribution):
            kinds = f"{type(mixture_distribution).__name__} and {type(component_distribution).__name__}"
            raise _core.ValueError(f"MixtureSameFamily: takes a Categorical and a Distribution, not {kinds}")
        self.mixture_distribution, self.component_distribution = mixture_distribution, component_distribution
        batch_shape, event_shape = self._built().shapes()
        super().__init__(batch_shape, event_shape, validate_args)

    def _built(self) -> _native.Distribution:
        return _native.mixture(self.mixture_distribution, self.component_distribution)

    def expand(self, batch_shape: Sequence[int], _instance: Any = None) -> Self:
        components = self.component_distribution
        attributes = {
            "mixture_distribution": self.mixture_distribution.expand(batch_shape),
            "component_distribution": components.expand(Size((*batch_shape, components.batch_shape[-1]))),
            "_batch_shape": Size(batch_shape),
        }
        return self._with_attributes(attributes, _instance)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(\n  {self.mixture_distribution},\n  {self.component_distribution})"
