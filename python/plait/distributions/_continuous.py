"""Continuous distributions of single numbers."""

from .._core import Tensor, ones_like, zeros_like
from . import constraints
from ._built_in import _Member, _WithChances, own_support
from ._compounds import TransformedDistribution
from .distribution import Distribution
from .exp_family import ExponentialFamily
from .transforms import AbsTransform, AffineTransform, ExpTransform, PowerTransform, Transform
from .utils import lazy_property


class Normal(_Member, ExponentialFamily, is_family=True):
    """The bell curve with mean `loc` and standard deviation `scale`."""

    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, loc, scale)


class Cauchy(_Member, is_family=True):
    """The ratio of two normal numbers; half of its mass lies within `scale` of `loc`."""

    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, loc, scale)


class Laplace(_Member, is_family=True):
    """A density that falls exponentially on both sides of `loc`."""

    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, loc, scale)


class StudentT(_Member, is_family=True):
    """A bell with heavy tails, and `df` degrees of freedom."""

    df: Tensor
    loc: Tensor
    scale: Tensor

    def __init__(
        self,
        df: Tensor | float,
        loc: Tensor | float = 0.0,
        scale: Tensor | float = 1.0,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, df, loc, scale)


class Uniform(_Member, is_family=True):
    """A constant density on [low, high)."""

    low: Tensor
    high: Tensor
    support = own_support(is_discrete=False, event_dim=0)

    def __init__(self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, low, high)

    @property
    def arg_constraints(self) -> dict[str, constraints.Constraint]:
        return {"low": constraints.less_than(self.high), "high": constraints.greater_than(self.low)}


class Gumbel(_Member, TransformedDistribution, is_family=True):
    """The limit of the largest of many light-tailed numbers."""

    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, loc, scale)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Uniform(zeros_like(self.loc), 1, validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [ExpTransform().inv, AffineTransform(0, -1), ExpTransform().inv, AffineTransform(self.loc, -self.scale)]


class VonMises(_Member, is_family=True):
    """An angle around `loc`, drawn within [-pi, pi). Its variance is the circular one."""

    loc: Tensor
    concentration: Tensor

    def __init__(self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, loc, concentration)


class GeneralizedPareto(_Member, is_family=True):
    """The excess over the threshold `loc`, whose tail has the shape `concentration`."""

    loc: Tensor
    scale: Tensor
    concentration: Tensor
    support = own_support(is_discrete=False, event_dim=0)

    def __init__(
        self,
        loc: Tensor | float,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, loc, scale, concentration)

    def log_survival_function(self, value: Tensor) -> Tensor:
        """`log(1 - cdf(value))`, accurate far into the tail."""
        return self._built().pareto_log_survival(self._checked(value))

    def log_cdf(self, value: Tensor) -> Tensor:
        """The logarithm of `cdf`."""
        return self.cdf(value).log()


class Exponential(_Member, ExponentialFamily, is_family=True):
    """The wait for an event that comes at a constant `rate`."""

    rate: Tensor

    def __init__(self, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, rate)


class Gamma(_Member, ExponentialFamily, is_family=True):
    """The wait for `concentration` such events."""

    concentration: Tensor
    rate: Tensor

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, concentration, rate)


class InverseGamma(_Member, TransformedDistribution, is_family=True):
    """The reciprocal of a Gamma number."""

    concentration: Tensor
    rate: Tensor

    def __init__(self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, concentration, rate)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Gamma(self.concentration, self.rate, validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [PowerTransform(self.rate.new_full((), -1))]


class FisherSnedecor(_Member, is_family=True):
    """The F distribution: the ratio of two estimates of a variance."""

    df1: Tensor
    df2: Tensor

    def __init__(self, df1: Tensor | float, df2: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, df1, df2)


class LogNormal(_Member, TransformedDistribution, is_family=True):
    """The exponential of a Normal number."""

    loc: Tensor
    scale: Tensor

    def __init__(self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, loc, scale)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Normal(self.loc, self.scale, validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [ExpTransform()]


class HalfNormal(_Member, TransformedDistribution, is_family=True):
    """The magnitude of a Normal number around 0."""

    scale: Tensor

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, scale)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Normal(0, self.scale, validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [AbsTransform()]


class HalfCauchy(_Member, TransformedDistribution, is_family=True):
    """The magnitude of a Cauchy number around 0."""

    scale: Tensor

    def __init__(self, scale: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, scale)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Cauchy(0, self.scale, validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [AbsTransform()]


class Pareto(_Member, TransformedDistribution, is_family=True):
    """A power law with the index `alpha`, from `scale` upwards."""

    scale: Tensor
    alpha: Tensor
    support = own_support(is_discrete=False, event_dim=0)

    def __init__(self, scale: Tensor | float, alpha: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, scale, alpha)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Exponential(self.alpha, validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [ExpTransform(), AffineTransform(0, self.scale)]


class Weibull(_Member, TransformedDistribution, is_family=True):
    """A lifetime whose hazard is a power of the age."""

    scale: Tensor
    concentration: Tensor

    def __init__(self, scale: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None) -> None:
        self._set_up(validate_args, scale, concentration)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Exponential(ones_like(self.scale), validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)]


class Beta(_Member, ExponentialFamily, is_family=True):
    """A probability; the concentrations pull it towards 1 and towards 0."""

    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self, concentration1: Tensor | float, concentration0: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self._set_up(validate_args, concentration1, concentration0)


class Kumaraswamy(_Member, TransformedDistribution, is_family=True):
    """A relative of Beta whose `cdf` is elementary."""

    concentration1: Tensor
    concentration0: Tensor

    def __init__(
        self, concentration1: Tensor | float, concentration0: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self._set_up(validate_args, concentration1, concentration0)

    @lazy_property
    def base_dist(self) -> Distribution:
        return Uniform(zeros_like(self.concentration0), 1, validate_args=False)

    @lazy_property
    def transforms(self) -> list[Transform]:
        return [
            PowerTransform(1 / self.concentration0),
            AffineTransform(1, -1),
            PowerTransform(1 / self.concentration1),
        ]


class ContinuousBernoulli(_WithChances, ExponentialFamily, is_family=True):
    """A density on [0, 1] in proportion to `exp(logits * x)`. `lims` changes nothing: it is accurate everywhere."""

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._set_up(validate_args, probs, logits)


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal numbers."""

    arg_constraints = {"df": constraints.positive}  # noqa: RUF012

    def __init__(self, df: Tensor | float, validate_args: bool | None = None) -> None:
        super().__init__(df / 2, 0.5, validate_args)

    @property
    def df(self) -> Tensor:
        """The degrees of freedom."""
        return 2 * self.concentration
