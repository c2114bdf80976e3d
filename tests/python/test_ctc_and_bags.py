"""`ctc_loss` against a sum over every path, and `embedding_bag` against a loop over the bags."""

import itertools

import numpy as np
import pytest

import plait
import plait.nn.functional as F
from plait import nn

# The names in nn.functional whose values are checked here, and not in test_functional.py.
FUNCTIONS = ["ctc_loss", "embedding_bag"]

TARGETS, STEPS = [[1, 2], [1, 1], [], [2, 2, 2], [2], []], [5, 4, 3, 4, 0, 0]
JOINED, SIZES = plait.tensor([c for target in TARGETS for c in target]), [len(target) for target in TARGETS]


def log_probs():
    plait.manual_seed(1)
    return plait.randn(5, len(TARGETS), 3, dtype=plait.float64).log_softmax(2)


def loss_by_paths(scores, target):
    paths = itertools.product(range(scores.shape[1]), repeat=len(scores))
    fitting = [path for path in paths if [c for c, _ in itertools.groupby(path) if c != 0] == target]
    total = sum(np.exp(sum(scores[t, c] for t, c in enumerate(path))) for path in fitting)
    return -np.log(total) if total else np.inf


def test_ctc_sums_over_all_paths():
    x = log_probs()
    wanted = np.array([loss_by_paths(x[:n, b].numpy(), TARGETS[b]) for b, n in enumerate(STEPS)])
    padded = plait.tensor([target + [-7] * (4 - len(target)) for target in TARGETS])
    for targets in (JOINED, padded):
        np.testing.assert_allclose(F.ctc_loss(x, targets, STEPS, plait.tensor(SIZES), reduction="none"), wanted)
    by_twin = plait.vmap(lambda x: F.ctc_loss(x, JOINED, STEPS, SIZES, reduction="none"))(x[None])
    np.testing.assert_allclose(by_twin[0], wanted)
    mean = np.mean(np.where(np.isinf(wanted), 0, wanted) / np.maximum(SIZES, 1))
    assert float(nn.CTCLoss(zero_infinity=True)(x, JOINED, STEPS, SIZES)) == pytest.approx(mean)
    alone = F.ctc_loss(x[:, 0], padded[0, :2], plait.tensor(5), plait.tensor(2), reduction="none")
    assert (alone.shape, float(alone)) == ((), pytest.approx(wanted[0]))


def test_ctc_has_the_derivatives_of_its_value():
    def loss(x):
        return F.ctc_loss(x, JOINED, STEPS, SIZES, reduction="none", zero_infinity=True)

    assert plait.autograd.gradcheck(loss, (log_probs().requires_grad_(),))
    assert plait.autograd.gradgradcheck(loss, (log_probs().requires_grad_(),))


def test_ctc_takes_impossible_classes_and_long_sequences():
    x = plait.tensor([0.5, 0.5, 0]).log().repeat(3000, 1).requires_grad_()
    loss = F.ctc_loss(x, plait.tensor([1]), [3000], [1])
    assert float(loss) == pytest.approx(3000 * np.log(2) - np.log(3000 * 3001 / 2), rel=1e-6)
    loss.backward()
    np.testing.assert_allclose(x.grad.sum(1), -1, rtol=1e-5)


@pytest.mark.parametrize("dtype", [plait.float32, plait.float16])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_match_a_loop(mode, dtype):
    rng = np.random.default_rng(0)
    table, indices = rng.integers(-8, 8, (9, 70)).astype(float), rng.integers(0, 9, 2000)
    offsets = [0, 0, *sorted(rng.integers(0, 1990, 300).tolist()), 1990]
    weight = plait.tensor(table, dtype=dtype)
    layer = nn.EmbeddingBag.from_pretrained(weight, False, mode=mode, include_last_offset=True, padding_idx=-2)
    y = layer(plait.tensor(indices), plait.tensor(offsets))
    y.sum().backward()
    wanted, gradient = np.zeros(y.shape), np.zeros_like(table)
    for bag, (begin, end) in enumerate(itertools.pairwise(offsets)):
        if len(rows := indices[begin:end][indices[begin:end] != 7]) == 0:
            continue
        wanted[bag] = getattr(table[rows], mode)(0)
        if mode == "max":
            gradient[rows[table[rows].argmax(0)], np.arange(70)] += 1
        else:
            np.add.at(gradient, rows, 1 if mode == "sum" else 1 / len(rows))
    np.testing.assert_allclose(y.detach().double(), wanted, rtol=1e-3)
    np.testing.assert_allclose(layer.weight.grad.double(), gradient, rtol=1e-3)


def test_bags_limit_norms_and_scale_by_frequency():
    weight = plait.tensor([[3.0, 4], [0, 0.5], [6, 8]], requires_grad=True)
    y = F.embedding_bag(plait.tensor([[0, 0], [0, 1]]), weight, max_norm=1, scale_grad_by_freq=True, mode="sum")
    np.testing.assert_allclose(y.detach(), [[1.2, 1.6], [0.6, 1.3]], rtol=1e-6)
    y.sum().backward()
    assert (weight.grad.tolist(), weight[2].tolist()) == ([[1, 1], [1, 1], [0, 0]], [6, 8])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: F.ctc_loss(log_probs(), JOINED, [6] * 6, SIZES), "input_lengths"),
        (lambda: F.ctc_loss(log_probs(), JOINED, STEPS, [1] * 6), "add up"),
        (lambda: F.ctc_loss(log_probs(), JOINED + 1, STEPS, SIZES), "ctc_loss.*out of"),
        (lambda: F.ctc_loss(log_probs(), JOINED, STEPS, SIZES, blank=3), "blank"),
        (lambda: F.embedding_bag(plait.tensor([[3]]), plait.ones(3, 2)), "embedding_bag.*out of"),
        (lambda: F.embedding_bag(plait.tensor([[-1]]), plait.ones(3, 2), mode="max"), "embedding_bag.*out of"),
        (lambda: F.embedding_bag(JOINED, plait.ones(3, 2)), "offsets"),
        (lambda: F.embedding_bag(JOINED, plait.ones(3, 2), plait.tensor([1, 2])), "first offset"),
        (lambda: F.embedding_bag(JOINED, plait.ones(3, 2), plait.tensor([0, 3, 2])), "must not fall"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(plait.Error, match=words):
        call()
