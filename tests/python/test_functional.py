"""Each argument of plait.nn.functional reaches its meaning, by keyword and by position. tests/nn has the edges."""

import importlib
import math
from pathlib import Path

import numpy as np
import pytest

import plait
from plait.nn import functional as F

rng = np.random.default_rng(0)
X, Y = rng.normal(size=(2, 3, 4))
CUBE = rng.normal(size=(2, 4, 3))
W, B = rng.normal(size=(2, 4))
POSITIVE = rng.uniform(0.5, 2, size=4)
CHANCES = rng.uniform(0.1, 0.9, size=(3, 4))
CLASSES = np.array([3, 0, 1])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x, axis):
    return x - np.log(np.exp(x).sum(axis, keepdims=True))


def standard(x, axis, eps):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + eps)


def picked(values):
    return values[np.arange(3), CLASSES]


def case(name, expected, *arguments, **keywords):
    return pytest.param(name, arguments, keywords, expected, id=name)


def windows(x, size, stride=1, padding=0, fill=0):
    padded = np.pad(x, [(0, 0)] * 2 + [(padding, padding)] * 2, constant_values=fill)
    return np.lib.stride_tricks.sliding_window_view(padded, (size, size), (2, 3))[:, :, ::stride, ::stride]


IMAGE, KERNEL = rng.normal(size=(2, 3, 4, 6)), rng.normal(size=(4, 3, 3, 3))
GAP = np.abs(X - Y)
SCORES = CUBE @ CUBE[:1].transpose(0, 2, 1) * 0.3 + np.triu(np.full((4, 4), -np.inf), 1)
CASES = [
    case("relu", np.maximum(X, 0), X),
    case("leaky_relu", np.where(X > 0, X, X * 0.01), X),
    case("leaky_relu", np.where(X > 0, X, X * 0.2), X, negative_slope=0.2),
    case("elu", np.where(X > 0, X, np.expm1(X)), X),
    case("elu", np.where(X > 0, X, 2 * np.expm1(X)), X, alpha=2),
    case("gelu", X * (1 + np.vectorize(math.erf)(X / 2**0.5)) / 2, X),
    case("gelu", X * (1 + np.tanh((2 / np.pi) ** 0.5 * (X + 0.044715 * X**3))) / 2, X, approximate="tanh"),
    case("silu", X * sigmoid(X), X),
    case("softplus", np.logaddexp(0, X), X),
    case("softplus", np.where(2 * X > 1, X, np.logaddexp(0, 2 * X) / 2), X, 2, 1),
    case("logsigmoid", np.log(sigmoid(X)), X),
    case("tanh", np.tanh(X), X),
    case("sigmoid", sigmoid(X), X),
    case("softmax", np.exp(log_softmax(X, 0)), X, 0),
    case("log_softmax", log_softmax(X, -1), X, dtype=plait.float64),
    case("dropout", X, X, 0.5, False),
    case("dropout", X * 0, X, p=1),
    case("linear", X @ Y.T, X, Y),
    case("linear", X @ Y.T + B[:3], X, Y, bias=B[:3]),
    case("embedding", X.T[CLASSES], CLASSES, X.T),
    case("embedding", (X.T / (np.abs(X.T).sum(1, keepdims=True) + 1e-7) / 10)[CLASSES], CLASSES, X.T, None, 0.1, 1),
    case("one_hot", np.eye(4, dtype=np.int64)[CLASSES], CLASSES),
    case("one_hot", np.eye(6, dtype=np.int64)[CLASSES], CLASSES, num_classes=6),
    case("pad", np.pad(X, [(0, 0), (1, 2)]), X, (1, 2)),
    case("pad", np.pad(X[1:], [(0, 1), (1, 2)], constant_values=7), X, [1, 2, -1, 1], value=7),
    case("pad", np.pad(CUBE, [(0, 0), (3, 0), (1, 2)], "reflect"), CUBE, (1, 2, 3, 0), "reflect"),
    case("pad", np.pad(CUBE, [(0, 0), (3, 0), (1, 2)], "edge"), CUBE, (1, 2, 3, 0), mode="replicate"),
    case("pad", np.pad(CUBE, [(0, 0), (3, 0), (1, 2)], "wrap"), CUBE, (1, 2, 3, 0), mode="circular"),
    case("conv1d", np.einsum("bck,ock->bo", CUBE[..., ::2], CUBE[..., :2])[..., None], CUBE, CUBE[..., :2], dilation=2),
    case(
        "conv2d",
        np.einsum("bchwij,ocij->bohw", windows(IMAGE, 3, 2, 1), KERNEL) + B[:, None, None],
        IMAGE,
        KERNEL,
        B,
        2,
        1,
    ),
    case("conv2d", np.einsum("bchwij,ocij->bohw", windows(IMAGE, 3, 1, 1), KERNEL), IMAGE, KERNEL, padding="same"),
    case(
        "conv_transpose2d",
        np.einsum("bchw,coij->bohiwj", IMAGE, KERNEL[:3]).reshape(2, 3, 12, 18),
        IMAGE,
        KERNEL[:3],
        stride=3,
    ),
    case("max_pool2d", windows(IMAGE, 2, 2).max((4, 5)), IMAGE, 2),
    case("max_pool2d", windows(IMAGE, 3, 2, 1, -np.inf).max((4, 5)), IMAGE, 3, 2, 1),
    case("avg_pool2d", np.nanmean(windows(IMAGE, 3, 1, 1, np.nan), (4, 5)), IMAGE, 3, 1, 1, count_include_pad=False),
    case("avg_pool2d", windows(IMAGE, 2, 2).sum((4, 5)) / 5, IMAGE, 2, divisor_override=5),
    case("adaptive_avg_pool2d", IMAGE.reshape(2, 3, 4, 2, 3).mean(4), IMAGE, (None, 2)),
    case("interpolate", IMAGE.repeat(2, 2).repeat(2, 3), IMAGE, scale_factor=2),
    case("interpolate", windows(IMAGE, 2, 2).mean((4, 5)), IMAGE, (2, 3), mode="bilinear"),
    case("layer_norm", standard(CUBE, (1, 2), 1e-5), CUBE, (4, 3)),
    case("layer_norm", standard(X, 1, 0.1) * W + B, X, [4], W, B, 0.1),
    case("rms_norm", X / np.sqrt((X * X).mean(1, keepdims=True)), X, (4,)),
    case("rms_norm", X / np.sqrt((X * X).mean(1, keepdims=True) + 0.1) * W, X, (4,), W, eps=0.1),
    case("group_norm", standard(X.reshape(3, 2, 2), 2, 0.1).reshape(3, 4) * W + B, X, 2, W, B, 0.1),
    case("batch_norm", standard(X, 0, 0.1) * W + B, X, None, None, W, B, True, 0.5, 0.1),
    case("batch_norm", (X - B) / np.sqrt(POSITIVE + 1e-5), X, running_mean=B, running_var=POSITIVE),
    case("normalize", X / np.linalg.norm(X, axis=1, keepdims=True), X),
    case("normalize", X / np.maximum(np.abs(X).sum(0), 2), X, 1, 0, 2),
    case("cosine_similarity", (X * Y).sum(1) / np.linalg.norm(X, axis=1) / np.linalg.norm(Y, axis=1), X, Y),
    case("cosine_similarity", (X * Y).sum(0) / 100, X, Y, 0, 10),
    case(
        "scaled_dot_product_attention",
        np.exp(log_softmax(SCORES, -1)) @ CUBE,
        *(CUBE, CUBE[:1], CUBE),
        is_causal=True,
        scale=0.3,
        enable_gqa=True,
    ),
    case("cross_entropy", -picked(log_softmax(X, 1)).mean(), X, CLASSES),
    case("cross_entropy", -picked(log_softmax(X, 1) * W)[1:].sum(), X, CLASSES, W, ignore_index=3, reduction="sum"),
    case("cross_entropy", -log_softmax(X, 1).mean(), X, CLASSES, label_smoothing=1),
    case("nll_loss", -picked(X * W) * [1, 0, 1], X, CLASSES, W, ignore_index=0, reduction="none"),
    case("mse_loss", (GAP**2).mean(), X, Y),
    case("mse_loss", (GAP**2 * CHANCES).sum() / CHANCES.sum(), X, Y, weight=CHANCES),
    case("l1_loss", GAP * CHANCES, X, Y, reduction="none", weight=CHANCES),
    case("smooth_l1_loss", np.where(GAP < 1, GAP**2 / 2, GAP - 0.5).mean(), X, Y),
    case("smooth_l1_loss", np.where(GAP < 2, GAP**2 / 4, GAP - 1).sum(), X, Y, reduction="sum", beta=2),
    case("kl_div", (CHANCES * (np.log(CHANCES) - X)).sum() / 3, X, CHANCES, reduction="batchmean"),
    case("kl_div", (np.exp(Y) * (Y - X)).mean(), X, Y, log_target=True),
    case(
        "binary_cross_entropy_with_logits",
        -W * (POSITIVE * CHANCES * np.log(sigmoid(X)) + (1 - CHANCES) * np.log(sigmoid(-X))),
        *(X, CHANCES, W),
        reduction="none",
        pos_weight=POSITIVE,
    ),
]


