"""Maps with an inverse and the determinant of their Jacobian."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from .. import _core
from .._core import Size, Tensor
from .._core import distributions as _native
from . import constraints
from .constraints import _rebuilt
from .utils import broadcast_all

if TYPE_CHECKING:
    from .distribution import Distribution

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "CatTransform",
    "ComposeTransform",
    "CorrCholeskyTransform",
    "CumulativeDistributionTransform",
    "ExpTransform",
    "IndependentTransform",
    "LowerCholeskyTransform",
    "PositiveDefiniteTransform",
    "PowerTransform",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StackTransform",
    "StickBreakingTransform",
    "TanhTransform",
    "Transform",
    "identity_transform",
]


class Transform:
    """A map between two sets.

    A subclass sets `domain`, `codomain` and `bijective`, and defines `_call`, `_inverse` and `log_abs_det_jacobian`.
    With a `cache_size` of 1 it remembers its latest argument and result, so the inverse of that very result is exact.
    """

    bijective: Any = False
    domain: Any
    codomain: Any

    def __init__(self, cache_size: int = 0) -> None:
        self._start_cache(cache_size)
        super().__init__()

    def _start_cache(self, cache_size: int) -> None:
        if cache_size not in (0, 1):
            raise _core.ValueError(f"{type(self).__name__}: cache_size must be 0 or 1, not {cache_size}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = (None, None)

    @property
    def event_dim(self) -> int:
        """How many last dimensions make one event, if the domain and the codomain agree on that."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise _core.ValueError(f"{type(self).__name__}: its domain and its codomain each have their own event_dim")
        return int(self.domain.event_dim)

    @property
    def inv(self) -> "Transform":
        """The inverse map."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Tensor | int:
        """1 where a map of numbers increases, and -1 where it decreases."""
        raise NotImplementedError(f"{type(self).__name__}: does not define sign")

    def with_cache(self, cache_size: int = 1) -> "Transform":
        """The same map with this `cache_size`."""
        if cache_size == self._cache_size:
            return self
        twin = copy.copy(self)
        twin._start_cache(cache_size)
        return twin

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        known: tuple[Tensor, Tensor] = self._cached_x_y
        if known[0] is not x:
            known = self._cached_x_y = x, self._call(x)
        return known[1]

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        known: tuple[Tensor, Tensor] = self._cached_x_y
        if known[1] is not y:
            known = self._cached_x_y = self._inverse(y), y
        return known[0]

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__}: does not define _call")

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__}: does not define _inverse")

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """`log |det dy/dx|` for each event, where `y` is the image of `x`."""
        raise NotImplementedError(f"{type(self).__name__}: does not define log_abs_det_jacobian")

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of a result, from that of an argument."""
        return shape

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        """The shape of an argument, from that of a result."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _InverseTransform(Transform):
    def __init__(self, transform: Transform) -> None:
        super().__init__(transform._cache_size)
        self._inv = transform

    domain = property(lambda self: self._inv.codomain)
    codomain = property(lambda self: self._inv.domain)
    bijective = property(lambda self: self._inv.bijective)

    @property
    def inv(self) -> Transform:
        return self._inv

    @property
    def sign(self) -> Tensor | int:
        return self._inv.sign

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def __call__(self, x: Tensor) -> Tensor:
        return self._inv._inv_call(x)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return self._inv.forward_shape(shape)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _InverseTransform) and self._inv == other._inv

    def __repr__(self) -> str:
        return f"_InverseTransform({self._inv!r})"


class _BuiltIn(Transform):
    """One whose formulas are the library's."""

    def _built(self) -> _native.Transform:
        raise NotImplementedError

    domain = constraints.dependent_property(lambda self: _rebuilt(self._built().domain()), is_discrete=False)
    codomain = constraints.dependent_property(lambda self: _rebuilt(self._built().codomain()), is_discrete=False)
    bijective = property(lambda self: self._built().bijective())

    @property
    def sign(self) -> Any:
        return self._built().sign()

    def _call(self, x: Tensor) -> Tensor:
        return self._built().forward(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._built().inverse(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self._built().log_abs_det_jacobian(x, y)

    def forward_shape(self, shape: Sequence[int]) -> Any:
        return self._built().forward_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Any:
        return self._built().inverse_shape(shape)

    def __eq__(self, other: object) -> bool:
        # A subclass may have changed the map, so it equals only its own kind.
        return self is other or (type(other) is type(self) and self._has_arguments_of(other))

    def _has_arguments_of(self, other: Any) -> bool:
        return self._built().equals(other._built())

    def __hash__(self) -> int:
        return hash(type(self))


class _Simple(_BuiltIn):
    """One that takes no arguments, and that the library knows by the name of its class."""

    _map: ClassVar[_native.Transform]

    def __init_subclass__(cls) -> None:
        if _Simple in cls.__bases__:
            cls._map = _native.simple_transform(cls.__name__)
            cls.domain, cls.codomain = _rebuilt(cls._map.domain()), _rebuilt(cls._map.codomain())
            cls.bijective = cls._map.bijective()  # type: ignore[assignment]

    def _built(self) -> _native.Transform:
        return self._map


class ExpTransform(_Simple):
    """`exp(x)`."""


class SigmoidTransform(_Simple):
    """`sigmoid(x)`, kept strictly between 0 and 1."""


class SoftplusTransform(_Simple):
    """`log(1 + exp(x))`."""


class TanhTransform(_Simple):
    """`tanh(x)`. It rounds to ±1 early, so give it a `cache_size` of 1."""


class AbsTransform(_Simple):
    """`abs(x)`, which is not bijective."""


class SoftmaxTransform(_Simple):
    """`softmax(x)`, which is not bijective."""


class StickBreakingTransform(_Simple):
    """A bijection from vectors to the simplex with one more element."""


class LowerCholeskyTransform(_Simple):
    """The lower triangle of a matrix, with `exp` of its diagonal."""


class PositiveDefiniteTransform(_Simple):
    """`LowerCholeskyTransform` times its transpose. The inverse needs a factorisation, and is not implemented."""


class CorrCholeskyTransform(_Simple):
    """A bijection from `n (n - 1) / 2` numbers to the Cholesky factor of a correlation matrix of size `n`."""


class AffineTransform(_BuiltIn):
    """`loc + scale * x`, for events of `event_dim` dimensions."""

    def __init__(self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    def _built(self) -> _native.Transform:
        return _native.affine_transform(self.loc, self.scale, self._event_dim)


class PowerTransform(_BuiltIn):
    """`x ** exponent`, for a positive `x`."""

    def __init__(self, exponent: Tensor | float, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    def _built(self) -> _native.Transform:
        return _native.power_transform(self.exponent)


class ReshapeTransform(_BuiltIn):
    """Gives each event another shape."""

    def __init__(self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        self._built()

    def _built(self) -> _native.Transform:
        return _native.reshape_transform(self.in_shape, self.out_shape)


class CumulativeDistributionTransform(_BuiltIn):
    """The `cdf` of a distribution."""

    def __init__(self, distribution: "Distribution", cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    def _built(self) -> _native.Transform:
        return _native.cumulative_transform(self.distribution)


def _with_caches(parts: Sequence[Transform], cache_size: int) -> list[Transform]:
    for part in parts:
        if not isinstance(part, Transform):
            raise _core.ValueError(f"expected a Transform, not {type(part).__name__}")
    return [part.with_cache(cache_size) if cache_size else part for part in parts]


class ComposeTransform(_BuiltIn):
    """Each of `parts` in turn; with none, the identity."""

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = _with_caches(parts, cache_size)

    def _built(self) -> _native.Transform:
        return _native.compound_transform("compose", self.parts, 0, ())

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self if cache_size == self._cache_size else ComposeTransform(self.parts, cache_size)

    def _has_arguments_of(self, other: Any) -> bool:
        return bool(self.parts == other.parts)

    def __repr__(self) -> str:
        parts = ",\n    ".join(map(repr, self.parts))
        return f"{type(self).__name__}(\n    {parts}\n)"


identity_transform = ComposeTransform([])


class IndependentTransform(_BuiltIn):
    """A transform with more dimensions in each event, over which its `log_abs_det_jacobian` is summed."""

    def __init__(self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.base_transform,) = _with_caches([base_transform], cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    def _built(self) -> _native.Transform:
        return _native.compound_transform("independent", [self.base_transform], self.reinterpreted_batch_ndims, ())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform!r}, {self.reinterpreted_batch_ndims})"


class CatTransform(_BuiltIn):
    """Each of `tseq` for its length along `dim`; 1 unless told."""

    def __init__(
        self, tseq: Sequence[Transform], dim: int = 0, lengths: Sequence[int] | None = None, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = _with_caches(tseq, cache_size), dim
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        self.length = sum(self.lengths)
        self._built()

    def _built(self) -> _native.Transform:
        return _native.compound_transform("cat", self.transforms, self.dim, self.lengths)


class StackTransform(_BuiltIn):
    """Each of `tseq` for its place along `dim`."""

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = _with_caches(tseq, cache_size), dim

    def _built(self) -> _native.Transform:
        return _native.compound_transform("stack", self.transforms, self.dim, ())
