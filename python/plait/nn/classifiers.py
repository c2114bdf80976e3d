"""Last layers that include their loss."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import plait._core.layers as native

from .._core import Tensor
from . import functional as F
from ._layer import Device, DType, _Configured
from ._linear_loss import LinearCrossEntropyOptions
from .containers import ModuleList, Sequential
from .linear import Linear
from .module import Module


class OutputAndLoss(NamedTuple):
    """The log-probability of each target, and minus their mean."""

    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A cheap softmax over many classes, which are sorted from common to rare.

    `head` scores those below the first cutoff. Each cutoff starts a cluster, which its layer of `tail` scores only for
    the rows whose target is in it, through `div_value` times fewer features than the one before. A call gives the pair
    `(output, loss)`: the log-probability of each target, and minus their mean.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in_features, self.n_classes, self.div_value, self.head_bias = in_features, n_classes, div_value, head_bias
        self.cutoffs = native.adaptive_ends(list(cutoffs), n_classes)
        self.shortlist_size, self.n_clusters = self.cutoffs[0], len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for cluster, (start, end) in enumerate(itertools.pairwise(self.cutoffs)):
            width = native.adaptive_width(cluster, in_features, div_value)
            narrowing = Linear(in_features, width, False, device, dtype)
            self.tail.append(Sequential(narrowing, Linear(width, end - start, False, device, dtype)))

    def reset_parameters(self) -> None:
        """Draws the starting values again."""
        for layer in self.modules():
            if isinstance(layer, Linear):
                layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> OutputAndLoss:
        return OutputAndLoss(*native.adaptive_loss(self.cutoffs, self.head, self.tail, input_, target_))

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probability of every class, for each row of a matrix."""
        return native.adaptive_log_prob(self.cutoffs, self.head, self.tail, input)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class for each row of a matrix."""
        return native.adaptive_predict(self.cutoffs, self.head, self.tail, input)


class LinearCrossEntropyLoss(_Configured):
    """`linear_cross_entropy`, with the weight and bias of `linear`. `weight` is a buffer of class weights."""

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: Device = None,
        dtype: DType = None,
        reduction: str = "mean",
        weight: Tensor | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: LinearCrossEntropyOptions | None = None,
    ) -> None:
        super().__init__()
        self.num_classes, self.out_features, self.options = num_classes, out_features, options
        self.reduction, self.ignore_index, self.label_smoothing = reduction, ignore_index, label_smoothing
        self.register_buffer("weight", weight)
        self.linear = Linear(in_features, num_classes * math.prod(out_features), bias, device, dtype)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        logits, bias = (self.num_classes, *self.out_features), self.linear.bias
        return F.linear_cross_entropy(
            input,
            self.linear.weight.reshape(*logits, self.linear.in_features),
            target,
            linear_bias=None if bias is None else bias.reshape(logits),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            options=self.options,
        )