def as_tensor(value):
    return plait.tensor(value) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize(("name", "arguments", "keywords", "expected"), CASES)
def test_matches_the_formula(name, arguments, keywords, expected):
    result = getattr(F, name)(*map(as_tensor, arguments), **{key: as_tensor(v) for key, v in keywords.items()})
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-10, strict=True)


def test_every_function_has_a_case():
    """Here, or in a subject's own file, which then lists it in `FUNCTIONS`."""
    subjects = [path.stem for path in Path(__file__).parent.glob("test_*.py") if "\nFUNCTIONS =" in path.read_text()]
    listed = [importlib.import_module(subject).FUNCTIONS for subject in subjects]
    elsewhere = {name for names in listed for name in (names.split() if isinstance(names, str) else names)}
    assert {name for name in dir(F) if not name.startswith("_")} == {entry.values[0] for entry in CASES} | elsewhere


@pytest.mark.parametrize("function", [F.relu, F.leaky_relu, F.elu, F.silu, F.dropout], ids=lambda f: f.__name__)
def test_inplace_writes_the_same_values_and_keeps_the_gradient(function):
    x = plait.tensor(X, requires_grad=True)
    plait.manual_seed(0)
    expected = function(x * 1)
    plait.manual_seed(0)
    target = x * 1
    assert function(target, inplace=True) is target
    assert plait.equal(target, expected)
    assert plait.equal(plait.autograd.grad(target, x)[0], plait.autograd.grad(expected, x)[0])
    with pytest.raises(plait.AutogradError):
        function(x, inplace=True)


