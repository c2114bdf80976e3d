"""Reads results out of either library, and says where two of them differ."""

import enum
import math
from dataclasses import dataclass

import numpy as np

from inputs import EPSILON

# Each library's functions are within 4 units in the last place, and a unit is at most one epsilon of the value.
EPSILONS = 4
# By how much an operation multiplies the rounding of a step within it. Half precision takes its steps in float32.
ILL_CONDITIONED = {
    "erfinv": 8,  # its slope, exp(y²), multiplies the error of y by 2y²
    "lgamma": 2,  # near 1.5 its slope is the difference of two sums near 3
    "gelu": 4,  # the slope of its tanh form multiplies the error of 1 - tanh² by a cubic
    # A rounded difference is divided by a deviation or a length that may be nearly 0.
    **dict.fromkeys(("layer_norm", "rms_norm", "group_norm", "batch_norm", "cosine_similarity"), 64),
    "softmax": 4,  # exp multiplies the error of x - max(x) by that difference, and thousands are then summed
    "log_softmax": 4,
    "prod": 8,  # equal factors round alike, so their errors grow with their number and not with its root
    "cumprod": 8,
}
SMALLEST_NORMAL = {"float16": 2.0**-14, "bfloat16": 2.0**-126, "float32": 2.0**-126, "float64": 2.0**-1022}
# The Kolmogorov-Smirnov bound that two samples of one distribution exceed once in 10^8 comparisons.
KOLMOGOROV = math.sqrt(-math.log(1e-8 / 2) / 2)


class Match(enum.Enum):
    """How closely floating values must agree. Integers and bools always agree exactly, unless they are drawn."""

    EXACT = "the same numbers, with the same signs of zero"
    ROUNDED = "within a few epsilons of each value, with the same signs of zero"
    CANCELLING = "within a few epsilons of each value or of its terms, which are of the order of 1"
    SUMMED = "within a few epsilons of the largest value, times the root of the number of terms"
    DRAWN = "from the same distribution"
    UNSET = "any values"


@dataclass(frozen=True)
class Reading:
    """A tensor's contents."""

    values: np.ndarray
    dtype: str
    requires_grad: bool

    def __repr__(self):
        return f"<{self.dtype} {self.values.shape} {self.values.tolist() if self.values.size <= 24 else '...'}>"


def read(xp, value, label):
    """Yields the tensors and plain values within `value`, each with a label."""
    if isinstance(value, xp.Tensor):
        name = str(value.dtype).removeprefix("torch.")
        plain = value.detach().float() if name == "bfloat16" else value.detach()
        yield label, Reading(np.array(plain.numpy()), name, value.requires_grad)
    elif isinstance(value, tuple | list):
        yield label, f"{'list' if isinstance(value, list) else 'tuple'} of {len(value)}"
        for place, item in enumerate(value):
            yield from read(xp, item, f"{label}[{place}]")
    else:
        yield label, repr(value).removeprefix(f"{xp.__name__}.")


def distributions_differ(got, want):
    got, want = (np.sort(x.astype("float64"), axis=None) for x in (got, want))
    both = np.concatenate([got, want])
    gap = np.abs(np.searchsorted(got, both, "right") - np.searchsorted(want, both, "right")).max(initial=0)
    return gap > KOLMOGOROV * math.sqrt(2 * want.size)


def tolerance(want, match, dtype, terms):
    size = np.abs(np.where(np.isfinite(want), want, 0))
    if match is Match.SUMMED:
        size = max(size.max(initial=0), 1) * math.sqrt(terms)
    floor = 1 if match is Match.CANCELLING else SMALLEST_NORMAL[dtype]
    return 0 if match is Match.EXACT else EPSILONS * EPSILON[dtype] * (size + floor)


def mismatches(got, want, match, dtype, terms, slack):
    """Which elements differ, for values that were computed in `dtype`."""
    if match in (Match.DRAWN, Match.UNSET):
        return np.full(want.shape, match is Match.DRAWN and distributions_differ(got, want))
    if got.tobytes() == want.tobytes():
        return np.zeros(want.shape, bool)
    if want.dtype.kind != "f":
        return np.asarray(got != want)
    got, want = got.astype("float64"), want.astype("float64")
    with np.errstate(invalid="ignore", over="ignore"):
        close = (got == want) | (np.abs(got - want) <= slack * tolerance(want, match, dtype, terms))
    if match in (Match.EXACT, Match.ROUNDED):
        close &= (got != 0) | (want != 0) | (np.signbit(got) == np.signbit(want))
    return np.asarray(~(close | (np.isnan(got) & np.isnan(want))))
