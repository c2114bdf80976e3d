"""The rarer activations and losses and their layers, against their definitions in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plait
import plait.nn.functional as F
from plait import nn

# The names in nn.functional whose values are checked here, and not in test_functional.py.
FUNCTIONS = """
    binary_cross_entropy celu celu_ cosine_embedding_loss elu_ gaussian_nll_loss glu gumbel_softmax hardshrink
    hardsigmoid hardswish hardtanh hardtanh_ hinge_embedding_loss huber_loss leaky_relu_ linear_cross_entropy
    margin_ranking_loss mish multi_margin_loss multilabel_margin_loss multilabel_soft_margin_loss
    pairwise_distance pdist poisson_nll_loss prelu relu6 relu_ rrelu rrelu_ selu selu_ soft_margin_loss softmin
    softshrink softsign tanhshrink threshold threshold_ triplet_margin_loss triplet_margin_with_distance_loss
    bilinear
"""

rng = np.random.default_rng(0)
X, Y, Z = 3 * rng.standard_normal((3, 5, 4))
P, Q = rng.uniform(0.1, 0.9, (2, 5, 4))
SIGNS = rng.choice([-1.0, 1.0], (5, 4))
CLASSES = np.array([0, 3, 1, 1, 2])
LISTS = np.array([[3, 0, -1, 1], [-1, 2, 2, 2], [1, 1, 2, -1], [0, 1, 2, 3], [2, -1, -1, -1]])
W = rng.uniform(0.5, 2, 4)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x, axis=-1):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def hinge(x):
    return np.maximum(x, 0)


def distance(a, b, p=2):
    return np.linalg.norm(a - b + 1e-6, p, axis=-1)


ACTIVATIONS = [
    (nn.CELU(2), np.where(X > 0, X, 2 * np.expm1(X / 2))),
    (nn.SELU(), 1.0507009873554805 * np.where(X > 0, X, 1.6732632423543772 * np.expm1(X))),
    (nn.ReLU6(), X.clip(0, 6)),
    (nn.Hardtanh(-2, 0.5), X.clip(-2, 0.5)),
    (nn.Hardsigmoid(), (X / 6 + 0.5).clip(0, 1)),
    (nn.Hardswish(), X * (X / 6 + 0.5).clip(0, 1)),
    (nn.Hardshrink(2), X * (abs(X) > 2)),
    (nn.Softshrink(2), np.sign(X) * hinge(abs(X) - 2)),
    (nn.Tanhshrink(), X - np.tanh(X)),
    (nn.Softsign(), X / (1 + abs(X))),
    (nn.Threshold(1, 7), np.where(X > 1, X, 7)),
    (nn.Mish(), X * np.tanh(np.log1p(np.exp(X)))),
    (nn.GLU(), X[:, :2] * sigmoid(X[:, 2:])),
    (nn.Softmin(0), np.exp(log_softmax(-X, 0))),
    (nn.PReLU(4, 0.5, dtype=plait.float64), np.where(X > 0, X, X / 2)),
    (nn.RReLU(0.1, 0.3).eval(), np.where(X > 0, X, X * 0.2)),
]


@pytest.mark.parametrize(("layer", "expected"), ACTIVATIONS, ids=[type(row[0]).__name__ for row in ACTIVATIONS])
def test_activation(layer, expected):
    assert_allclose(layer(plait.tensor(X)).detach(), expected, 1e-12, 1e-15)


def test_activations_in_place():
    x = plait.tensor(X, requires_grad=True)
    y = x * 1
    assert nn.Hardtanh(inplace=True)(y) is y
    assert plait.threshold_(y, 0, -5) is y
    y.sum().backward()
    assert_array_equal(y.detach(), np.where(X > 0, np.minimum(X, 1), -5))
    assert_array_equal(x.grad, (X > 0) & (X < 1))


@pytest.mark.parametrize(
    ("function", "settings", "expected"),
    [
        (F.celu_, (2,), np.where(X > 0, X, 2 * np.expm1(X / 2))),
        (F.elu_, (2,), np.where(X > 0, X, 2 * np.expm1(X))),
        (F.hardtanh_, (-2, 0.5), X.clip(-2, 0.5)),
        (F.leaky_relu_, (0.5,), np.where(X > 0, X, X / 2)),
        (F.relu_, (), hinge(X)),
        (F.rrelu_, (0.1, 0.3), np.where(X > 0, X, X * 0.2)),
        (F.selu_, (), ACTIVATIONS[1][1]),
        (F.threshold_, (1, 7), np.where(X > 1, X, 7)),
    ],
)
def test_a_name_with_an_underscore_writes_to_its_input(function, settings, expected):
    x = plait.tensor(X)
    assert function(x, *settings) is x
    assert_allclose(x, expected, 1e-12)


def test_mish_far_from_zero():
    x = plait.tensor([-1e30, 100, 3e38], requires_grad=True)
    F.mish(x).sum().backward()
    assert_array_equal(F.mish(x).detach(), np.float32([0, 100, 3e38]))
    assert_array_equal(x.grad, [0, 1, 1])


def test_random_activations():
    plait.manual_seed(0)
    slopes = -nn.RReLU(0.2, 0.4)(-plait.ones(4000)).numpy()
    assert_allclose(np.quantile(slopes, [0, 0.25, 0.5, 1]), [0.2, 0.25, 0.3, 0.4], atol=0.01)
    draws = F.gumbel_softmax(plait.tensor([0.1, 0.3, 0.6]).log().expand(4000, 3), hard=True).numpy()
    assert_array_equal(np.sort(draws), [[0, 0, 1]] * 4000)
    assert_allclose(draws.mean(0), [0.1, 0.3, 0.6], atol=0.03)


def multilabel_margin(scores, labels):
    listed = labels[: [*labels, -1].index(-1)]
    return sum(hinge(1 - scores[j] + scores[i]) for j in listed for i in range(4) if i not in listed) / 4


GAP = abs(X - Y)
COSINES = (X * Y).sum(1) / np.linalg.norm(X, axis=1) / np.linalg.norm(Y, axis=1)
SHORTFALLS = hinge(2 - X[range(5), CLASSES, None] + X) * (np.arange(4) != CLASSES[:, None])
STIRLING = np.where(3 * P > 1, 3 * P * np.log(3 * P) - 3 * P + np.log(6 * np.pi * P) / 2, 0)
LOSSES = [
    (nn.BCELoss, {"weight": plait.tensor(W)}, (P, Q), -W * (Q * np.log(P) + (1 - Q) * np.log1p(-P))),
    (nn.HuberLoss, {"delta": 2}, (X, Y), np.where(GAP < 2, GAP**2 / 2, 2 * (GAP - 1))),
    (nn.PoissonNLLLoss, {"full": True}, (X, 3 * P), np.exp(X) - 3 * P * X + STIRLING),
    (nn.PoissonNLLLoss, {"log_input": False, "eps": 0.1}, (P, Q), P - Q * np.log(P + 0.1)),
    (nn.GaussianNLLLoss, {"full": True}, (X, Y, P[:, 0]), (np.log(2 * np.pi * P[:, :1]) + GAP**2 / P[:, :1]) / 2),
    (nn.HingeEmbeddingLoss, {"margin": 2}, (X, SIGNS), np.where(SIGNS > 0, X, hinge(2 - X))),
    (nn.SoftMarginLoss, {}, (X, SIGNS), np.log1p(np.exp(-X * SIGNS))),
    (nn.MarginRankingLoss, {"margin": 1}, (X, Y, SIGNS), hinge(1 - SIGNS * (X - Y))),
    (nn.CosineEmbeddingLoss, {}, (X, Y, SIGNS[:, 0]), np.where(SIGNS[:, 0] > 0, 1 - COSINES, hinge(COSINES))),
    (
        nn.MultiMarginLoss,
        {"p": 2, "margin": 2, "weight": plait.tensor(W)},
        (X, CLASSES),
        W[CLASSES] * (SHORTFALLS**2).mean(1),
    ),
    (nn.MultiLabelMarginLoss, {}, (X, LISTS), np.array([*map(multilabel_margin, X, LISTS)])),
    (nn.MultiLabelSoftMarginLoss, {}, (X, P), -(P * np.log(sigmoid(X)) + (1 - P) * np.log(sigmoid(-X))).mean(1)),
    (nn.TripletMarginLoss, {"p": 1}, (X, Y, Z), hinge(1 + distance(X, Y, 1) - distance(X, Z, 1))),
    (
        nn.TripletMarginWithDistanceLoss,
        {"swap": True},
        (X, Y, Z),
        hinge(1 + distance(X, Y) - np.minimum(distance(X, Z), distance(Y, Z))),
    ),
]


@pytest.mark.parametrize(("kind", "settings", "inputs", "terms"), LOSSES, ids=[row[0].__name__ for row in LOSSES])
def test_loss(kind, settings, inputs, terms):
    for reduction, expected in {"none": terms, "sum": terms.sum(), "mean": terms.mean()}.items():
        assert_allclose(kind(**settings, reduction=reduction)(*map(plait.tensor, inputs)), expected, 1e-10)


def test_bilinear():
    weight, bias = np.arange(32.0).reshape(2, 4, 4), np.array([1.0, -1])
    result = F.bilinear(*map(plait.tensor, (X, Y, weight, bias)))
    assert_allclose(result, np.einsum("ni,oij,nj->no", X, weight, Y) + bias, 1e-10)


def test_pairwise_distance():
    assert_allclose(F.pairwise_distance(plait.tensor(X), plait.tensor(Y), 3), distance(X, Y, 3), 1e-12)


def test_pdist():
    rows, columns = np.triu_indices(5, 1)
    assert_allclose(F.pdist(plait.tensor(X), 3), np.linalg.norm(X[rows] - X[columns], 3, axis=1), 1e-12)


def test_binary_cross_entropy_is_finite_at_the_ends():
    chances, target = plait.tensor([[0.0, 1, 0, 1], [0, 1, 1, 0]])
    assert_array_equal(F.binary_cross_entropy(chances, target, reduction="none"), [0, 0, 100, 100])


def test_the_deprecated_ways_to_choose_a_reduction():
    x, y, classes = plait.tensor(X), plait.tensor(Y), plait.tensor(CLASSES)
    assert_allclose(F.l1_loss(x, y, None, None, "sum"), GAP.sum())
    assert_allclose(plait.hinge_embedding_loss(x, plait.ones(5, 4), 1, 2), X.sum())
    with pytest.warns(UserWarning, match='use reduction="sum"'):
        assert_allclose(F.nll_loss(x, classes, None, False, 1), -X[[0, 1, 4], [0, 3, 2]].sum())
    with pytest.warns(UserWarning, match='use reduction="none"'):
        assert_allclose(nn.L1Loss(reduce=False)(x, y), GAP)


def test_adaptive_log_softmax():
    layer = nn.AdaptiveLogSoftmaxWithLoss(4, 9, [2, 5], div_value=2, dtype=plait.float64)
    w = {name: x.numpy() for name, x in layer.state_dict().items()}
    assert [x.shape for x in w.values()] == [(4, 4), (2, 4), (3, 2), (1, 4), (4, 1)]
    head = log_softmax(X @ w["head.weight"].T)
    tails = [log_softmax(X @ w[f"tail.{k}.0.weight"].T @ w[f"tail.{k}.1.weight"].T) for k in (0, 1)]
    expected = np.hstack([head[:, :2], tails[0] + head[:, 2:3], tails[1] + head[:, 3:]])
    x, target = plait.tensor(X), [8, 0, 2, 5, 4]
    result = layer(x, plait.tensor(target))
    assert_allclose(result.output.detach(), expected[range(5), target])
    assert_allclose(result.loss.detach(), -expected[range(5), target].mean())
    assert_allclose(layer(x[0], plait.tensor(8)).output.detach(), expected[0, 8])
    assert_allclose(layer.log_prob(x).detach(), expected)
    assert_array_equal(layer.predict(x), expected.argmax(1))


def test_linear_cross_entropy():
    layer = nn.LinearCrossEntropyLoss(4, 6, bias=True, dtype=plait.float64)
    logits = X @ layer.linear.weight.detach().numpy().T + layer.linear.bias.detach().numpy()
    loss = layer(plait.tensor(X), plait.tensor(CLASSES))
    assert_allclose(loss.detach(), -log_softmax(logits)[range(5), CLASSES].mean())


@pytest.mark.parametrize("options", [{}, {"batch_chunk_size": 2}, {"chunking_method": "aspect_ratio"}])
def test_linear_cross_entropy_in_chunks(options):
    table, weight = np.random.default_rng(3).normal(size=(6, 4)), np.arange(1.0, 7)
    x, w = plait.tensor(X, requires_grad=True), plait.tensor(table, requires_grad=True)
    settings = {"weight": plait.tensor(weight), "ignore_index": int(CLASSES[0])}
    loss = F.linear_cross_entropy(
        x, w, plait.tensor(CLASSES), **settings, options=nn.LinearCrossEntropyOptions(**options)
    )
    loss.backward()
    shares = np.where(CLASSES[0] == CLASSES, 0, weight[CLASSES])
    shares, logs = shares / shares.sum(), log_softmax(X @ table.T)
    slopes = (np.exp(logs) - np.eye(6)[CLASSES]) * shares[:, None]
    assert_allclose(loss.detach(), -logs[range(5), CLASSES] @ shares)
    assert_allclose(x.grad, slopes @ table)
    assert_allclose(w.grad, slopes.T @ X)


def in_chunks(x, target, weight=None, **options):
    return F.linear_cross_entropy(x, x, target, weight=weight, options=nn.LinearCrossEntropyOptions(**options))


REFUSED = {
    "batch_chunk_size must": lambda x: in_chunks(x, plait.tensor([0, 1]), batch_chunk_size=0),
    "chunking_method": lambda x: in_chunks(x, plait.tensor([0, 1]), chunking_method="aspect_ratio:0"),
    "differ in batch": lambda x: in_chunks(x, plait.tensor([0, 1, 1]), batch_chunk_size=1),
    "cross_entropy: .* out of range": lambda x: in_chunks(x, plait.tensor([0, 9]), x[:, 0], batch_chunk_size=1),
    "hinge_embedding_loss: needs a floating": lambda x: F.hinge_embedding_loss(x.long(), x),
    "binary_cross_entropy: the input must be within": lambda x: F.binary_cross_entropy(x * 2, x),
    "celu: alpha": lambda x: F.celu(x, 0),
    "gaussian_nll_loss: var must not": lambda x: F.gaussian_nll_loss(x, x, -1.0),
    "glu: cannot halve": F.glu,
    "hardtanh: min_val": lambda x: F.hardtanh(x, 1, 0),
    "huber_loss: delta": lambda x: F.huber_loss(x, x, delta=0),
    "multi_margin_loss": lambda x: F.multi_margin_loss(x, plait.tensor([0, 3])),
    "multilabel_margin_loss: a target": lambda x: F.multilabel_margin_loss(x, x.long() * 3),
    "prelu: an input": lambda x: F.prelu(x, plait.ones(2)),
    "Softmax2d: the input": nn.Softmax2d(),
    "needs rising cutoffs": lambda x: nn.AdaptiveLogSoftmaxWithLoss(3, 5, [2, 5]),
    "a target must be one of": lambda x: nn.AdaptiveLogSoftmaxWithLoss(3, 5, [2], 2)(x, plait.tensor([0, 5])),
    "must return a tensor": lambda x: F.triplet_margin_with_distance_loss(x, x, x, distance_function=lambda a, b: 1),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_arguments(message):
    with pytest.raises(plait.Error, match=message):
        REFUSED[message](plait.ones(2, 3))