def test_dropout_outside_training_writes_nothing():
    x = plait.ones(2, requires_grad=True)
    assert F.dropout(x, training=False, inplace=True) is x


def test_state_is_updated_in_place_so_cannot_be_an_array():
    mean, variance = plait.tensor(B), plait.tensor(POSITIVE)
    F.batch_norm(plait.tensor(X), mean, variance, training=True)
    np.testing.assert_allclose(mean.numpy(), 0.9 * B + 0.1 * X.mean(0))
    np.testing.assert_allclose(variance.numpy(), 0.9 * POSITIVE + 0.1 * X.var(0, ddof=1))
    with pytest.raises(TypeError):
        F.batch_norm(plait.tensor(X), B, POSITIVE, training=True)
    with pytest.raises(TypeError):
        F.embedding(plait.tensor([0]), X, max_norm=1)


def test_embedding_options_shape_the_gradient():
    weight = plait.ones(3, 1, requires_grad=True)
    F.embedding(plait.tensor([0, 1, 1]), weight, padding_idx=0, scale_grad_by_freq=True).backward()
    assert weight.grad.tolist() == [[0], [1], [0]]
    with pytest.raises(ValueError, match="sparse"):
        F.embedding(plait.tensor([0]), weight, sparse=True)


def test_normalize_takes_out():
    out = plait.empty(2)
    assert F.normalize(plait.tensor([0.0, 2.0]), dim=0, out=out) is out
    assert out.tolist() == [0, 1]


