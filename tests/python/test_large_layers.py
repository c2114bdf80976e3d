"""Layers on operands too large to copy: they take little memory besides their results, and give what small calls do."""

import pytest

import plait
import plait.nn.functional as F
from peaks import peak_of
from sanitizer import needs_usual_allocator

attention = F.scaled_dot_product_attention
# Working memory that does not grow with the operands.
SCRATCH = 20 << 20


def draw(shapes, dtype):
    plait.manual_seed(1)
    leaves = [(plait.rand(shape) - 0.5).to(dtype) for shape in shapes]
    plait.eval(*leaves)
    return [x.requires_grad_() for x in leaves]


def size_of(*tensors):
    return sum(x.numel() * x.element_size() for x in tensors)


def classes(*shape):
    return plait.arange(shape[-1]).expand(shape) % 2


IMAGES, IMAGE, ROWS = (32, 16, 128, 128), (1, 2, 2048, 2048), (8192, 1024)
# One float32 copy of the largest operand or result of each would exceed SCRATCH.
PEAKS = {
    "attention to a cache": (attention, (1, 16, 1, 64), (1, 16, 8192, 64), (1, 16, 8192, 64)),
    "attention to one long head": (attention, (1, 1, 2, 64), (1, 1, 131072, 64), (1, 1, 131072, 64)),
    "grouped attention": (lambda *x: attention(*x, enable_gqa=True), (16, 2, 64), (2, 16384, 64), (2, 16384, 64)),
    "softmax": (lambda x: x.softmax(1), ROWS),
    "log_softmax down columns": (lambda x: x.log_softmax(0), ROWS),
    "softmax of pairs": (lambda x: x.softmax(1), (1 << 22, 2)),
    "logsumexp": (lambda x: x.logsumexp(1), ROWS),
    "layer_norm": (lambda x, w: F.layer_norm(x, (1024,), w), ROWS, (1024,)),
    "batch_norm": (lambda x, w: F.batch_norm(x, None, None, w, training=True), IMAGE, (2,)),
    "normalize": (F.normalize, ROWS),
    "cross_entropy": (lambda x: F.cross_entropy(x, classes(8192)), ROWS),
    "mse_loss": (F.mse_loss, ROWS, ROWS),
    "conv2d": (lambda x, w: F.conv2d(x, w, padding=1), IMAGE, (2, 2, 3, 3)),
    "max_pool2d": (lambda x: F.max_pool2d(x, 2), IMAGES),
    "avg_pool2d": (lambda x: F.avg_pool2d(x, 3, 1, 1), IMAGE),
    "pad": (lambda x: F.pad(x, (1, 1, 1, 1), "reflect"), IMAGES),
    "enlarging": (lambda x: F.interpolate(x, (2048, 2048), mode="bilinear"), (1, 2, 512, 512)),
    "shrinking": (lambda x: F.interpolate(x, (16, 2000), mode="bilinear"), IMAGE),
}


@needs_usual_allocator
@pytest.mark.parametrize("name", PEAKS)
def test_half_precision_takes_only_its_results(name, measurable):
    layer, *shapes = PEAKS[name]
    leaves = draw(shapes, plait.bfloat16)
    peak, (y,) = peak_of(lambda: [layer(*leaves)])
    assert peak <= size_of(y) + SCRATCH
    peak, gradients = peak_of(lambda: plait.autograd.grad(y.sum(), leaves))
    # A kernel may take the result's gradient dense.
    assert peak <= size_of(y if name == "layer_norm" else y.new_empty(0), *gradients) + SCRATCH


@needs_usual_allocator
@pytest.mark.parametrize("dtype", [plait.float16, plait.float64], ids=str)
def test_attention_stores_no_scores_and_no_expanded_operand(dtype, measurable):
    q, k, mask = draw([(8, 8, 256, 8), (1, 1, 1024, 8), (256, 1024)], dtype)
    k, mask = k.expand(8, 8, 1024, 8), mask.detach().expand(8, 8, 256, 1024)
    assert peak_of(lambda: plait.autograd.grad(attention(q, k, k, mask).sum(), [q]))[0] <= SCRATCH


def last(x):
    return x.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)


def convolution(**options):
    return lambda x, w: F.conv2d(x, w, **options)


