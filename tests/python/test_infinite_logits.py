"""An infinite logit that has no share in a loss is like a very large one, in the loss and in its gradients."""

import math

import numpy as np
import pytest

import plait
import plait.nn.functional as F

INF = math.inf
T = plait.tensor
LOGITS = [[-INF, 0.5, -1.0], [2.0, -INF, -INF], [-INF, -INF, -INF]]
SHARES = [[0.0, 0.25, 0.75], [1.0, 0.0, 0.0], [0.0, 0.0, 0.0]]
SIGNED = [[-INF, INF, 0.5], [INF, -2.0, -INF]]
BITS = [[0.0, 1.0, 0.25], [1.0, 1.0, 0.0]]
FORBIDDEN = [[-INF, 0.5, -1.0], [-INF, 2.0, 1.0]]

# Each is a loss, and its operands.
CASES = {
    "probabilities": (lambda x: F.cross_entropy(x, T(SHARES).to(x.dtype)), LOGITS),
    "a teacher's probabilities": (lambda x, t: F.cross_entropy(x, t.softmax(1)), LOGITS[:2], LOGITS[:2]),
    "weighted probabilities": (lambda x, w: F.cross_entropy(x, T(SHARES).to(x.dtype), w), LOGITS, [1.0, 2.0, 3.0]),
    "an ignored row": (lambda x, w: F.cross_entropy(x, T([1, 0, -100]), w), LOGITS, [1.0, 2.0, 3.0]),
    "a class of no weight": (lambda x: F.cross_entropy(x, T([0, 1]), x.new_tensor([0, 1, 2])), FORBIDDEN),
    "the same in nll_loss": (lambda x: F.nll_loss(x, T([0, 1]), x.new_tensor([0, 1, 2])), FORBIDDEN),
    "smoothing over a class of no weight": (
        lambda x: F.cross_entropy(x, T([2, 1]), x.new_tensor([0, 1, 2]), label_smoothing=0.2),
        FORBIDDEN,
    ),
    "the same with probabilities": (
        lambda x: F.cross_entropy(x, x.new_tensor(SHARES[:2]), x.new_tensor([0, 1, 2]), label_smoothing=0.2),
        FORBIDDEN,
    ),
    "smoothing beside an ignored row": (
        lambda x, w: F.cross_entropy(x, T([-100, 1]), w, label_smoothing=0.2),
        [[-INF, 0.5, -1.0], [0.0, 2.0, 1.0]],
        [1.0, 2.0, 3.0],
    ),
    "kl_div": (lambda x: F.kl_div(x, x.new_tensor(SHARES), reduction="batchmean"), LOGITS),
    "kl_div from a teacher": (
        lambda x, t: F.kl_div(x.log_softmax(1), t.flip(0).softmax(1), reduction="sum"),
        FORBIDDEN,
        FORBIDDEN,
    ),
    "kl_div of logarithms": (
        lambda x, t: F.kl_div(x, t, reduction="sum", log_target=True),
        [[-INF, -1.0, -2.0]],
        [[-INF, -INF, -0.5]],
    ),
    "binary": (lambda x: F.binary_cross_entropy_with_logits(x, x.new_tensor(BITS)), SIGNED),
    "binary with weights": (
        lambda x, w, p: F.binary_cross_entropy_with_logits(x, x.new_tensor(BITS), w, pos_weight=p),
        SIGNED,
        [1.0, 2.0, 3.0],
        [0.5, 4.0, 2.0],
    ),
    "binary with a weight of zero": (
        lambda x: F.binary_cross_entropy_with_logits(x, x.new_ones(2, 3), x.new_tensor([0, 1, 1])),
        FORBIDDEN,
    ),
    "binary with a pos_weight of zero": (
        lambda x: F.binary_cross_entropy_with_logits(x, x.new_ones(2, 3), pos_weight=x.new_tensor([0, 1, 2])),
        FORBIDDEN,
    ),
    "binary from a teacher": (lambda x, t: F.binary_cross_entropy_with_logits(x, t.sigmoid()), SIGNED, SIGNED),
}


@pytest.mark.parametrize("dtype", [plait.float16, plait.float32, plait.float64], ids=str)
@pytest.mark.parametrize("name", CASES)
def test_is_the_limit_of_finite_logits(name, dtype):
    loss, *operands = CASES[name]
    leaves = [T(x, dtype=dtype, requires_grad=True) for x in operands]
    got = loss(*leaves)
    got.backward()

    finite = [np.clip(x, -200.0, 200.0) for x in operands]

    def value():
        return loss(*map(T, finite)).item()

    tolerance = 5e-3 if dtype == plait.float16 else 1e-5
    assert got.item() == pytest.approx(value(), abs=tolerance)
    for leaf, x in zip(leaves, finite, strict=True):
        for place in np.ndindex(x.shape):
            x[place] += 1e-5
            above = value()
            x[place] -= 2e-5
            assert leaf.grad[place].item() == pytest.approx((above - value()) / 2e-5, abs=tolerance)
            x[place] += 1e-5


def test_a_forbidden_class_with_a_share_is_an_infinite_loss():
    x, shares = T([[-INF, 0.0]]), T([[0.5, 0.5]])
    losses = [
        F.cross_entropy(x, shares),
        F.cross_entropy(x, T([0])),
        F.cross_entropy(x, T([0]), label_smoothing=1.0),
        F.kl_div(x, shares, reduction="sum"),
        F.kl_div(x, shares.log(), reduction="sum", log_target=True),
        F.binary_cross_entropy_with_logits(x, shares),
        F.binary_cross_entropy_with_logits(-x, shares),
    ]
    assert [loss.item() for loss in losses] == [INF] * len(losses)


def test_a_share_of_zero_does_not_hide_a_nan():
    x, zeros = T([[math.nan, 0.0]]), plait.zeros(1, 2)
    assert F.cross_entropy(x, zeros).isnan()
    assert F.kl_div(x, zeros, reduction="sum").isnan()
    assert F.kl_div(x, zeros.log(), reduction="sum", log_target=True).isnan()
    assert F.binary_cross_entropy_with_logits(x, zeros).isnan()