def test_a_deprecated_argument_is_refused_instead_of_misread():
    x = plait.tensor(X)
    for call in [
        lambda: F.mse_loss(x, x, "sum"),
        lambda: F.cross_entropy(x, plait.tensor(CLASSES), None, 0),
        lambda: F.softmax(x, 0, plait.float32),
    ]:
        with pytest.raises(TypeError):
            call()


@pytest.mark.parametrize("loss", [F.mse_loss, F.l1_loss, F.smooth_l1_loss], ids=lambda f: f.__name__)
def test_a_loss_warns_when_it_broadcasts(loss):
    with pytest.warns(UserWarning, match=rf"{loss.__name__}.*\[3\].*\[3, 1\]"):
        assert loss(plait.ones(3, 1), plait.ones(3), reduction="none").shape == (3, 3)


def test_what_a_masked_kernel_hides_has_no_effect_at_all():
    random = np.random.default_rng(0)
    weight = random.standard_normal((16, 16, 3, 3), np.float32)
    weight[:, :, 2] = 0
    image = random.standard_normal((1, 16, 8, 8), np.float32)
    changed = image.copy()
    changed[:, :, 3:] = 1e6
    x = plait.tensor(image).requires_grad_()
    y, other = (F.conv2d(given, plait.tensor(weight), padding=1)[:, :, :3] for given in (x, plait.tensor(changed)))
    np.testing.assert_array_equal(y.detach().numpy(), other.numpy())
    y.sum().backward()
    assert x.grad.numpy()[:, :, :3].all()
    assert not x.grad.numpy()[:, :, 3:].any()


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
def test_a_softmax_needs_its_dim_where_pytorch_would_guess_another(name):
    function = getattr(plait.nn.functional, name)
    for shape in (), (3,), (2, 3):
        x = plait.rand(shape)
        assert plait.equal(function(x), function(x, -1))
    for shape, guess in ((2, 3, 4), 0), ((2, 3, 4, 5), 1):
        x = plait.rand(shape)
        with pytest.raises(plait.DimensionError, match=f"-1 for the last dimension, or {guess} for"):
            function(x)
        assert plait.equal(getattr(x, name)(), function(x, -1))


def test_attention_of_a_vast_batch_of_nothing_is_refused_at_once():
    x = plait.empty(2**50, 2, 2, 0)
    with pytest.raises(plait.StorageError):
        plait.nn.functional.scaled_dot_product_attention(x, x, x)


def test_the_gradient_of_class_weights_keeps_its_digits_over_many_rows():
    rng = np.random.default_rng(0)
    values, classes = -rng.random((500_000, 2), np.float32), rng.integers(0, 2, 500_000)
    weight = plait.tensor([0.7, 1.3], requires_grad=True)
    plait.nn.functional.nll_loss(plait.tensor(values), plait.tensor(classes), weight).backward()
    losses, shares = -values[np.arange(classes.size), classes].astype(np.float64), np.array([0.7, 1.3])[classes]
    expected = np.bincount(classes, losses - np.average(losses, weights=shares)) / shares.sum()
    np.testing.assert_allclose(weight.grad.numpy(), expected, rtol=0, atol=2e-7)