# Each is cut into slabs in half precision. Its twin in float32 is not, or is cut elsewhere.
TALL, WIDE = (1, 2, 1501, 700), (1, 2, 2, 600_001)
SLABS = {
    "convolution by images": (convolution(padding=1), (7, 16, 100, 100), (16, 16, 3, 3)),
    "convolution by rows": (convolution(stride=(3, 2), padding=(4, 1), dilation=2), TALL, (3, 2, 3, 2)),
    "convolution that skips rows": (convolution(stride=5, groups=2), TALL, (2, 1, 2, 2)),
    "convolution of padding alone": (convolution(stride=2, padding=(2000, 0)), (1, 2, 3, 1000), (2, 2, 3, 3)),
    "convolution by columns": (convolution(stride=2, padding=1), WIDE, (2, 2, 2, 5)),
    "convolution by filters": (convolution(padding=1), (1, 600, 4, 4), (601, 600, 3, 3)),
    "transposed convolution": (lambda x, w, b: F.conv_transpose2d(x, w, b, 3, 2, 1), (1, 2, 500, 230), (2, 2, 2, 4), 2),
    "max_pool2d": (lambda x: F.max_pool2d(x, 3, 2, 1, ceil_mode=True), (5, 3, 401, 500)),
    "max_pool2d by rows": (lambda x: F.max_pool2d(x, 3, 2, 1, 2), (1, 1, 2001, 1500)),
    "attention by heads": (lambda *x: attention(*x, enable_gqa=True), (2, 12, 3, 64), (2, 2, 3000, 64), (3, 3000, 32)),
    "attention by keys": (attention, (2, 3, 32), (2, 30_000, 32), (1, 30_000, 32)),
    "attention by queries": (attention, (1, 60_000, 64), (1, 5, 64), (1, 5, 4)),
    "cross_entropy": (lambda x, w: F.cross_entropy(x, classes(1100), w + 1, label_smoothing=0.1), (1100, 1000), 1000),
    "cross_entropy of probabilities": (lambda x, t: F.cross_entropy(x, t, reduction="none"), *[(3, 40, 9001)] * 2),
    "normalize": (lambda x: F.normalize(x, dim=0), (1000, 1100)),
    "cosine_similarity": (F.cosine_similarity, (1100, 1000), (1, 1000)),
}


def outcome(layer, leaves):
    y = layer(*leaves)
    start = plait.arange(y.numel()).view(y.shape) % 7 - 2
    return [y, *plait.autograd.grad(y, leaves, start.to(y.dtype))]


def assert_near(got, want, tolerance):
    for mine, right in zip(got, want, strict=True):
        assert mine.shape == right.shape
        assert (mine.double() - right).abs().max() <= tolerance * right.abs().max()


@pytest.mark.parametrize("name", SLABS)
def test_slabs_join_into_the_whole(name):
    layer, *shapes = SLABS[name]
    leaves = draw(shapes, plait.bfloat16)
    wide = [x.detach().float().requires_grad_() for x in leaves]
    assert_near(outcome(layer, leaves), outcome(layer, wide), 2**-7)


# Each is cut into slabs in any dtype, and its twin is written in other operations.
TWINS = {
    "avg_pool2d": (
        lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        lambda x: (
            F.conv2d(x, plait.ones(1, 1, 3, 3), None, 2, 1)
            / F.conv2d(plait.ones_like(x), plait.ones(1, 1, 3, 3), None, 2, 1)
        ),
        (1, 1, 2001, 1500),
    ),
    "adaptive_avg_pool2d": (
        lambda x: F.adaptive_avg_pool2d(x, (2, 1)),
        lambda x: plait.stack([x[..., :301, :].mean((2, 3)), x[..., 300:, :].mean((2, 3))], 2).unsqueeze(3),
        (2, 3, 601, 50),
    ),
    "softmax": (lambda x: x.softmax(1), lambda x: x.exp() / x.exp().sum(1, True), (1_100_000, 2)),
    "nll_loss": (
        lambda x, w: F.nll_loss(x, classes(400_001), w + 1, ignore_index=1),
        lambda x, w: -x[::2, 0].mean() + 0 * w.sum(),
        (400_001, 2),
        2,
    ),
    "mse_loss": (F.mse_loss, lambda x, t: (x - t).square().mean(), (1601, 1000), (1601, 1000)),
}


@pytest.mark.parametrize("name", TWINS)
def test_slabs_give_what_other_operations_do(name):
    layer, twin, *shapes = TWINS[name]
    leaves = draw(shapes, plait.float32)
    count = 2 if name == "nll_loss" else None  # its weight's gradient is zero
    assert_near(outcome(layer, leaves)[:count], outcome(twin, leaves)[:count], 1e-4)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: F.max_pool2d(x, 2),
        lambda x: F.avg_pool2d(x, 3, 1),
        lambda x: F.adaptive_avg_pool2d(x, 4),
        lambda x: F.batch_norm(x, None, None, training=True),
        lambda x: F.batch_norm(x, plait.zeros(4), plait.ones(4)),
        lambda x: F.group_norm(x, 2),
        lambda x: F.pad(x, (1, 2)),
        lambda x: F.pad(x, (1, 2, 2, -1), "reflect"),
        lambda x: F.interpolate(x, (9, 4)),
        lambda x: F.interpolate(x, (9, 4), mode="bilinear"),
    ],
)
def test_channels_that_lie_last_stay_there(layer):
    (x,) = draw([(2, 4, 6, 7)], plait.float32)
    assert layer(x).is_contiguous()
    assert layer(last(x)).permute(0, 2, 3, 1).is_contiguous()
    assert_near(outcome(lambda x: layer(last(x)), [x]), outcome(layer, [x]), 1e-5)
