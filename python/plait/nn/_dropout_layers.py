"""The dropout layers. `stateless` offers them."""

from .. import _core
from .._core import Tensor
from . import functional as F
from ._layer import _Configured


class _Dropout(_Configured):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise _core.ValueError(f"{type(self).__name__}: p must be within [0, 1], not {p}")
        self.inplace, self.p = inplace, p


class Dropout(_Dropout):
    """In training, multiplies each element by 0 with probability `p`, and else by `1 / (1 - p)`."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_Dropout):
    """In training, drops whole channels of `[batch, channels, length]`."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """In training, drops whole channels of `[batch, channels, height, width]`."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, self.p, self.training, self.inplace)


class Dropout3d(_Dropout):
    """In training, drops whole channels of `[batch, channels, depth, height, width]`."""

    def forward(self, input: Tensor) -> Tensor:
        return F.dropout3d(input, self.p, self.training, self.inplace)


class AlphaDropout(_Dropout):
    """In training, a dropout that keeps a mean of 0 and a variance of 1. As in PyTorch, it is never in place."""

    def forward(self, input: Tensor) -> Tensor:
        return F.alpha_dropout(input, self.p, self.training)


class FeatureAlphaDropout(_Dropout):
    """In training, `AlphaDropout` of whole channels."""

    def forward(self, input: Tensor) -> Tensor:
        return F.feature_alpha_dropout(input, self.p, self.training)
